//! Streams rows to a file format.

#[cfg(feature = "arrow")]
pub(crate) mod arrow;
pub(crate) mod csv;
mod json;
pub(crate) mod number;
#[cfg(feature = "parquet")]
mod parquet;

use std::io::{self, Write};

use crate::{Column, Kind, Value};

/// Text is handed to the output in pieces of about this size, so the output needs no buffer.
const BUFFER_BYTES: usize = 64 << 10;

/// A format for programs to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One JSON object a line.
    Json,
    /// Comma-separated, with a header. Text that a spreadsheet would run gets a leading `'`.
    Csv,
    /// Parquet with Snappy compression.
    #[cfg(feature = "parquet")]
    Parquet,
}

/// Writes rows as they come, in bounded memory. Only [`finish`](Self::finish) completes the file.
pub struct Writer<T, W> {
    out: W,
    encoder: Encoder<T>,
    buffer: Vec<u8>,
}

enum Encoder<T> {
    Json(json::Json<T>),
    Csv(csv::Csv<T>),
    #[cfg(feature = "parquet")]
    Parquet(Box<parquet::Parquet<T>>),
}

impl<T, W: Write> Writer<T, W> {
    /// Starts a table of at least one column.
    pub fn new(out: W, format: Format, columns: &[Column<T>]) -> io::Result<Self> {
        if columns.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "a table needs a column",
            ));
        }
        let mut buffer = Vec::new();
        let encoder = match format {
            Format::Json => Encoder::Json(json::Json::new(columns)),
            Format::Csv => Encoder::Csv(csv::Csv::start(&mut buffer, columns)),
            #[cfg(feature = "parquet")]
            Format::Parquet => Encoder::Parquet(Box::new(parquet::Parquet::new(columns)?)),
        };
        Ok(Self {
            out,
            encoder,
            buffer,
        })
    }

    /// Adds a row. After an error the table is incomplete, and should be dropped.
    pub fn write(&mut self, row: &T) -> io::Result<()> {
        match &mut self.encoder {
            Encoder::Json(json) => json.push_row(&mut self.buffer, row)?,
            Encoder::Csv(csv) => csv.push_row(&mut self.buffer, row)?,
            #[cfg(feature = "parquet")]
            Encoder::Parquet(parquet) => parquet.push_row(&mut self.buffer, row)?,
        }
        if self.buffer.len() >= BUFFER_BYTES {
            self.drain()?;
        }
        Ok(())
    }

    /// Sends the rows so far to the output. Parquet's rows wait until their row group is full.
    pub fn flush(&mut self) -> io::Result<()> {
        self.drain()?;
        self.out.flush()
    }

    /// Completes the table and returns the output.
    pub fn finish(mut self) -> io::Result<W> {
        #[cfg(feature = "parquet")]
        if let Encoder::Parquet(parquet) = &mut self.encoder {
            parquet.finish(&mut self.buffer)?;
        }
        self.flush()?;
        Ok(self.out)
    }

    fn drain(&mut self) -> io::Result<()> {
        let result = self.out.write_all(&self.buffer);
        self.buffer.clear();
        result
    }
}

/// A cell is not of its column's kind.
struct Mismatch;

#[cold]
fn mismatch<T>(column: &Column<T>) -> io::Error {
    let message = format!(
        "a cell of column `{}` is not {:?}",
        column.name, column.kind
    );
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// Visits the fields of a nested cell, each with its place in its item. Returns the number of items.
fn each_item_field(
    kind: Kind,
    value: &Value,
    mut visit: impl FnMut(usize, &Value) -> Result<(), Mismatch>,
) -> Result<usize, Mismatch> {
    let width = kind.item_fields().len();
    let (mut items, mut index, mut fits) = (0, 0, width > 0);
    let is_nested = value.each_field(&mut |field| {
        let is_null_key = kind == Kind::FloatMap && index == 0 && matches!(field, Value::Null);
        fits = fits && !is_null_key && visit(index, field).is_ok();
        index += 1;
        if index == width {
            (items, index) = (items + 1, 0);
        }
    });
    if is_nested && fits && index == 0 {
        Ok(items)
    } else {
        Err(Mismatch)
    }
}
