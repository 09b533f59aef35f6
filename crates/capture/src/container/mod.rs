//! File formats: from a stream of bytes, cut anywhere, to whole records.

mod pcap;
mod pcapng;

use std::ops::ControlFlow;
use std::{io, mem};

use crate::{Error, ErrorKind, Record};

/// The longest record or block. A longer one is taken for damage; BIG TCP reaches 512 KiB.
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// The most interfaces in one pcapng section.
pub const MAX_INTERFACES: usize = 1 << 16;

/// Takes the records, whose times lie within `0..=MAX_TIME`.
pub(crate) trait RecordSink {
    fn record(&mut self, record: Record<'_>) -> ControlFlow<()>;

    /// Takes records off the front of `bytes` while they suit a fast path, and returns how many.
    /// `split` gives the first record and what follows it, or `None` for anything else.
    fn fast_records<'a>(
        &mut self,
        _bytes: &mut &'a [u8],
        _split: impl Fn(&'a [u8]) -> Option<Split<'a>> + Copy,
    ) -> u64 {
        0
    }

    /// Takes TLS secrets in the `SSLKEYLOGFILE` format.
    fn secrets(&mut self, _keylog: &[u8]) {}
}

/// A record, and the bytes after it.
pub(crate) type Split<'a> = (Record<'a>, &'a [u8]);

/// How an input ended.
pub(crate) enum End {
    Whole,
    CutShort,
    /// The sink asked to stop.
    Stopped,
}

/// Why a parser returned.
enum Pause {
    /// The next record needs at least this many bytes, and fewer are left.
    Need(usize),
    /// Another file starts here.
    NewFile,
    Stopped,
    Failed(ErrorKind),
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct ByteOrder {
    big: bool,
}

/// Callers check once that `bytes` holds the fields they read.
impl ByteOrder {
    #[inline(always)]
    fn little_endian<const N: usize>(self, bytes: &[u8], at: usize) -> [u8; N] {
        let mut field = *bytes[at..].first_chunk().expect("the length was checked");
        if self.big {
            field.reverse();
        }
        field
    }

    #[inline(always)]
    fn u16(self, bytes: &[u8], at: usize) -> u16 {
        u16::from_le_bytes(self.little_endian(bytes, at))
    }

    #[inline(always)]
    fn u32(self, bytes: &[u8], at: usize) -> u32 {
        let value = u32::from_le_bytes(Self { big: false }.little_endian(bytes, at));
        if self.big { value.swap_bytes() } else { value }
    }
}

#[derive(Default)]
enum Format {
    #[default]
    Unknown,
    Pcap(pcap::Pcap),
    Pcapng(pcapng::Pcapng),
}

/// One input's parser. Records are read in place; only one that straddles two chunks is copied.
#[derive(Default)]
pub(crate) struct Container {
    format: Format,
    /// The start of a record whose end has not come yet.
    partial: Vec<u8>,
    /// How long `partial` must be for the parser to get further.
    need: usize,
    offset: u64,
    packets: u64,
}

impl Container {
    /// Passes on the records of one read, in which no bytes mean the end of the input.
    pub fn feed_read(
        &mut self,
        read: io::Result<&[u8]>,
        sink: &mut impl RecordSink,
    ) -> Result<Option<End>, Error> {
        let stream_is_cut = match read {
            Ok([]) => false,
            Ok(chunk) => return Ok(self.feed(chunk, sink)?.is_break().then_some(End::Stopped)),
            // How every decompressor reports a stream that lacks its end.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => true,
            Err(error) => return Err(self.error(error.into())),
        };
        match self.offset {
            0 => Err(ErrorKind::TooShort.into()),
            _ if stream_is_cut || !self.partial.is_empty() => Ok(Some(End::CutShort)),
            _ => Ok(Some(End::Whole)),
        }
    }

    /// Passes on every record that `chunk` holds or completes.
    pub fn feed(
        &mut self,
        mut chunk: &[u8],
        sink: &mut impl RecordSink,
    ) -> Result<ControlFlow<()>, Error> {
        while !chunk.is_empty() {
            let mut partial = mem::take(&mut self.partial);
            let flow;
            if partial.is_empty() {
                flow = self.parse(&mut chunk, sink)?;
                partial.extend_from_slice(mem::take(&mut chunk));
            } else {
                let (more, rest) = chunk.split_at(chunk.len().min(self.need - partial.len()));
                partial.extend_from_slice(more);
                chunk = rest;
                let mut unread = &partial[..];
                flow = self.parse(&mut unread, sink)?;
                partial.drain(..partial.len() - unread.len());
            }
            if flow.is_break() {
                return Ok(flow);
            }
            self.partial = partial;
        }
        Ok(ControlFlow::Continue(()))
    }

    pub fn untimed_packets(&self) -> u64 {
        match &self.format {
            Format::Pcapng(pcapng) => pcapng.untimed_packets,
            _ => 0,
        }
    }

    /// An error at the first record not yet read.
    fn error(&self, kind: ErrorKind) -> Error {
        Error {
            kind,
            offset: self.offset,
            packet: self.packets + 1,
        }
    }

    /// Takes whole records off the front of `bytes`.
    fn parse(
        &mut self,
        bytes: &mut &[u8],
        sink: &mut impl RecordSink,
    ) -> Result<ControlFlow<()>, Error> {
        loop {
            let before = bytes.len();
            let pause = match &mut self.format {
                Format::Pcap(pcap) => pcap.records(bytes, &mut self.packets, sink),
                Format::Pcapng(pcapng) => pcapng.blocks(bytes, &mut self.packets, sink),
                Format::Unknown => Pause::NewFile,
            };
            let opened = match pause {
                Pause::NewFile => self.open(bytes),
                other => Err(other),
            };
            self.offset += (before - bytes.len()) as u64;
            match opened {
                Ok(()) | Err(Pause::NewFile) => {}
                Err(Pause::Need(need)) => {
                    self.need = need;
                    return Ok(ControlFlow::Continue(()));
                }
                Err(Pause::Stopped) => return Ok(ControlFlow::Break(())),
                Err(Pause::Failed(kind)) => return Err(self.error(kind)),
            }
        }
    }

    fn open(&mut self, bytes: &mut &[u8]) -> Result<(), Pause> {
        self.format = match *bytes.first_chunk().ok_or(Pause::Need(4))? {
            pcapng::MAGIC => Format::Pcapng(pcapng::Pcapng::new()),
            _ => Format::Pcap(pcap::Pcap::open(bytes)?),
        };
        Ok(())
    }
}
