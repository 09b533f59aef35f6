//! From one captured frame to its TCP segment or QUIC datagram.

use std::mem;
use std::ops::ControlFlow;

use crate::fragments::{HEAD_BYTES, Reassembly};
use crate::quic::QuicEndpoints;
use crate::wire::{self, Found, Layer, Packet, fast, udp, wifi};
use crate::{Count, LinkType, Nanos, Payload, Segment, Sink, Skip, Summary};

/// The latest time that a segment can have, in the year 2116. Later ones are clamped to it.
pub const MAX_TIME: Nanos = (1 << 62) - 1;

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
    pub(crate) fn count(&self) -> Count {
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
    pub(crate) quic: QuicEndpoints,
    fragments: Reassembly,
}

impl Decoder {
    /// A decoder that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `on_segment` for each TCP segment that `record` holds or completes, and returns its
    /// answer. Only a Wi-Fi aggregate holds several.
    #[inline]
    pub fn decode(
        &mut self,
        record: Record<'_>,
        mut on_segment: impl FnMut(&Segment<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.decode_into(record, &mut on_segment)
    }

    /// [`Self::decode`] for a [`Sink`], which can also take QUIC.
    #[inline]
    pub fn decode_into(&mut self, record: Record<'_>, sink: &mut impl Sink) -> ControlFlow<()> {
        let record = Record {
            time: record.time.clamp(0, MAX_TIME),
            ..record
        };
        self.decode_in_range(record, sink)
    }

    /// [`Self::decode_into`] for a record whose time lies within `0..=MAX_TIME`.
    #[inline]
    pub(crate) fn decode_in_range(
        &mut self,
        record: Record<'_>,
        sink: &mut impl Sink,
    ) -> ControlFlow<()> {
        let count = record.count();
        if !sink.observes()
            && let Some(segment) = &fast::segment(record)
        {
            self.summary.tcp += count;
            return sink.take(segment);
        }
        let mut packet = Packet::new(record.bytes, count.bytes as usize, record.time);
        self.descend(&mut packet, Layer::Link(record.link), count, sink)
    }

    /// The counts so far. Fragments that still wait for the rest count as incomplete.
    pub fn summary(&self) -> Summary {
        let mut summary = self.summary.clone();
        summary.skip(Skip::IncompleteFragments, self.fragments.incomplete());
        summary
    }

    /// The general decoder: peels the layers from `layer` down, and counts the outcome.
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
                    if sink.observes() {
                        sink.observe(Payload::Tcp(segment, packet.payload_of(segment)));
                    }
                    return sink.take(segment);
                }
                Err(reason) => *reason,
            },
            Ok(Found::Udp) => match &packet.datagram(count.bytes) {
                Ok(datagram) => {
                    if sink.observes() {
                        sink.observe(Payload::Udp(datagram));
                    }
                    if self.quic.admit(datagram) {
                        self.summary.quic += count;
                        return sink.take_datagram(datagram);
                    }
                    packet.skip_as(
                        Skip::Udp,
                        udp::service_port(datagram.src.port, datagram.dst.port),
                    )
                }
                Err(reason) => *reason,
            },
            Ok(Found::Fragment(fragment)) => {
                return self.add_fragment(packet, fragment, count, sink);
            }
            Ok(Found::WifiAggregate) => return self.decode_aggregate(packet, count, sink),
            Err(reason) => reason,
        };
        self.summary.skip(reason, count);
        if let Some(number) = packet.skipped_number {
            self.summary.name_skipped(reason, number, count.packets);
        }
        ControlFlow::Continue(())
    }

    /// Decodes each packet of a Wi-Fi aggregate. The record is counted as its first packet is.
    #[inline(never)]
    fn decode_aggregate(
        &mut self,
        aggregate: &mut Packet,
        mut count: Count,
        sink: &mut impl Sink,
    ) -> ControlFlow<()> {
        while let Some((subframe, layer)) = wifi::next_subframe(aggregate) {
            // Live capture saves a record up to the end of a TCP header that lies within it. Here
            // that would take in the payload of earlier packets, so the headers are copied out.
            let mut head = [0; HEAD_BYTES];
            let len = subframe.bytes.len().min(HEAD_BYTES);
            head[..len].copy_from_slice(&subframe.bytes[..len]);
            let mut packet = subframe.with_payload(&head[..len], subframe.len);
            self.descend(&mut packet, layer, mem::take(&mut count), sink)?;
        }
        ControlFlow::Continue(())
    }

    /// Decodes the datagram that `fragment` completes, if any.
    ///
    /// It recurses once for each datagram completed, which the limit on layers bounds.
    #[inline(never)]
    fn add_fragment(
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
