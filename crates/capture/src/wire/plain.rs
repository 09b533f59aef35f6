//! Direct paths for the usual packet: TCP right after a bare IP header, in no tunnel.
//!
//! Each gives what the general path would, or `None` to leave the packet to it.

use super::ether_type::{IPV4, IPV6, VLAN};
use super::{be16, ip, mix_domain, protocol, tcp};
use crate::{LinkType, Nanos, Record, Segment};

/// What follows a link header of fixed length.
#[derive(Clone, Copy)]
pub(crate) struct Payload<'a> {
    ether_type: u16,
    bytes: &'a [u8],
    domain: u64,
    time: Nanos,
}

impl<'a> Payload<'a> {
    #[inline(always)]
    pub fn of(record: Record<'a>) -> Option<Self> {
        let Record {
            link, bytes, time, ..
        } = record;
        let (ether_type, bytes) = if link == LinkType::ETHERNET {
            after::<14>(bytes, 12)?
        } else if link == LinkType::LINUX_SLL2 {
            after::<20>(bytes, 0)?
        } else if link == LinkType::LINUX_SLL {
            after::<16>(bytes, 14)?
        } else if link == LinkType::RAW {
            (if bytes.first()? >> 4 == 6 { IPV6 } else { IPV4 }, bytes)
        } else {
            return None;
        };
        Some(Self {
            ether_type,
            bytes,
            domain: 0,
            time,
        })
    }

    /// Without its VLAN tag, if it has one.
    #[inline(always)]
    pub fn untagged(self) -> Self {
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
    pub fn tcp_in_v4(self) -> Option<Segment<'a>> {
        let (header, bytes) = self.bytes.split_first_chunk::<20>()?;
        let is_whole = be16(header, 6) & ip::V4_FRAGMENT_BITS == 0;
        if self.ether_type != IPV4 || header[0] != 0x45 || header[9] != protocol::TCP || !is_whole {
            return None;
        }
        let len = usize::from(be16(header, 2)).checked_sub(20)?;
        tcp::segment(bytes, len, ip::v4_fields(header), self.domain, self.time)
    }

    #[inline(always)]
    pub fn tcp_in_v6(self) -> Option<Segment<'a>> {
        let (header, bytes) = self.bytes.split_first_chunk::<40>()?;
        let len = usize::from(be16(header, 4));
        if self.ether_type != IPV6 || header[0] >> 4 != 6 || header[6] != protocol::TCP || len == 0
        {
            return None;
        }
        tcp::segment(bytes, len, ip::v6_fields(header), self.domain, self.time)
    }
}

#[inline(always)]
fn after<const LEN: usize>(frame: &[u8], type_at: usize) -> Option<(u16, &[u8])> {
    let (header, rest) = frame.split_first_chunk::<LEN>()?;
    Some((be16(header, type_at), rest))
}
