//! From a capture to its connections.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use whichcca_capture::{Progress, Reader, Segment, Summary};
use whichcca_flow::{Connection, Evictions, Settings, Tracker};

use crate::Error;

/// One capture.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// A file or a named pipe; `-` is standard input.
    Path(&'a Path),
    /// Files that continue one another, in this order.
    Rotated(&'a [PathBuf]),
    /// A capture in memory.
    Bytes {
        /// What errors and rows call it.
        name: &'a str,
        /// Its contents.
        bytes: &'a [u8],
    },
}

/// How the reading of a capture went.
#[derive(Debug, Default)]
pub struct Scan {
    /// The packets, used and skipped.
    pub summary: Summary,
    /// Connections that were reported early for lack of room.
    pub evictions: Evictions,
    /// At most one for each file. The packets before an error were still analysed.
    pub errors: Vec<Error>,
}

/// Reads captures and tracks their connections.
#[derive(Clone, Debug)]
pub struct Scanner {
    /// What the tracker keeps.
    pub settings: Settings,
    /// Whether a second thread reads and decompresses. Turn it off when every core has a file.
    pub read_ahead: bool,
    /// Counts the bytes read.
    pub progress: Progress,
}

impl Default for Scanner {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            read_ahead: true,
            progress: Progress::default(),
        }
    }
}

impl Scanner {
    /// Gives each connection to `done` when it has finished, until `done` breaks.
    pub fn scan(
        &self,
        source: Source<'_>,
        mut done: impl FnMut(Connection) -> ControlFlow<()>,
    ) -> Scan {
        self.scan_erased(source, &mut done)
    }

    /// Not generic, so that the packet loop is compiled once.
    fn scan_erased(
        &self,
        source: Source<'_>,
        done: &mut dyn FnMut(Connection) -> ControlFlow<()>,
    ) -> Scan {
        let mut tracker = Tracker::new(self.settings);
        let flow = std::cell::Cell::new(ControlFlow::Continue(()));
        let mut deliver = |connection| {
            if flow.get().is_continue() {
                flow.set(done(connection));
            }
        };
        let mut scan = self.segments(source, |segment| {
            tracker.push(segment, &mut deliver);
            flow.get()
        });
        if flow.get().is_continue() {
            scan.evictions = tracker.finish(&mut deliver);
        }
        scan
    }

    pub(crate) fn segments(
        &self,
        source: Source<'_>,
        mut take: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> Scan {
        let mut reader = Reader::new()
            .read_ahead(self.read_ahead)
            .progress(self.progress.clone());
        let mut errors = Vec::new();
        let mut note = |file: &dyn std::fmt::Display, result: Result<(), _>| {
            errors.extend(result.err().map(|cause| Error::Capture {
                file: file.to_string(),
                cause,
            }));
        };
        match source {
            Source::Path(path) => note(&path.display(), reader.read_path(path, &mut take)),
            Source::Rotated(paths) => {
                for path in paths {
                    note(&path.display(), reader.read_path(path, &mut take));
                }
            }
            Source::Bytes { name, bytes } => note(&name, reader.read_bytes(bytes, &mut take)),
        }
        Scan {
            summary: reader.finish(),
            evictions: Evictions::default(),
            errors,
        }
    }
}
