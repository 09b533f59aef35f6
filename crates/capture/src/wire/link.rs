//! Link layers.

use super::ether_type::{IPV4, IPV6, MPLS, PPPOE, VLAN};
use super::protocol::TCP;
use super::{Layer, Next, Packet, be16, metadata, wifi};
use crate::{LinkType, Skip};

#[inline]
pub(super) fn link(packet: &mut Packet, link: LinkType) -> Next {
    match link {
        LinkType::ETHERNET => ethernet(packet),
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
        LinkType::PRISM | LinkType::AVS => wifi::prism_or_avs(packet),
        LinkType::NFLOG => metadata::nflog(packet),
        LinkType::PFLOG => metadata::pflog(packet),
        LinkType::PKTAP | LinkType::PKTAP_APPLE => metadata::pktap(packet, link),
        LinkType::PPI => metadata::ppi(packet),
        LinkType::ERF => metadata::erf(packet),
        LinkType::JUNIPER_ETHERNET => metadata::juniper(packet),
        other => Err(Skip::UnknownLink(other)),
    }
}

#[inline]
fn ethernet(packet: &mut Packet) -> Next {
    let ether_type = be16(packet.peek::<14>()?, 12);
    if !matches!(ether_type, IPV4 | IPV6 | VLAN)
        && let Some(layer) = mislabelled(packet)
    {
        return Ok(layer);
    }
    packet.advance(14).map(|()| Layer::EtherType(ether_type))
}

/// Windows' pktmon calls every interface Ethernet, also Wi-Fi and those that carry bare IP.
fn mislabelled(packet: &Packet) -> Option<Layer> {
    let header = packet.peek::<8>().ok()?;
    let is_ip = match header[0] {
        0x45 => usize::from(be16(header, 2)) == packet.len,
        0x60..=0x6f => usize::from(be16(header, 4)) + 40 == packet.len && header[6] == TCP,
        _ => false,
    };
    if is_ip {
        return Some(Layer::Ip);
    }
    let is_wifi = wifi::frame(&mut { *packet }, false).is_ok();
    is_wifi.then_some(Layer::Link(LinkType::IEEE802_11))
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
pub(super) fn ppp(packet: &mut Packet) -> Next {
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
