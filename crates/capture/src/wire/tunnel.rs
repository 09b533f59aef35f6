//! Tunnels over IP and GRE.
//!
//! A tunnel adds its two ends and its virtual network to the packet's domain. Identifiers that
//! differ between the directions (GTP's TEID, ERSPAN's session, GRE's key) are left out.

use super::ether_type::{ERSPAN, ERSPAN_3};
use super::{Layer, MAX_TUNNEL_DEPTH, Next, Packet, be16, mix_domain, protocol};
use crate::{Address, Skip};

/// Goes into a tunnel whose ends are the addresses of the last IP header.
#[inline(always)]
pub(super) fn enter(packet: &mut Packet, inner: Layer) -> Next {
    if packet.tunnels == MAX_TUNNEL_DEPTH {
        return Err(Skip::TunnelTooDeep);
    }
    packet.tunnels += 1;
    // A mirror may cut the packet that it wraps, and the outer lengths then fit the cut.
    packet.len_is_declared = false;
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
        return Err(packet.skip_as(Skip::OtherProtocol, protocol::GRE.into()));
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
