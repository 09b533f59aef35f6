//! From a capture to its TCP segments.

use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use crate::stream::Stream;
use crate::{Decoder, Error, Progress, Segment, Sink, Summary, merge};

/// Reads pcap and pcapng, plain or compressed, and calls back for each TCP segment.
///
/// Packets that were written up to [`crate::MAX_DISORDER`] late are put back in time order. Where
/// the capture's clock was set back, the segments' times go back with it.
///
/// Inputs read by one reader are one capture: they share its counts and its waiting fragments.
/// The counts survive an error, and the reader can go on with another input.
#[derive(Debug)]
pub struct Reader {
    decoder: Decoder,
    progress: Progress,
    read_ahead: bool,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            decoder: Decoder::new(),
            progress: Progress::default(),
            read_ahead: true,
        }
    }
}

impl Reader {
    /// A reader that has read nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether a second thread reads and decompresses large inputs, as it does by default.
    /// Turn it off when every core already has a file.
    pub fn read_ahead(self, read_ahead: bool) -> Self {
        Self { read_ahead, ..self }
    }

    /// Adds the bytes read to `progress`, which another thread can watch.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Reads a file or a named pipe, or standard input if `path` is `-`.
    pub fn read_path(
        &mut self,
        path: &Path,
        mut on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.read_path_into(path, &mut on_segment)
    }

    /// [`Self::read_path`] for a [`Sink`].
    pub fn read_path_into(&mut self, path: &Path, sink: &mut impl Sink) -> Result<(), Error> {
        self.read(
            Stream::open(path, self.read_ahead, self.progress.clone())?,
            sink,
        )
    }

    /// Reads files as one capture. Those that overlap in time are interleaved, up to
    /// [`crate::MAX_OPEN_FILES`] at once, and pipes come last. Gives each file's error, if it has one.
    pub fn read_merged_into<'p>(
        &mut self,
        paths: &'p [PathBuf],
        sink: &mut impl Sink,
    ) -> Vec<(&'p Path, Error)> {
        let (read_ahead, progress) = (self.read_ahead, &self.progress);
        let open = |path: &Path, is_alone: bool| {
            Stream::open(path, read_ahead && is_alone, progress.clone())
        };
        match paths {
            [path] => Vec::from_iter(
                self.read_path_into(path, sink)
                    .err()
                    .map(|error| (path.as_path(), error)),
            ),
            _ => merge::read(paths, open, &mut self.decoder, sink),
        }
    }

    /// Reads a stream. Each packet is passed on within [`crate::MAX_DISORDER`] of its arrival.
    pub fn read_stream(
        &mut self,
        input: impl Read + Send + 'static,
        mut on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.read(Stream::live(input, self.progress.clone())?, &mut on_segment)
    }

    /// Like [`Self::read_stream`] for a stream that borrows, and so always on the calling thread.
    /// Packets that are held for sorting stay held while a read blocks.
    pub fn read_borrowed(
        &mut self,
        input: impl Read + Send,
        mut on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let stream = Stream::borrowed(input, self.progress.clone())?;
        self.read(stream, &mut on_segment)
    }

    /// Reads a capture in memory.
    pub fn read_bytes(
        &mut self,
        bytes: &[u8],
        mut on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.read_bytes_into(bytes, &mut on_segment)
    }

    /// [`Self::read_bytes`] for a [`Sink`].
    pub fn read_bytes_into(&mut self, bytes: &[u8], sink: &mut impl Sink) -> Result<(), Error> {
        self.read(Stream::in_memory(bytes, self.progress.clone())?, sink)
    }

    /// The counts of everything read.
    pub fn finish(self) -> Summary {
        self.decoder.summary()
    }

    fn read(&mut self, mut stream: Stream, sink: &mut impl Sink) -> Result<(), Error> {
        while stream.advance(&mut self.decoder, sink)? {}
        Ok(())
    }
}
