//! What an EtherType announces: IP, or a tag or label that comes before it.

use super::ether_type::{BRIDGED, IPV4, IPV6, MPLS, NSH, PPPOE, QINQ, VLAN};
use super::{Layer, Next, Packet, be16, be32, link};
use crate::Skip;

const QINQ_LEGACY: u16 = 0x9100;
const MPLS_MULTICAST: u16 = 0x8848;
const PPP: u16 = 0x880b;
const MACSEC: u16 = 0x88e5;
/// Provider backbone bridging (IEEE 802.1ah).
const BACKBONE: u16 = 0x88e7;
const CISCO_FABRIC_PATH: u16 = 0x8903;
/// Holds TrustSec's security group tag.
const CISCO_METADATA: u16 = 0x8909;
/// Between a Cisco fabric extender and its switch.
const VN_TAG: u16 = 0x8926;
/// The standard successor of VN-Tag (IEEE 802.1BR).
const E_TAG: u16 = 0x893f;
const ARISTA: u16 = 0xd28b;

#[inline]
pub(super) fn ether_type(packet: &mut Packet, ether_type: u16) -> Next {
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
            link::ppp(packet)
        }
        PPP => link::ppp(packet),
        BRIDGED => Ok(Layer::ETHERNET),
        VN_TAG => ether_type_after(packet, 4),
        CISCO_METADATA | E_TAG => ether_type_after(packet, 6),
        CISCO_FABRIC_PATH => packet.advance(2).map(|()| Layer::ETHERNET),
        BACKBONE => {
            let service = be32(packet.take::<4>()?, 0) & 0xff_ffff;
            packet.enter_network(u64::from(service));
            Ok(Layer::ETHERNET)
        }
        ARISTA => arista_timestamp(packet),
        MACSEC => macsec(packet),
        NSH => service_header(packet),
        // In 802.3 the field is a length.
        ..=1500 => link::snap(packet),
        other => Err(packet.skip_as(Skip::NotIp, other)),
    }
}

/// Steps over a tag of `len` bytes to the EtherType that follows it.
fn ether_type_after(packet: &mut Packet, len: usize) -> Next {
    packet.advance(len)?;
    Ok(Layer::EtherType(be16(packet.take::<2>()?, 0)))
}

/// The subtype 1 is a timestamp, and the last byte says whether it has 64 or 48 bits.
fn arista_timestamp(packet: &mut Packet) -> Next {
    match packet.take::<4>()? {
        [0, 1, _, 0x10..=0x1f] => ether_type_after(packet, 8),
        [0, 1, _, 0x20..=0x2f] => ether_type_after(packet, 6),
        _ => Err(packet.skip_as(Skip::NotIp, ARISTA)),
    }
}

/// IEEE 802.1AE, which may sign a frame without encrypting it.
fn macsec(packet: &mut Packet) -> Next {
    const HAS_CHANNEL_ID: u8 = 0x20;
    const ENCRYPTED: u8 = 0x08;
    match packet.take::<6>()?[0] {
        flags if flags & ENCRYPTED != 0 => Err(Skip::Encrypted),
        flags if flags & HAS_CHANNEL_ID != 0 => ether_type_after(packet, 8),
        _ => ether_type_after(packet, 0),
    }
}

/// The network service header (RFC 8300, section 2.2).
fn service_header(packet: &mut Packet) -> Next {
    let &[_, words, _, next] = packet.peek()?;
    packet.advance(usize::from(words & 0x3f) * 4)?;
    match next {
        1 | 2 => Ok(Layer::Ip),
        3 => Ok(Layer::ETHERNET),
        _ => Err(packet.skip_as(Skip::NotIp, NSH)),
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
