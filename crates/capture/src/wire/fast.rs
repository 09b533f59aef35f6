//! Straight-line decoding of the common packet: TCP or UDP right after a bare IP header, with at
//! most one VLAN tag, either on the link itself or in one VXLAN or Geneve overlay.
//!
//! Each function gives what [`Packet::descend`] would, or `None` to leave the packet to it.

use super::ether_type::{BRIDGED, IPV4, IPV6, VLAN};
use super::protocol::{TCP, UDP};
use super::udp_tunnel::UdpTunnel;
use super::{IpFields, IpPayload, Layer, Packet, be16, ip, mix_domain, udp};
use crate::quic::QuicEndpoints;
use crate::{Ecn, LinkType, Nanos, Record, Segment, Sink};

/// Ethernet, IPv4, and TCP with no option but timestamps, as in nearly all of a bulk transfer.
const BULK_TCP_HEADERS: usize = 14 + 20 + 32;
/// Ethernet, IPv4, UDP, and VXLAN or Geneve without options.
const OVERLAY_HEADERS: usize = 14 + 20 + 8 + 8;

/// What a packet that the fast path took is counted as.
#[derive(Clone, Copy)]
pub(crate) enum Taken {
    Tcp,
    Quic,
    OtherUdp { service_port: u16 },
}

/// Offers `sink` the segment in `record`, if it has just the [`BULK_TCP_HEADERS`].
#[inline(always)]
pub(crate) fn offer_bulk_tcp(record: Record<'_>, sink: &mut impl Sink) -> Option<Taken> {
    LinkPayload::of_ethernet::<BULK_TCP_HEADERS>(record)?.offer_bulk_tcp(sink)
}

/// [`offer_bulk_tcp`] for a frame behind the [`OVERLAY_HEADERS`].
#[inline(always)]
pub(crate) fn offer_bulk_tcp_in_overlay(record: Record<'_>, sink: &mut impl Sink) -> Option<Taken> {
    let outer = LinkPayload::of_ethernet::<{ OVERLAY_HEADERS + BULK_TCP_HEADERS }>(record)?;
    overlay_frame(outer.in_v4(UDP)?)?.offer_bulk_tcp(sink)
}

/// Offers `sink` the segment or QUIC datagram in `record`. Also `None` if `sink` declines.
#[inline(always)]
pub(crate) fn offer_any(
    record: Record<'_>,
    quic: &mut QuicEndpoints,
    sink: &mut impl Sink,
) -> Option<Taken> {
    let payload = LinkPayload::of(record)?.untagged();
    match payload.offer_tcp(sink) {
        Some(is_taken) => is_taken.then_some(Taken::Tcp),
        None => payload.offer_udp(record.count().bytes, quic, sink),
    }
}

/// The segment in `record`, with any options, if it is in no overlay.
#[inline(always)]
pub(crate) fn segment(record: Record<'_>) -> Option<Segment<'_>> {
    let payload = LinkPayload::of(record)?.untagged();
    match payload.in_v4(TCP) {
        Some(tcp) => tcp.segment(),
        None => payload.in_v6(TCP)?.segment(),
    }
}

/// What follows the inner Ethernet header of VXLAN or Geneve.
#[inline(always)]
fn overlay_frame<'a>(udp: IpPayload<'a, impl Fn() -> IpFields>) -> Option<LinkPayload<'a>> {
    let (header, payload) = udp.bytes.split_first_chunk()?;
    let mut packet = Packet {
        ip: (udp.ip)(),
        domain: udp.domain,
        ..Packet::new(udp.bytes, udp.len, udp.time)
    };
    // Only the general decoder copies a congestion mark to the inner header.
    if packet.ip.ecn == Ecn::Congested {
        return None;
    }
    // With a constant tunnel, `enter` is inlined without the others and `packet` stays in registers.
    let inner = match UdpTunnel::recognise(header, payload)? {
        UdpTunnel::Vxlan => UdpTunnel::Vxlan.enter(&mut packet),
        UdpTunnel::Geneve => UdpTunnel::Geneve.enter(&mut packet),
        _ => return None,
    };
    let Ok(Layer::ETHERNET | Layer::EtherType(BRIDGED)) = inner else {
        return None;
    };
    LinkPayload::after(LinkType::ETHERNET, packet.bytes, packet.domain, packet.time)
}

/// What follows a link header of fixed length.
#[derive(Clone, Copy)]
struct LinkPayload<'a> {
    ether_type: u16,
    bytes: &'a [u8],
    domain: u64,
    time: Nanos,
}

impl<'a> LinkPayload<'a> {
    #[inline(always)]
    fn of(record: Record<'a>) -> Option<Self> {
        Self::after(record.link, record.bytes, 0, record.time)
    }

    /// Of an Ethernet frame's first `LEN` bytes. With a constant length, no later check is needed.
    #[inline(always)]
    fn of_ethernet<const LEN: usize>(record: Record<'a>) -> Option<Self> {
        let link @ LinkType::ETHERNET = record.link else {
            return None;
        };
        Self::after(link, record.bytes.first_chunk::<LEN>()?, 0, record.time)
    }

    #[inline(always)]
    fn after(link: LinkType, frame: &'a [u8], domain: u64, time: Nanos) -> Option<Self> {
        let (ether_type, bytes) = match link {
            LinkType::ETHERNET => split_header::<14>(frame, 12)?,
            LinkType::LINUX_SLL2 => split_header::<20>(frame, 0)?,
            LinkType::LINUX_SLL => split_header::<16>(frame, 14)?,
            LinkType::RAW => (if frame.first()? >> 4 == 6 { IPV6 } else { IPV4 }, frame),
            _ => return None,
        };
        Some(Self {
            ether_type,
            bytes,
            domain,
            time,
        })
    }

    #[inline(always)]
    fn offer_bulk_tcp(self, sink: &mut impl Sink) -> Option<Taken> {
        let segment = &self.in_v4(TCP)?.timestamps_only()?;
        sink.try_take(segment).then_some(Taken::Tcp)
    }

    /// Whether `sink` took the segment; `None` if this is not TCP.
    #[inline(always)]
    fn offer_tcp(self, sink: &mut impl Sink) -> Option<bool> {
        match self.in_v4(TCP) {
            Some(tcp) => Some(tcp.offer(sink)),
            None => Some(self.in_v6(TCP)?.offer(sink)),
        }
    }

    /// Offers `sink` the datagram, or the packet in it if it belongs to an overlay.
    #[inline(never)]
    fn offer_udp(
        mut self,
        frame_len: u64,
        quic: &mut QuicEndpoints,
        sink: &mut impl Sink,
    ) -> Option<Taken> {
        let inner = match self.in_v4(UDP) {
            Some(udp) => overlay_frame(udp),
            None => overlay_frame(self.in_v6(UDP)?),
        };
        if let Some(inner) = inner {
            self = inner.untagged();
            if let Some(is_taken) = self.offer_tcp(sink) {
                return is_taken.then_some(Taken::Tcp);
            }
        }
        let datagram = match self.in_v4(UDP) {
            Some(udp) => udp.datagram(frame_len)?,
            None => self.in_v6(UDP)?.datagram(frame_len)?,
        };
        if quic.admit(&datagram) {
            return sink.try_take_datagram(&datagram).then_some(Taken::Quic);
        }
        let service_port = udp::service_port(datagram.src.port, datagram.dst.port);
        Some(Taken::OtherUdp { service_port })
    }

    /// Without its VLAN tag, if it has one.
    #[inline(always)]
    fn untagged(self) -> Self {
        match self.bytes.split_first_chunk::<4>() {
            Some((tag, bytes)) if self.ether_type == VLAN && be16(tag, 0) & 0xfff != 0 => {
                let domain = mix_domain(self.domain, u64::from(be16(tag, 0) & 0xfff));
                Self {
                    ether_type: be16(tag, 2),
                    bytes,
                    domain,
                    ..self
                }
            }
            _ => self,
        }
    }

    #[inline(always)]
    fn in_v4(self, protocol: u8) -> Option<IpPayload<'a, impl Fn() -> IpFields>> {
        let (header, bytes) = self.bytes.split_first_chunk::<20>()?;
        let is_whole = be16(header, 6) & ip::V4_FRAGMENT_BITS == 0;
        if self.ether_type != IPV4 || header[0] != 0x45 || header[9] != protocol || !is_whole {
            return None;
        }
        Some(IpPayload {
            bytes,
            len: usize::from(be16(header, 2)).checked_sub(20)?,
            ip: || ip::v4_fields(header),
            domain: self.domain,
            time: self.time,
        })
    }

    #[inline(always)]
    fn in_v6(self, protocol: u8) -> Option<IpPayload<'a, impl Fn() -> IpFields>> {
        let (header, bytes) = self.bytes.split_first_chunk::<40>()?;
        let len = usize::from(be16(header, 4));
        if self.ether_type != IPV6 || header[0] >> 4 != 6 || header[6] != protocol || len == 0 {
            return None;
        }
        Some(IpPayload {
            bytes,
            len,
            ip: || ip::v6_fields(header),
            domain: self.domain,
            time: self.time,
        })
    }
}

/// The EtherType at `type_at` in a link header of `LEN` bytes, and what follows the header.
#[inline(always)]
fn split_header<const LEN: usize>(frame: &[u8], type_at: usize) -> Option<(u16, &[u8])> {
    let (header, rest) = frame.split_first_chunk::<LEN>()?;
    Some((be16(header, type_at), rest))
}
