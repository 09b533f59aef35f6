//! Standard output, a file that appears whole or not at all, or one that grows.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, ensure};
use whichcca_identify::capture::{first_packet_time, is_stdin};
use whichcca_table::{AtomicFile, Earlier, StreamFile};

use super::view::Screen;
use crate::interrupt;
use crate::named_files::is_same_file;
use crate::outcome::Usage;

/// A file with its path, or else standard output. Its errors name what could not be written.
pub struct Destination(Option<(OutputFile, PathBuf)>);

enum OutputFile {
    /// Its writes are not buffered.
    Whole(AtomicFile),
    Stream(StreamFile),
}

impl OutputFile {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Whole(file) => file,
            Self::Stream(file) => file,
        }
    }
}

impl Destination {
    pub fn stdout() -> Self {
        Self(None)
    }

    /// The file at `path`, or standard output without one or for `-`. It never replaces one of
    /// `inputs`, nor any other capture, as `-o *.pcap` would.
    pub fn open<'a>(
        path: Option<&Path>,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> anyhow::Result<Self> {
        Self::checked(path, inputs, |path| {
            AtomicFile::create(path).map(OutputFile::Whole)
        })
    }

    /// As [`Self::open`], but a file is appended to at each flush.
    pub fn stream(path: Option<&Path>) -> anyhow::Result<Self> {
        Self::checked(path, [], |path| {
            StreamFile::open(path, Earlier::Continue).map(OutputFile::Stream)
        })
    }

    fn checked<'a>(
        path: Option<&Path>,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        open: fn(&Path) -> io::Result<OutputFile>,
    ) -> anyhow::Result<Self> {
        let Some(path) = path.filter(|path| !is_stdin(path)) else {
            return Ok(Self::stdout());
        };
        if path.is_file() {
            let is_target = |input: &PathBuf| is_same_file(path, input);
            let refusal = |what| Usage(format!("-o {} would overwrite {what}", path.display()));
            ensure!(!inputs.into_iter().any(is_target), refusal("an input"));
            ensure!(first_packet_time(path).is_err(), refusal("a capture"));
        }
        let file = open(path).with_context(|| cannot_write(path))?;
        Ok(Self(Some((file, path.into()))))
    }

    pub fn is_terminal(&self) -> bool {
        self.0.is_none() && io::stdout().is_terminal()
    }

    /// A terminal's width and colours. Elsewhere a table is as wide as it needs, or as `COLUMNS` says.
    pub fn screen(&self) -> Screen {
        let measured = terminal_size::terminal_size_of(io::stdout()).filter(|_| self.is_terminal());
        let asked = || std::env::var("COLUMNS").ok()?.parse().ok();
        let width = measured.map(|(width, _)| width.0.into()).or_else(asked);
        Screen {
            width: width.filter(|&width| width > 0).unwrap_or(usize::MAX),
            colour: self.0.is_none() && AutoStream::choice(&io::stdout()) != ColorChoice::Never,
        }
    }

    /// Puts a file in its place.
    pub fn commit(mut self) -> io::Result<()> {
        // Ctrl-C also ends the program that feeds this one, and half a result must not pass for all.
        interrupt::exit_if_signalled();
        match self.0 {
            Some((OutputFile::Whole(file), path)) => {
                file.commit().map_err(|cause| explain(cause, &path))
            }
            _ => self.flush(),
        }
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (written, path) = match &mut self.0 {
            Some((file, path)) => (file.writer().write(bytes), path.as_path()),
            None => (io::stdout().write(bytes), Path::new("standard output")),
        };
        written.map_err(|cause| explain(cause, path))
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.0 {
            Some((file, path)) => file.writer().flush().map_err(|cause| explain(cause, path)),
            None => io::stdout().flush(),
        }
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write to {}", path.display())
}

fn explain(cause: io::Error, path: &Path) -> io::Error {
    match cause.kind() {
        io::ErrorKind::BrokenPipe => io::Error::new(cause.kind(), ClosedPipe),
        kind => io::Error::new(kind, format!("{}: {cause}", cannot_write(path))),
    }
}

/// The reader of the results has seen enough. A broken pipe elsewhere, such as a socket's, is a fault.
#[derive(Debug)]
struct ClosedPipe;

impl std::fmt::Display for ClosedPipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the output was closed")
    }
}

impl std::error::Error for ClosedPipe {}

/// Whether `error` only says that a [`Destination`]'s reader has gone.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref().and_then(io::Error::get_ref);
    cause.is_some_and(|cause| cause.is::<ClosedPipe>())
}
