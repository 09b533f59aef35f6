//! From a capture to its TCP segments.

use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::Path;

use crate::container::{Container, RecordSink, Split};
use crate::input::chunks::{CHUNK_BYTES, Chunks};
use crate::input::decompress;
use crate::usual::UsualPath;
use crate::{Decoder, Error, ErrorKind, Progress, Record, Segment, Sink, Summary, is_stdin};

/// A smaller file is read before a second thread or a large buffer would pay for itself.
const SMALL_BYTES: u64 = 256 << 10;

/// Reads pcap and pcapng, plain or compressed, and calls back for each TCP segment.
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
        let chunks = self.open(path)?;
        self.read_chunks(chunks, sink)
    }

    /// Reads a stream, passing on each packet as soon as it has arrived.
    pub fn read_stream(
        &mut self,
        input: impl Read + Send + 'static,
        mut on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let chunks = self.chunks(input, None)?;
        self.read_chunks(chunks, &mut on_segment)
    }

    /// Like [`Self::read_stream`] for a stream that borrows, and so always on the calling thread.
    pub fn read_borrowed(
        &mut self,
        input: impl Read + Send,
        mut on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.read_borrowed_into(input, &mut on_segment)
    }

    /// [`Self::read_borrowed`] for a [`Sink`].
    pub fn read_borrowed_into(
        &mut self,
        input: impl Read + Send,
        sink: &mut impl Sink,
    ) -> Result<(), Error> {
        let (source, _) = decompress(input, self.progress.clone())?;
        self.read_chunks(Chunks::here(source, CHUNK_BYTES / 2), sink)
    }

    /// Reads a capture in memory.
    pub fn read_bytes(
        &mut self,
        bytes: &[u8],
        on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.read_borrowed(bytes, on_segment)
    }

    /// The counts of everything read.
    pub fn finish(self) -> Summary {
        self.decoder.summary()
    }

    fn open(&self, path: &Path) -> Result<Chunks<'static>, ErrorKind> {
        if is_stdin(path) {
            return self.chunks(io::stdin(), None);
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(ErrorKind::Io(io::ErrorKind::IsADirectory.into()));
        }
        self.chunks(file, metadata.is_file().then_some(metadata.len()))
    }

    fn chunks(
        &self,
        input: impl Read + Send + 'static,
        len: Option<u64>,
    ) -> Result<Chunks<'static>, ErrorKind> {
        let (source, _) = decompress(input, self.progress.clone())?;
        Ok(match len {
            Some(len) if len < SMALL_BYTES => Chunks::here(source, CHUNK_BYTES / 2),
            _ if self.read_ahead => Chunks::ahead(source)?,
            _ => Chunks::here(source, CHUNK_BYTES),
        })
    }

    fn read_chunks(&mut self, chunks: Chunks, sink: &mut impl Sink) -> Result<(), Error> {
        let mut container = Container::default();
        let end = drain(
            chunks,
            &mut container,
            &mut Decoding {
                decoder: &mut self.decoder,
                usual: UsualPath::default(),
                sink,
            },
        );
        let summary = &mut self.decoder.summary;
        summary.untimed_packets += container.untimed_packets();
        match end? {
            End::Whole => {}
            End::CutShort => summary.cut_short = true,
            End::Stopped => summary.stopped = true,
        }
        Ok(())
    }
}

struct Decoding<'a, S> {
    decoder: &'a mut Decoder,
    usual: UsualPath,
    sink: &'a mut S,
}

impl<S: Sink> RecordSink for Decoding<'_, S> {
    #[inline(always)]
    fn record(&mut self, record: Record<'_>) -> ControlFlow<()> {
        self.decoder.decode_into(record, self.sink)
    }

    #[inline(always)]
    fn usual_records<'a>(
        &mut self,
        bytes: &mut &'a [u8],
        split: impl Fn(&'a [u8]) -> Option<Split<'a>> + Copy,
    ) -> u64 {
        self.usual
            .take(bytes, split, self.sink, &mut self.decoder.summary)
    }

    fn caught_up(&mut self) -> ControlFlow<()> {
        self.sink.caught_up()
    }
}

pub(crate) enum End {
    Whole,
    CutShort,
    Stopped,
}

/// Passes every record of `chunks` to `sink`.
pub(crate) fn drain(
    mut chunks: Chunks,
    container: &mut Container,
    sink: &mut impl RecordSink,
) -> Result<End, Error> {
    let stream_is_cut = loop {
        match chunks.next() {
            Ok([]) => break false,
            Ok(chunk) => {
                if container.feed(chunk, sink)?.is_break() || sink.caught_up().is_break() {
                    return Ok(End::Stopped);
                }
            }
            // How every decompressor reports a stream that lacks its end.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break true,
            Err(error) => return Err(container.error(error.into())),
        }
    };
    Ok(if container.is_cut_short()? || stream_is_cut {
        End::CutShort
    } else {
        End::Whole
    })
}
