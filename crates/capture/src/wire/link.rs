//! Link layers, and the tags and labels between them and IP.

use super::ether_type::{BRIDGED, IPV4, IPV6, MPLS, PPPOE, QINQ, VLAN};
use super::{Layer, Next, Packet, be16, be32, wifi};
use crate::{LinkType, Skip};

#[inline]
pub(super) fn link(packet: &mut Packet, link: LinkType) -> Next {
    match link {
        LinkType::ETHERNET => Ok(Layer::EtherType(be16(packet.take::<14>()?, 12))),
        LinkType::LINUX_SLL => Ok(Layer::EtherType(be16(packet.take::<16>()?, 14))),
        LinkType::LINUX_SLL2 => Ok(Layer::EtherType(be16(packet.take::<20>()?, 0))),
        LinkType::C_HDLC => Ok(Layer::EtherType(be16(packet.take::<4>()?, 2))),
        LinkType::RAW
        | LinkType::RAW_DLT
        | LinkType::RAW_OPENBSD
        | LinkType::IPV4
        | LinkType::IPV6 => Ok(Layer::Ip),
        LinkType::NULL | LinkType::LOOP => loopback(packet),
        LinkType::PPP | LinkType::PPP_HDLC => ppp(packet),
        LinkType::PPP_ETHER => Ok(Layer::EtherType(PPPOE)),
        LinkType::IEEE802_11 => wifi::frame(packet, false),
        LinkType::RADIOTAP => wifi::radiotap(packet),
        LinkType::NFLOG => nflog(packet),
        other => Err(Skip::UnknownLink(other)),
    }
}

#[inline]
pub(super) fn ether_type(packet: &mut Packet, ether_type: u16) -> Next {
    const QINQ_LEGACY: u16 = 0x9100;
    const MPLS_MULTICAST: u16 = 0x8848;
    const PPP: u16 = 0x880b;
    match ether_type {
        IPV4 | IPV6 => Ok(Layer::Ip),
        VLAN | QINQ | QINQ_LEGACY => {
            let tag = packet.take::<4>()?;
            // VLAN 0 only carries a priority, often in one direction alone.
            let id = be16(tag, 0) & 0xfff;
            if id != 0 && !packet.is_mirrored {
                packet.enter_network(u64::from(id));
            }
            Ok(Layer::EtherType(be16(tag, 2)))
        }
        MPLS | MPLS_MULTICAST => mpls(packet),
        PPPOE => {
            if let len @ 1.. = be16(packet.take::<6>()?, 4) {
                packet.declare_len(usize::from(len));
            }
            ppp(packet)
        }
        PPP => ppp(packet),
        BRIDGED => Ok(Layer::ETHERNET),
        // In 802.3 the field is a length.
        ..=1500 => snap(packet),
        _ => Err(Skip::NotIp),
    }
}

/// An LLC header with a SNAP extension that holds an EtherType (RFC 1042).
pub(super) fn snap(packet: &mut Packet) -> Next {
    match packet.take::<8>()? {
        header @ [0xaa, 0xaa, 3, 0, 0, 0 | 0xf8, ..] => Ok(Layer::EtherType(be16(header, 6))),
        _ => Err(Skip::NotIp),
    }
}

/// The address family may be in either byte order, and each BSD has its own number for IPv6.
fn loopback(packet: &mut Packet) -> Next {
    match *packet.take::<4>()? {
        [2 | 10 | 23 | 24 | 28 | 30, 0, 0, 0] | [0, 0, 0, 2 | 10 | 23 | 24 | 28 | 30] => {
            Ok(Layer::Ip)
        }
        _ => Err(Skip::NotIp),
    }
}

/// RFC 1661. The address and control bytes are optional, as is a leading zero of the protocol.
fn ppp(packet: &mut Packet) -> Next {
    if packet.peek()? == &[0xff, 0x03] {
        packet.advance(2)?;
    }
    if packet.peek()? == &[0] {
        packet.advance(1)?;
        return ppp_protocol(packet);
    }
    match packet.peek()? {
        [0x02, 0x81] => packet.advance(2).map(|()| Layer::EtherType(MPLS)),
        _ => ppp_protocol(packet),
    }
}

fn ppp_protocol(packet: &mut Packet) -> Next {
    match packet.take()? {
        [0x21 | 0x57] => Ok(Layer::Ip),
        _ => Err(Skip::NotIp),
    }
}

/// One label (RFC 3032). Nothing names the payload, so its first four bits decide (RFC 4928).
fn mpls(packet: &mut Packet) -> Next {
    let bottom_of_stack = be32(packet.take::<4>()?, 0) & 0x100 != 0;
    if !bottom_of_stack {
        return Ok(Layer::EtherType(MPLS));
    }
    match packet.peek::<2>()? {
        [0x40..=0x4f | 0x60..=0x6f, _] => Ok(Layer::Ip),
        // A pseudowire's control word (RFC 4448).
        [0, 0] => packet.advance(4).map(|()| Layer::ETHERNET),
        _ => Ok(Layer::ETHERNET),
    }
}

/// A list of attributes in the capturing host's byte order, one of which is the packet.
fn nflog(packet: &mut Packet) -> Next {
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
