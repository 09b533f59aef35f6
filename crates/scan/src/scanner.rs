//! Reads one capture, on one thread or two.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use whichcca_capture::{Progress, Reader, Sink, Summary, is_uncompressed_file};
use whichcca_error::Error;
use whichcca_flow::{Batch, Connection, Evictions, Settings};

use crate::batcher::{BatchSink, Batcher, Selection, Tracking};
use crate::{LARGE_BYTES, Secrets};

/// Batches that may wait for the tracker.
const BATCHES_AHEAD: usize = 4;

/// One capture.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// A file or a named pipe; `-` is standard input.
    Path(&'a Path),
    /// Files that continue one another or overlap. They are read in time order.
    Rotated(&'a [PathBuf]),
    /// A capture in memory.
    Bytes {
        /// What errors and rows call it.
        name: &'a str,
        /// Its contents.
        bytes: &'a [u8],
    },
}

impl Source<'_> {
    /// Whether a second thread should decode what it reads, while the bytes are in its cache. With
    /// a compressed capture, that thread has enough to do with decompressing.
    fn is_bound_by_decoding(self) -> bool {
        let is_bound = |path: &Path| {
            path.metadata().is_ok_and(|file| file.len() >= LARGE_BYTES)
                && is_uncompressed_file(path)
        };
        match self {
            Self::Path(path) => is_bound(path),
            Self::Rotated(paths) => paths.first().is_some_and(|path| is_bound(path)),
            Self::Bytes { bytes, .. } => bytes.len() as u64 >= LARGE_BYTES,
        }
    }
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
    /// Whether a second thread shares the work on a large capture. Turn it off when every core has a file.
    pub read_ahead: bool,
    /// Counts the bytes read.
    pub progress: Progress,
    /// The TLS secrets for QUIC.
    pub secrets: Secrets,
}

impl Default for Scanner {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            read_ahead: true,
            progress: Progress::default(),
            secrets: Secrets::default(),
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
        let stop = AtomicBool::new(false);
        self.scan_selected(
            source,
            Selection {
                stop: Some(&stop),
                ..Selection::default()
            },
            &mut |connection| {
                stop.store(done(connection).is_break(), Ordering::Relaxed);
            },
        )
    }

    /// As [`Self::scan`], for the packets that `selection` admits. It is not generic, so that the
    /// packet loop is compiled once.
    pub fn scan_selected(
        &self,
        source: Source<'_>,
        selection: Selection<'_>,
        done: &mut dyn FnMut(Connection),
    ) -> Scan {
        let mut tracking = Tracking::new(self.settings, |connection| {
            if !selection.is_stopped() {
                done(connection);
            }
        });
        let mut track = |batch: &mut Batch| tracking.take(batch);
        let mut scan = if self.read_ahead && source.is_bound_by_decoding() {
            let without_read_ahead = Self {
                read_ahead: false,
                ..self.clone()
            };
            without_read_ahead.batches_ahead(source, selection, &mut track)
        } else {
            self.batches(source, selection, &mut track)
        };
        if !selection.is_stopped() {
            scan.evictions = tracking.finish();
            scan.summary.recount_as_udp(scan.evictions.not_quic);
        }
        scan
    }

    /// Gives `take` each batch, which it must leave empty.
    fn batches(
        &self,
        source: Source<'_>,
        selection: Selection<'_>,
        take: &mut dyn FnMut(&mut Batch),
    ) -> Scan {
        let mut batcher = Batcher::new(selection, take).secrets(&self.secrets);
        let scan = self.segments(source, &mut batcher);
        batcher.finish();
        scan
    }

    /// [`Self::batches`], while another thread reads and decodes.
    fn batches_ahead(
        &self,
        source: Source<'_>,
        selection: Selection<'_>,
        take: &mut dyn FnMut(&mut Batch),
    ) -> Scan {
        std::thread::scope(|scope| {
            // The channels live within the scope, so that a panic in `take` closes them. The scope
            // would otherwise wait for a reader that waits for room.
            let (send_full, full) = mpsc::sync_channel(BATCHES_AHEAD);
            let (send_empty, empty) = mpsc::channel();
            // Neither side minds if the other has gone: it has then finished, or its panic follows.
            let reader = scope.spawn(move || {
                self.batches(source, selection, &mut |batch| {
                    let mut full_batch = empty.try_recv().unwrap_or_default();
                    batch.move_into(&mut full_batch);
                    let _ = send_full.send(full_batch);
                })
            });
            for mut batch in full {
                take(&mut batch);
                let _ = send_empty.send(batch);
            }
            reader
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Gives every segment and datagram to `sink`, and tracks none.
    pub fn segments(&self, source: Source<'_>, sink: &mut impl Sink) -> Scan {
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
            Source::Path(path) => note(&path.display(), reader.read_path_into(path, sink)),
            Source::Rotated(paths) => {
                for (path, error) in reader.read_merged_into(paths, sink) {
                    note(&path.display(), Err(error));
                }
            }
            Source::Bytes { name, bytes } => note(&name, reader.read_bytes_into(bytes, sink)),
        }
        Scan {
            summary: reader.finish(),
            evictions: Evictions::default(),
            errors,
        }
    }
}
