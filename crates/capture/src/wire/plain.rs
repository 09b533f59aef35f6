//! Direct paths for the usual packet: TCP or UDP right after a bare IP header, in no tunnel.
//!
//! Each gives what the general path would, or leaves the packet to it.

use super::ether_type::{IPV4, IPV6, VLAN};
use super::protocol::{TCP, UDP};
use super::{Carried, IpFields, be16, ip, mix_domain, udp};
use crate::quic::QuicEnds;
use crate::{LinkType, Nanos, Record, Segment, Sink};

/// What nearly every packet is.
#[derive(Clone, Copy)]
pub(crate) enum Usual {
    Tcp,
    Quic,
    /// With the port of its service.
    Udp(u16),
}

/// What follows a link header of fixed length.
#[derive(Clone, Copy)]
pub(crate) struct LinkPayload<'a> {
    ether_type: u16,
    bytes: &'a [u8],
    domain: u64,
    time: Nanos,
}

impl<'a> LinkPayload<'a> {
    #[inline(always)]
    pub fn of(record: Record<'a>) -> Option<Self> {
        let Record {
            link, bytes, time, ..
        } = record;
        let (ether_type, bytes) = match link {
            LinkType::ETHERNET => after::<14>(bytes, 12)?,
            LinkType::LINUX_SLL2 => after::<20>(bytes, 0)?,
            LinkType::LINUX_SLL => after::<16>(bytes, 14)?,
            LinkType::RAW => (if bytes.first()? >> 4 == 6 { IPV6 } else { IPV4 }, bytes),
            _ => return None,
        };
        Some(Self {
            ether_type,
            bytes,
            domain: 0,
            time,
        })
    }

    /// Offers `sink` the segment or QUIC datagram in `record`. `None` if it declines, or for an unusual packet.
    #[inline(always)]
    pub fn offer_any(
        record: Record<'a>,
        quic: &mut QuicEnds,
        sink: &mut impl Sink,
    ) -> Option<Usual> {
        let payload = Self::of(record)?.untagged();
        if let Some(tcp) = payload.in_v4(TCP) {
            return tcp.offer(sink).then_some(Usual::Tcp);
        } else if let Some(tcp) = payload.in_v6(TCP) {
            return tcp.offer(sink).then_some(Usual::Tcp);
        }
        payload.offer_udp(record.count().bytes, quic, sink)
    }

    #[inline(never)]
    fn offer_udp(self, frame_len: u64, quic: &mut QuicEnds, sink: &mut impl Sink) -> Option<Usual> {
        let datagram = match self.in_v4(UDP) {
            Some(udp) => udp.datagram(frame_len)?,
            None => self.in_v6(UDP)?.datagram(frame_len)?,
        };
        if quic.admit(&datagram) {
            return sink.try_take_datagram(&datagram).then_some(Usual::Quic);
        }
        let port = udp::service_port(datagram.src.port, datagram.dst.port);
        Some(Usual::Udp(port))
    }

    /// The same for the most usual form alone: Ethernet, IPv4, and no option but timestamps.
    #[inline(always)]
    pub fn offer_most_usual(record: Record<'a>, sink: &mut impl Sink) -> Option<Usual> {
        const HEADERS: usize = 14 + 20 + 32;
        if let (link @ LinkType::ETHERNET, Some(bytes)) =
            (record.link, record.bytes.first_chunk::<HEADERS>())
            && let Some(payload) = Self::of(Record {
                link,
                bytes,
                ..record
            })
            && let Some(tcp) = payload.in_v4(TCP)
            && let Some(segment) = &tcp.stamped()
        {
            return sink.try_take(segment).then_some(Usual::Tcp);
        }
        None
    }

    /// Its segment, with any options.
    #[inline(always)]
    pub fn segment(self) -> Option<Segment<'a>> {
        let untagged = self.untagged();
        match untagged.in_v4(TCP) {
            Some(tcp) => tcp.segment(),
            None => untagged.in_v6(TCP)?.segment(),
        }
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
    fn in_v4(self, protocol: u8) -> Option<Carried<'a, impl Fn() -> IpFields>> {
        let (header, bytes) = self.bytes.split_first_chunk::<20>()?;
        let is_whole = be16(header, 6) & ip::V4_FRAGMENT_BITS == 0;
        if self.ether_type != IPV4 || header[0] != 0x45 || header[9] != protocol || !is_whole {
            return None;
        }
        Some(Carried {
            bytes,
            len: usize::from(be16(header, 2)).checked_sub(20)?,
            ip: || ip::v4_fields(header),
            domain: self.domain,
            time: self.time,
        })
    }

    #[inline(always)]
    fn in_v6(self, protocol: u8) -> Option<Carried<'a, impl Fn() -> IpFields>> {
        let (header, bytes) = self.bytes.split_first_chunk::<40>()?;
        let len = usize::from(be16(header, 4));
        if self.ether_type != IPV6 || header[0] >> 4 != 6 || header[6] != protocol || len == 0 {
            return None;
        }
        Some(Carried {
            bytes,
            len,
            ip: || ip::v6_fields(header),
            domain: self.domain,
            time: self.time,
        })
    }
}

#[inline(always)]
fn after<const LEN: usize>(frame: &[u8], type_at: usize) -> Option<(u16, &[u8])> {
    let (header, rest) = frame.split_first_chunk::<LEN>()?;
    Some((be16(header, type_at), rest))
}
