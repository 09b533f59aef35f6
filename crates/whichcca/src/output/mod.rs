//! Where rows go, and in which format.

mod canvas;
mod destination;
mod listing;

pub mod labels;
pub mod table;
pub mod units;
pub mod view;
pub mod views;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::ensure;
pub use destination::{Destination, is_closed_pipe};
pub use listing::ListingArgs;
use table::Table;
use view::{Screen, View};
use whichcca_identify::rows::Event;
use whichcca_table::{Column, Writer};

use crate::outcome::Usage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Parquet,
}

impl Format {
    /// The format for the writer of data files. `None` for the table for people.
    pub fn as_data(self) -> Option<whichcca_table::Format> {
        match self {
            Self::Table => None,
            Self::Json => Some(whichcca_table::Format::Json),
            Self::Csv => Some(whichcca_table::Format::Csv),
            Self::Parquet => Some(whichcca_table::Format::Parquet),
        }
    }

    fn of_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "txt" => Some(Self::Table),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "csv" => Some(Self::Csv),
            "parquet" | "pq" => Some(Self::Parquet),
            _ => None,
        }
    }
}

#[derive(clap::Args, Debug)]
pub struct OutputArgs {
    /// json is one object a line [default: by the ending of FILE, or else table; csv for features]
    #[arg(long, ignore_case = true, help_heading = "Output")]
    pub format: Option<Format>,
    /// Write to this file, which appears whole or not at all
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
}

impl OutputArgs {
    /// The format that the flags ask for, or else `default`.
    pub fn format(&self, default: Format) -> Format {
        let by_name = || Format::of_file(self.output.as_deref()?);
        self.format.or_else(by_name).unwrap_or(default)
    }

    /// Opens the output, which must be none of `inputs`.
    pub fn open<'a, R>(
        &self,
        default: Format,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        columns: &[Column<R>],
        view: impl FnOnce(Screen) -> View<R>,
    ) -> anyhow::Result<Output<R>> {
        let destination = Destination::open(self.output.as_deref(), inputs)?;
        Output::start(destination, self.format(default), columns, view)
    }

    /// Opens the output of a stream, whose rows reach a file at each flush. Parquet cannot be
    /// appended to, and appears at the end.
    pub fn open_stream<R>(
        &self,
        default: Format,
        columns: &[Column<R>],
        view: impl FnOnce(Screen) -> View<R>,
    ) -> anyhow::Result<Output<R>> {
        let (path, format) = (self.output.as_deref(), self.format(default));
        let destination = match format {
            Format::Parquet => Destination::open(path, [])?,
            _ => Destination::stream(path)?,
        };
        let mut output = Output::start(destination, format, columns, view)?;
        output.flush_all()?;
        Ok(output)
    }
}

/// An open output for rows of `R`. Unless it is a stream, a file appears only on [`Self::finish`].
pub enum Output<R> {
    Table(Table<R, Destination>),
    Data(Writer<R, Destination>),
}

impl<R> Output<R> {
    fn start(
        destination: Destination,
        format: Format,
        columns: &[Column<R>],
        view: impl FnOnce(Screen) -> View<R>,
    ) -> anyhow::Result<Self> {
        let Some(format) = format.as_data() else {
            let screen = destination.screen();
            return Ok(Output::Table(Table::new(destination, view(screen), screen)));
        };
        ensure!(
            !(format == whichcca_table::Format::Parquet && destination.is_terminal()),
            Usage("Parquet is not for a terminal; give -o FILE".into())
        );
        Ok(Output::Data(Writer::new(destination, format, columns)?))
    }

    pub fn write(&mut self, row: &R) -> io::Result<()> {
        match self {
            Self::Table(table) => table.push(row),
            Self::Data(writer) => writer.write(row),
        }
    }

    /// Sends on the rows so far. A table keeps its rows until their page is full, to fit the columns.
    pub fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Table(_) => Ok(()),
            Self::Data(writer) => writer.flush(),
        }
    }

    /// Sends on the rows so far, and a table's too.
    pub fn flush_all(&mut self) -> io::Result<()> {
        match self {
            Self::Table(table) => table.flush(),
            Self::Data(writer) => writer.flush(),
        }
    }

    /// Writes an event's rows. They are sent on at a pause, or at once if `eager`.
    fn take(&mut self, event: &Event<R>, eager: bool) -> io::Result<()> {
        if let Event::Rows(rows) = event {
            rows.iter().try_for_each(|row| self.write(row))?;
        }
        if eager || matches!(event, Event::Tick) {
            self.flush()
        } else {
            Ok(())
        }
    }

    /// Completes the output. Only a table shows the `footer`.
    pub fn finish(self, footer: &[String]) -> io::Result<()> {
        match self {
            Self::Table(table) => table.finish(footer)?.commit(),
            Self::Data(writer) => writer.finish()?.commit(),
        }
    }
}
