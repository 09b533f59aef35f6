//! One input that is being read: its bytes, their parser, and the order of its segments.

use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use crate::container::{Container, End, RecordSink, Split};
use crate::fast_path::FastPath;
use crate::input::chunks::{CHUNK_BYTES, Chunks};
use crate::input::preview::Preview;
use crate::input::{Source, decompress};
use crate::order::{Deadlines, Order, Ordered};
use crate::{Decoder, Error, ErrorKind, Progress, Record, Sink, is_stdin};

pub(crate) struct Stream<'a> {
    /// A file's first bytes, until they have been parsed.
    preview: Vec<u8>,
    rest: Rest<'a>,
    container: Container,
    fast_path: FastPath,
    pub order: Order,
    /// Only for an input that may fall silent.
    deadlines: Option<Deadlines>,
}

enum Rest<'a> {
    Chunks(Chunks<'a>),
    /// The file ended within its preview, in this way.
    Ended(io::Result<()>),
}

impl Stream<'static> {
    /// A file, a named pipe, or standard input if `path` is `-`.
    pub fn open(path: &Path, read_ahead: bool, progress: Progress) -> Result<Self, ErrorKind> {
        if is_stdin(path) {
            return Self::live(io::stdin(), progress);
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(ErrorKind::Io(io::ErrorKind::IsADirectory.into()));
        } else if !metadata.is_file() {
            return Self::live(file, progress);
        }
        Self::stored(file, progress, |source, position| match read_ahead {
            true => Chunks::read_ahead(source, position),
            false => Ok(Chunks::on_this_thread(source, CHUNK_BYTES, position)),
        })
    }

    /// An input that may fall silent. Another thread reads it, so that held segments leave on time.
    pub fn live(input: impl Read + Send + 'static, progress: Progress) -> Result<Self, ErrorKind> {
        let (source, _) = decompress(input, progress)?;
        Ok(Self {
            deadlines: Some(Deadlines::default()),
            ..Self::new(
                Rest::Chunks(Chunks::read_ahead(source, 0)?),
                Order::holding(),
            )
        })
    }
}

impl<'a> Stream<'a> {
    /// A capture in memory.
    pub fn in_memory(bytes: &'a [u8], progress: Progress) -> Result<Self, ErrorKind> {
        Self::stored(bytes, progress, |source, position| {
            Ok(Chunks::on_this_thread(source, CHUNK_BYTES / 2, position))
        })
    }

    /// An input that must be read on the calling thread, and cannot be waited for.
    pub fn borrowed(input: impl Read + Send + 'a, progress: Progress) -> Result<Self, ErrorKind> {
        let (source, _) = decompress(input, progress)?;
        let chunks = Chunks::on_this_thread(source, CHUNK_BYTES / 2, 0);
        Ok(Self::new(Rest::Chunks(chunks), Order::holding()))
    }

    /// An input whose bytes are all there, so that a look at its start costs no wait.
    fn stored(
        input: impl Read + Send + 'a,
        progress: Progress,
        chunks: impl FnOnce(Source<'a>, usize) -> io::Result<Chunks<'a>>,
    ) -> Result<Self, ErrorKind> {
        let (mut source, _) = decompress(input, progress)?;
        let mut preview = Preview::read(&mut source);
        let rest = match preview.end.take() {
            Some(end) => Rest::Ended(end),
            None => Rest::Chunks(chunks(source, preview.bytes.len())?),
        };
        let order = preview.order();
        Ok(Self {
            preview: preview.bytes,
            ..Self::new(rest, order)
        })
    }

    fn new(rest: Rest<'a>, order: Order) -> Self {
        Self {
            preview: Vec::new(),
            rest,
            container: Container::default(),
            fast_path: FastPath::default(),
            order,
            deadlines: None,
        }
    }

    /// Reads a little further, and tells whether there is more. After the end or an error,
    /// every held segment has been passed on and the decoder's summary is up to date.
    pub fn advance(&mut self, decoder: &mut Decoder, sink: &mut impl Sink) -> Result<bool, Error> {
        let end = match self.read(decoder, sink).transpose() {
            None if sink.caught_up().is_continue() => return Ok(true),
            None | Some(Ok(End::Stopped)) => Ok(End::Stopped),
            Some(end) => {
                let stopped = self.order.flush(sink).is_break() || sink.caught_up().is_break();
                end.map(|end| if stopped { End::Stopped } else { end })
            }
        };
        let summary = &mut decoder.summary;
        summary.untimed_packets += self.container.untimed_packets();
        match end? {
            End::Whole => {}
            End::CutShort => summary.cut_short = true,
            End::Stopped => summary.stopped = true,
        }
        Ok(false)
    }

    fn read(&mut self, decoder: &mut Decoder, sink: &mut impl Sink) -> Result<Option<End>, Error> {
        if let (Some(deadlines), Rest::Chunks(chunks)) = (&mut self.deadlines, &mut self.rest) {
            let start = Instant::now();
            let has_bytes = chunks.wait(Deadlines::TICK);
            if deadlines
                .release_overdue(start.elapsed(), &mut self.order, sink)
                .is_break()
            {
                return Ok(Some(End::Stopped));
            } else if !has_bytes {
                return Ok(None);
            }
        }
        let preview = std::mem::take(&mut self.preview);
        let read = match &mut self.rest {
            _ if !preview.is_empty() => Ok(&preview[..]),
            Rest::Chunks(chunks) => chunks.next(),
            Rest::Ended(end) => std::mem::replace(end, Ok(())).map(|()| &[][..]),
        };
        let mut decoding = Decoding {
            decoder,
            fast_path: &mut self.fast_path,
            sink: Ordered::new(&mut self.order, sink),
        };
        self.container.feed_read(read, &mut decoding)
    }
}

/// Decodes a container's records, and passes their segments on in time order.
struct Decoding<'a, S> {
    decoder: &'a mut Decoder,
    fast_path: &'a mut FastPath,
    sink: Ordered<'a, S>,
}

impl<S: Sink> RecordSink for Decoding<'_, S> {
    #[inline(always)]
    fn record(&mut self, record: Record<'_>) -> ControlFlow<()> {
        self.decoder.decode_in_range(record, &mut self.sink)
    }

    #[inline(always)]
    fn fast_records<'a>(
        &mut self,
        bytes: &mut &'a [u8],
        split: impl Fn(&'a [u8]) -> Option<Split<'a>> + Copy,
    ) -> u64 {
        self.fast_path
            .take(bytes, split, &mut self.sink, self.decoder)
    }

    fn secrets(&mut self, keylog: &[u8]) {
        self.sink.take_secrets(keylog);
    }
}
