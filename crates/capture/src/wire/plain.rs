//! A direct path for the usual packet: TCP right after a bare IP header, with no tag or tunnel.

use super::{be16, ether_type, ip, protocol, tcp};
use crate::{LinkType, Nanos, Segment};

/// `None` leaves the packet to the general path.
#[inline(always)]
pub(crate) fn segment(link: LinkType, frame: &[u8], time: Nanos) -> Option<Segment<'_>> {
    let (ether_type, packet) = if link == LinkType::ETHERNET {
        after_link::<14>(frame, 12)?
    } else if link == LinkType::LINUX_SLL2 {
        after_link::<20>(frame, 0)?
    } else if link == LinkType::LINUX_SLL {
        after_link::<16>(frame, 14)?
    } else if link == LinkType::RAW {
        (ether_type::IPV4, frame)
    } else {
        return None;
    };
    if ether_type != ether_type::IPV4 && ether_type != ether_type::IPV6 {
        return None;
    }
    let (fields, len, bytes) = match packet.split_first_chunk::<20>()? {
        (header @ [0x45, ..], bytes) => {
            let whole = be16(header, 6) & ip::V4_FRAGMENT_BITS == 0;
            if header[9] != protocol::TCP || !whole {
                return None;
            }
            (
                ip::v4_fields(header),
                be16(header, 2).checked_sub(20)?,
                bytes,
            )
        }
        _ => {
            let (header, bytes) = packet.split_first_chunk::<40>()?;
            let len = be16(header, 4);
            if header[0] >> 4 != 6 || header[6] != protocol::TCP || len == 0 {
                return None;
            }
            (ip::v6_fields(header), len, bytes)
        }
    };
    tcp::segment(bytes, usize::from(len), fields, 0, time).ok()
}

#[inline(always)]
fn after_link<const LEN: usize>(frame: &[u8], type_at: usize) -> Option<(u16, &[u8])> {
    let (header, packet) = frame.split_first_chunk::<LEN>()?;
    Some((be16(header, type_at), packet))
}
