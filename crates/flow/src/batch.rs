//! Segments made ready for the tracker, which another thread can do.

use whichcca_capture::{Endpoint, Flags, Segment, SynOptions};

use crate::packet::Packet;

/// What the packets of a connection share, in either direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Key {
    /// The end with the lower port first.
    pub ends: [Endpoint; 2],
    pub domain: u64,
}

impl Key {
    /// The key of `segment`, and whether the second end sent it.
    #[inline]
    fn of(segment: &Segment<'_>) -> (Self, bool) {
        let Segment {
            src, dst, domain, ..
        } = *segment;
        let from_second = src.port > dst.port || src.port == dst.port && src.address > dst.address;
        (
            Self {
                ends: if from_second { [dst, src] } else { [src, dst] },
                domain,
            },
            from_second,
        )
    }
}

impl std::hash::Hash for Key {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let [a, b] = self.ends;
        state.write_u128(u128::from_ne_bytes(a.address.0));
        state.write_u128(u128::from_ne_bytes(b.address.0));
        state.write_u128(
            u128::from(self.domain) << 32 | u128::from(a.port) << 16 | u128::from(b.port),
        );
    }
}

/// Consecutive packets with one key, which need one look-up. Only the first can be a SYN.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub key: Key,
    /// The position of its first packet in the batch.
    pub start: u32,
}

/// Segments in the order of capture, for [`crate::Tracker::push_batch`].
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) packets: Vec<Packet>,
    pub(crate) runs: Vec<Run>,
    /// The options of each SYN, in order.
    pub(crate) syns: Vec<SynOptions>,
}

impl Batch {
    /// Enough segments to make a hand-over between threads cheap, and few enough to stay in the cache.
    const CAPACITY: usize = 4_096;

    /// Adds the next segment, and tells whether the batch is now full.
    #[inline(always)]
    pub fn push(&mut self, segment: &Segment<'_>) -> bool {
        let (key, from_second) = Key::of(segment);
        let is_syn = segment.flags.any(Flags::SYN);
        if is_syn || self.runs.last().is_none_or(|run| run.key != key) {
            self.runs.push(Run {
                key,
                start: self.packets.len() as u32,
            });
        }
        if is_syn {
            self.syns.push(SynOptions::parse(segment));
        }
        self.packets.push(Packet::new(segment, from_second));
        self.packets.len() >= Self::CAPACITY
    }

    pub(crate) fn clear(&mut self) {
        self.packets.clear();
        self.runs.clear();
        self.syns.clear();
    }
}
