//! From one captured frame to its TCP segment.

use std::ops::ControlFlow;

use crate::container::Split;
use crate::fragments::Reassembly;
use crate::wire::plain::{Payload, Usual};
use crate::wire::{self, Found, Layer, Packet};
use crate::{Count, LinkType, Nanos, Segment, Sink, Skip, Summary};

/// The latest time that a segment can have, in the year 2116. Later ones are clamped to it.
pub const MAX_TIME: Nanos = (1 << 62) - 1;

/// After this many unusual packets in a row, as from a tunnel, only one in this many is tried as usual.
const PATIENCE: u64 = 16;

/// One captured frame.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// Its link layer.
    pub link: LinkType,
    /// When it was captured.
    pub time: Nanos,
    /// Its length before the snap length cut it.
    pub wire_len: u32,
    /// The bytes that were captured.
    pub bytes: &'a [u8],
}

impl Record<'_> {
    #[inline(always)]
    fn count(&self) -> Count {
        Count {
            packets: 1,
            bytes: u64::from(self.wire_len).max(self.bytes.len() as u64),
        }
    }
}

/// Decodes frames, joins IP fragments, and counts what it skips.
#[derive(Debug, Default)]
pub struct Decoder {
    pub(crate) summary: Summary,
    fragments: Reassembly,
    /// How many times in a row [`Self::offer_usual`] took nothing.
    fruitless: u64,
}

impl Decoder {
    /// A decoder that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `on_segment` if `record` holds or completes a TCP segment, and returns its answer.
    #[inline]
    pub fn decode(
        &mut self,
        record: Record<'_>,
        mut on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let record = Record {
            time: record.time.clamp(0, MAX_TIME),
            ..record
        };
        self.decode_into(record, &mut on_segment)
    }

    /// The same for a record whose time lies within `0..=MAX_TIME`.
    #[inline]
    pub(crate) fn decode_into(
        &mut self,
        record: Record<'_>,
        sink: &mut impl Sink,
    ) -> ControlFlow<()> {
        let count = record.count();
        if let Some(segment) = &Payload::of(record).and_then(Payload::segment) {
            self.summary.tcp += count;
            return sink.take(segment);
        }
        let mut packet = Packet::new(record.bytes, count.bytes as usize, record.time);
        self.descend(&mut packet, Layer::Link(record.link), count, sink)
    }

    /// Offers `sink` the records at the front of `bytes` until it declines one or `split` finds
    /// none, and gives the number taken.
    #[inline(always)]
    pub(crate) fn offer_usual<'a>(
        &mut self,
        bytes: &mut &'a [u8],
        split: impl Fn(&'a [u8]) -> Option<Split<'a>> + Copy,
        sink: &mut impl Sink,
    ) -> u64 {
        self.fruitless += 1;
        if self.fruitless > PATIENCE && !self.fruitless.is_multiple_of(PATIENCE) {
            return 0;
        }
        // A loop for one form is a fifth faster. A mix of forms stays in the second loop.
        let [mut all, ..] = offer_while(
            bytes,
            split,
            sink,
            #[inline(always)]
            |record, sink| Payload::offer_most_usual(record, sink),
        );
        let counts = offer_while(
            bytes,
            split,
            sink,
            #[inline(always)]
            |record, sink| Payload::offer_any(record, sink),
        );
        all += counts[Usual::Tcp as usize];
        self.summary.tcp += all;
        for (usual, reason) in [(Usual::Quic, Skip::Quic), (Usual::Udp, Skip::Udp)] {
            self.summary.skip(reason, counts[usual as usize]);
            all += counts[usual as usize];
        }
        if all.packets > 0 {
            self.fruitless = 0;
        }
        all.packets
    }

    /// The counts so far. Fragments that still wait for the rest count as incomplete.
    pub fn summary(&self) -> Summary {
        let mut summary = self.summary.clone();
        summary.skip(Skip::IncompleteFragments, self.fragments.incomplete());
        summary
    }

    fn descend(
        &mut self,
        packet: &mut Packet,
        layer: Layer,
        count: Count,
        sink: &mut impl Sink,
    ) -> ControlFlow<()> {
        let reason = match packet.descend(layer) {
            Ok(Found::Tcp) => match &packet.segment() {
                Ok(segment) => {
                    self.summary.tcp += count;
                    return sink.take(segment);
                }
                Err(reason) => *reason,
            },
            Ok(Found::Fragment(fragment)) => return self.join(packet, fragment, count, sink),
            Err(reason) => reason,
        };
        self.summary.skip(reason, count);
        ControlFlow::Continue(())
    }

    /// Recurses once for each datagram completed, which the limit on layers bounds.
    #[inline(never)]
    fn join(
        &mut self,
        packet: &Packet,
        fragment: wire::Fragment,
        count: Count,
        sink: &mut impl Sink,
    ) -> ControlFlow<()> {
        let Some(datagram) = self.fragments.add(packet, fragment, count) else {
            return ControlFlow::Continue(());
        };
        let (mut whole, layer) = datagram.as_packet(packet);
        self.descend(&mut whole, layer, datagram.count, sink)
    }
}

/// Gives the count of each [`Usual`] kind. Nearly every packet goes through this loop. It stands
/// alone and calls nothing, so that its values stay in registers.
#[inline(never)]
fn offer_while<'a, S>(
    bytes: &mut &'a [u8],
    split: impl Fn(&'a [u8]) -> Option<Split<'a>>,
    sink: &mut S,
    offer: impl Fn(Record<'a>, &mut S) -> Option<Usual>,
) -> [Count; 3] {
    let (mut unread, mut counts) = (*bytes, [Count::default(); 3]);
    while let Some((record, rest)) = split(unread)
        && let Some(usual) = offer(record, sink)
    {
        counts[usual as usize] += record.count();
        unread = rest;
    }
    *bytes = unread;
    counts
}
