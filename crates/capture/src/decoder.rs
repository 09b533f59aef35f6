//! From one captured frame to its TCP segment.

use std::ops::ControlFlow;

use crate::fragments::Reassembly;
use crate::wire::plain::Payload;
use crate::wire::{self, Found, Layer, Packet};
use crate::{Count, LinkType, Nanos, Segment, Skip, Summary};

/// The latest time that a segment can have, in the year 2116. Later ones are clamped to it.
pub const MAX_TIME: Nanos = 1 << 62;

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

type Sink<'a> = &'a mut dyn FnMut(&Segment<'_>) -> ControlFlow<()>;

/// Decodes frames, joins IP fragments, and counts what it skips.
#[derive(Debug, Default)]
pub struct Decoder {
    pub(crate) summary: Summary,
    fragments: Reassembly,
}

impl Decoder {
    /// A decoder that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `on_segment` if `record` holds or completes a TCP segment, and returns its answer.
    #[inline(always)]
    pub fn decode(
        &mut self,
        record: Record<'_>,
        mut on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let record = Record {
            time: record.time.clamp(0, MAX_TIME),
            ..record
        };
        if let Some(payload) = Payload::of(record)
            && let Some(segment) = &payload.tcp_in_v4()
        {
            self.summary.tcp += record.count();
            return on_segment(segment);
        }
        self.decode_less_usual(
            record.link,
            record.time,
            record.wire_len,
            record.bytes,
            &mut on_segment,
        )
    }

    /// The counts so far. Fragments that still wait for the rest count as incomplete.
    pub fn summary(&self) -> Summary {
        let mut summary = self.summary.clone();
        summary.skip(Skip::IncompleteFragments, self.fragments.incomplete());
        summary
    }

    /// Takes the record's fields one by one, so that the caller need not store it for every packet.
    #[inline(never)]
    fn decode_less_usual(
        &mut self,
        link: LinkType,
        time: Nanos,
        wire_len: u32,
        bytes: &[u8],
        sink: Sink,
    ) -> ControlFlow<()> {
        let record = Record {
            link,
            time,
            wire_len,
            bytes,
        };
        let count = record.count();
        if let Some(payload) = Payload::of(record).map(Payload::untagged) {
            if let Some(segment) = &payload.tcp_in_v6() {
                self.summary.tcp += count;
                return sink(segment);
            }
            if let Some(segment) = &payload.tcp_in_v4() {
                self.summary.tcp += count;
                return sink(segment);
            }
        }
        let mut packet = Packet::new(record.bytes, count.bytes as usize, record.time);
        self.descend(&mut packet, Layer::Link(record.link), count, sink)
    }

    fn descend(
        &mut self,
        packet: &mut Packet,
        layer: Layer,
        count: Count,
        sink: Sink,
    ) -> ControlFlow<()> {
        let reason = match packet.descend(layer) {
            Ok(Found::Tcp) => match &packet.segment() {
                Ok(segment) => {
                    self.summary.tcp += count;
                    return sink(segment);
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
        sink: Sink,
    ) -> ControlFlow<()> {
        let Some(datagram) = self.fragments.add(packet, fragment, count) else {
            return ControlFlow::Continue(());
        };
        let (mut whole, layer) = datagram.as_packet(packet);
        self.descend(&mut whole, layer, datagram.count, sink)
    }
}
