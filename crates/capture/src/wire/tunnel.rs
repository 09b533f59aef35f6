//! Tunnels over IP, GRE and UDP.
//!
//! A tunnel adds its two ends and its virtual network to the packet's domain. Identifiers that
//! differ between the directions (GTP's TEID, ERSPAN's session, GRE's key) are left out.

use super::ether_type::{ERSPAN, ERSPAN_3, MPLS};
use super::{Layer, MAX_TUNNEL_DEPTH, Next, Packet, be16, be32, mix_domain};
use crate::{Address, Skip};

/// Goes into a tunnel between the present IP addresses.
pub(super) fn enter(packet: &mut Packet, inner: Layer) -> Next {
    if packet.tunnels == MAX_TUNNEL_DEPTH {
        return Err(Skip::TunnelTooDeep);
    }
    packet.tunnels += 1;
    let digest = |end: Address| {
        let address = u128::from_le_bytes(end.0);
        mix_domain(mix_domain(0, address as u64), (address >> 64) as u64)
    };
    packet.enter_network(digest(packet.ip.src).wrapping_add(digest(packet.ip.dst)));
    Ok(inner)
}

/// RFC 2784 and 2890, and PPTP's version 1 (RFC 2637).
pub(super) fn gre(packet: &mut Packet) -> Next {
    let header = packet.take::<4>()?;
    let (flags, ether_type) = (be16(header, 0), be16(header, 2));
    let [checksum, routing, key, sequence] = [15, 14, 13, 12].map(|bit| flags >> bit & 1 != 0);
    let version = flags & 7;
    if routing || version > 1 {
        return Err(Skip::OtherProtocol);
    }
    let acknowledgment = version == 1 && flags & 0x80 != 0;
    let words = [checksum, key, sequence, acknowledgment].map(usize::from);
    packet.advance(4 * words.iter().sum::<usize>())?;
    packet.is_mirrored |= matches!(ether_type, ERSPAN | ERSPAN_3);
    let inner = match ether_type {
        // Type I has no sequence number and no header of its own; type II has both.
        ERSPAN => packet
            .advance(8 * usize::from(sequence))
            .map(|()| Layer::ETHERNET)?,
        ERSPAN_3 => erspan_3(packet)?,
        other => Layer::EtherType(other),
    };
    enter(packet, inner)
}

/// draft-foschiano-erspan-03, section 4.3.
fn erspan_3(packet: &mut Packet) -> Next {
    let bits = be16(packet.take::<12>()?, 10);
    let has_subheader = bits & 1 != 0;
    packet.advance(8 * usize::from(has_subheader))?;
    let holds_ip = bits >> 10 & 0x1f == 2;
    Ok(if holds_ip { Layer::Ip } else { Layer::ETHERNET })
}

pub(super) fn udp(packet: &mut Packet) -> Next {
    let inner = over_udp(packet.take()?)?(packet)?;
    enter(packet, inner)
}

/// What peels the tunnel that a UDP header's ports show.
#[inline(always)]
pub(super) fn over_udp(header: &[u8; 8]) -> Result<fn(&mut Packet) -> Next, Skip> {
    match (be16(header, 0), be16(header, 2)) {
        // Before the tunnels, whose ports a QUIC client may pick by chance.
        (443, _) | (_, 443) => Err(Skip::Quic),
        // 8472 is Linux's default, which Kubernetes networks use.
        (_, 4789 | 4790 | 8472) => Ok(vxlan),
        (_, 6081) => Ok(geneve),
        (_, 6635) => Ok(|_| Ok(Layer::EtherType(MPLS))),
        (2152, _) | (_, 2152) => Ok(gtp_u),
        _ => Err(Skip::Udp),
    }
}

/// RFC 7348, and its generic protocol extension.
fn vxlan(packet: &mut Packet) -> Next {
    let header = packet.take::<8>()?;
    packet.enter_network(u64::from(be32(header, 4) >> 8));
    match (header[0] & 0x0c, header[3]) {
        (0x08, _) | (0x0c, 3) => Ok(Layer::ETHERNET),
        (0x0c, 1 | 2) => Ok(Layer::Ip),
        _ => Err(Skip::Udp),
    }
}

/// RFC 8926.
fn geneve(packet: &mut Packet) -> Next {
    let header = packet.take::<8>()?;
    if header[0] >> 6 != 0 {
        return Err(Skip::Udp);
    }
    packet.enter_network(u64::from(be32(header, 4) >> 8));
    packet.advance(usize::from(header[0]) * 4)?;
    Ok(Layer::EtherType(be16(header, 2)))
}

/// 3GPP TS 29.281, section 5.
fn gtp_u(packet: &mut Packet) -> Next {
    const USER_DATA: u8 = 0xff;
    let &[flags @ 0x30..=0x3f, USER_DATA, ..] = packet.take::<8>()? else {
        return Err(Skip::Udp);
    };
    if flags & 7 != 0 {
        let first_extension = packet.take::<4>()?[3];
        let mut more = flags & 4 != 0 && first_extension != 0;
        while more {
            let len = usize::from(packet.peek::<1>()?[0]) * 4;
            packet.advance(len.checked_sub(1).ok_or(Skip::Malformed)?)?;
            more = packet.take()? != &[0];
        }
    }
    Ok(Layer::Ip)
}
