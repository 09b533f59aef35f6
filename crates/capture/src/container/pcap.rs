//! The classic pcap format (draft-ietf-opsawg-pcap).

use super::{ByteOrder, MAX_RECORD_BYTES, Pause, RecordSink, Split};
use crate::{ErrorKind, LinkType, Record};

#[derive(Clone, Copy)]
pub(super) struct Pcap {
    order: ByteOrder,
    nanos_per_tick: i64,
    record_header_len: usize,
    link: LinkType,
}

impl Pcap {
    /// What the magic number at the start of at least four `bytes` says.
    fn from_magic(bytes: &[u8]) -> Option<Self> {
        let order = ByteOrder {
            big: bytes[0] == 0xa1,
        };
        let (nanos_per_tick, record_header_len) = match order.u32(bytes, 0) {
            0xa1b2_c3d4 => (1000, 16),
            0xa1b2_3c4d => (1, 16),
            // Kuznetzov's patched tcpdump, which some home routers still run.
            0xa1b2_cd34 => (1000, 24),
            _ => return None,
        };
        Some(Self {
            order,
            nanos_per_tick,
            record_header_len,
            link: LinkType::NULL,
        })
    }

    /// Takes the file header. Its snap length is ignored, since writers exceed it.
    pub fn open(bytes: &mut &[u8]) -> Result<Self, Pause> {
        let pcap = Self::from_magic(bytes).ok_or(Pause::Failed(ErrorKind::NotACapture))?;
        let (header, rest) = bytes.split_first_chunk::<24>().ok_or(Pause::Need(24))?;
        match pcap.order.u16(header, 4) {
            2 => *bytes = rest,
            other => return Err(Pause::Failed(ErrorKind::Version(other))),
        }
        // The upper half describes the frame check sequence.
        Ok(Self {
            link: LinkType(pcap.order.u32(header, 20) as u16),
            ..pcap
        })
    }

    pub fn records(
        self,
        bytes: &mut &[u8],
        packets: &mut u64,
        sink: &mut impl RecordSink,
    ) -> Pause {
        // The fast path takes only the common layout, which is then a constant in its loop.
        const COMMON: (ByteOrder, usize) = (ByteOrder { big: false }, 16);
        loop {
            if (self.order, self.record_header_len) == COMMON {
                *packets += sink.fast_records(
                    bytes,
                    #[inline(always)]
                    move |bytes| {
                        let (order, record_header_len) = COMMON;
                        Self {
                            order,
                            record_header_len,
                            ..self
                        }
                        .split(bytes)
                    },
                );
            }
            let record;
            (record, *bytes) = match self.check_and_split(bytes) {
                Ok(split) => split,
                Err(pause) => return pause,
            };
            *packets += 1;
            if sink.record(record).is_break() {
                return Pause::Stopped;
            }
        }
    }

    /// The first record, or why there is none.
    #[inline(always)]
    fn check_and_split(self, bytes: &[u8]) -> Result<Split<'_>, Pause> {
        let header = bytes.first_chunk::<16>().ok_or(Pause::Need(16))?;
        let captured = self.captured(header);
        if !(1..=MAX_RECORD_BYTES).contains(&captured) {
            // Files joined by `cat`: the next file's header has its time zone, 0, here.
            if Self::from_magic(header).is_some() {
                return Err(Pause::NewFile);
            } else if captured != 0 {
                return Err(Pause::Failed(ErrorKind::RecordTooLong(captured)));
            }
        }
        self.split(bytes)
            .ok_or(Pause::Need(self.record_header_len + captured))
    }

    #[inline(always)]
    fn captured(self, header: &[u8; 16]) -> usize {
        self.order.u32(header, 8) as usize
    }

    /// The first record, if it is whole.
    #[inline(always)]
    fn split(self, bytes: &[u8]) -> Option<Split<'_>> {
        let (header, rest) = bytes.split_first_chunk::<16>()?;
        let captured = Some(self.captured(header)).filter(|&len| len <= MAX_RECORD_BYTES)?;
        let (frame, rest) = rest
            .get(self.record_header_len - 16..)?
            .split_at_checked(captured)?;
        let (seconds, ticks) = (self.order.u32(header, 0), self.order.u32(header, 4));
        let record = Record {
            link: self.link,
            time: i64::from(seconds) * 1_000_000_000 + i64::from(ticks) * self.nanos_per_tick,
            wire_len: self.order.u32(header, 12),
            bytes: frame,
        };
        Some((record, rest))
    }
}
