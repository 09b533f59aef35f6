//! Headers that a capturing host or card puts before the packet, and that were never on the wire.
//!
//! The layouts are those of tcpdump.org's registry of link types.

use super::{Layer, Next, Packet, field};
use crate::{LinkType, Skip};

/// Apple's header starts with its own length, the kind of record and the packet's link type.
pub(super) fn pktap(packet: &mut Packet, link: LinkType) -> Next {
    const SHORTEST_HEADER: u32 = 108;
    const HOLDS_PACKET: u32 = 1;
    let header = packet.peek::<12>()?;
    let [len, kind, inner] = [0, 4, 8].map(|at| u32::from_le_bytes(field(header, at)));
    match (len, kind) {
        (SHORTEST_HEADER.., HOLDS_PACKET) => link_after(packet, len as usize, inner),
        _ if link == LinkType::PKTAP_APPLE => Err(Skip::UnknownLink(link)),
        (SHORTEST_HEADER.., _) => Err(Skip::NotIp),
        _ => Err(Skip::Malformed),
    }
}

/// A version, flags, the header's length and the packet's link type.
pub(super) fn ppi(packet: &mut Packet) -> Next {
    let header = packet.peek::<8>()?;
    match (header[0], u16::from_le_bytes(field(header, 2))) {
        (0, len @ 8..) => link_after(packet, len.into(), u32::from_le_bytes(field(header, 4))),
        _ => Err(Skip::Malformed),
    }
}

fn link_after(packet: &mut Packet, header_len: usize, link: u32) -> Next {
    packet.advance(header_len)?;
    let link = u16::try_from(link).map_err(|_| Skip::Malformed)?;
    Ok(Layer::Link(LinkType(link)))
}

/// Each BSD has a header of its own, which starts with its length before padding.
pub(super) fn pflog(packet: &mut Packet) -> Next {
    let &[len] = packet.peek()?;
    packet.advance(usize::from(len).next_multiple_of(4))?;
    Ok(Layer::Ip)
}

/// The top bit of the record's type, and of each extension header, announces another extension.
pub(super) fn erf(packet: &mut Packet) -> Next {
    let kind = packet.take::<16>()?[8];
    let mut more = kind & 0x80 != 0;
    while more {
        more = packet.take::<8>()?[0] & 0x80 != 0;
    }
    match kind & 0x7f {
        // Ethernet and its variants with a colour, each after two bytes of padding.
        2 | 11 | 16 | 20 => packet.advance(2).map(|()| Layer::ETHERNET),
        // Packet over SONET and its variants, which do not say how they are framed.
        1 | 10 | 15 | 17 => Ok(Layer::Link(match packet.peek()? {
            [0x0f | 0x8f] => LinkType::C_HDLC,
            _ => LinkType::PPP_HDLC,
        })),
        22 | 23 => Ok(Layer::Ip),
        _ => Err(Skip::NotIp),
    }
}

/// A magic number, flags and optional extensions. Junos often leaves out the Ethernet header.
pub(super) fn juniper(packet: &mut Packet) -> Next {
    const HAS_EXTENSIONS: u8 = 0x80;
    const NO_LINK_HEADER: u8 = 0x02;
    let &[b'M', b'G', b'C', flags] = packet.take()? else {
        return Err(Skip::Malformed);
    };
    if flags & HAS_EXTENSIONS != 0 {
        let len = u16::from_be_bytes(*packet.take()?);
        packet.advance(len.into())?;
    }
    Ok(match flags & NO_LINK_HEADER {
        0 => Layer::ETHERNET,
        _ => packet.advance(4).map(|()| Layer::Ip)?,
    })
}

/// A list of attributes in the capturing host's byte order, one of which is the packet.
pub(super) fn nflog(packet: &mut Packet) -> Next {
    const PAYLOAD: u8 = 9;
    if !matches!(packet.take::<4>()?, [2 | 7 | 10, ..]) {
        return Err(Skip::NotIp);
    }
    loop {
        // Types are below 256, so the zero byte, less netlink's two flag bits, shows the order.
        let (len, kind) = match *packet.take::<4>()? {
            [low, high, kind, flags] if flags & 0x3f == 0 => {
                (u16::from_le_bytes([low, high]), kind)
            }
            [high, low, _, kind] => (u16::from_be_bytes([high, low]), kind),
        };
        if kind == PAYLOAD {
            return Ok(Layer::Ip);
        }
        let data_len = usize::from(len).checked_sub(4).ok_or(Skip::Malformed)?;
        packet.advance(data_len.next_multiple_of(4))?;
    }
}
