//! IPv4 (RFC 791), and IPv6 with its extension headers (RFC 8200).

use super::{
    Fragment, IpFields, Layer, Next, Packet, be16, be32, ether_type, field, protocol, tunnel, udp,
};
use crate::{Address, Ecn, Skip};

/// The "more fragments" flag and the offset.
pub(super) const V4_FRAGMENT_BITS: u16 = 0x3fff;

#[inline]
pub(super) fn header(packet: &mut Packet) -> Next {
    match packet.peek::<1>()?[0] >> 4 {
        4 => v4(packet),
        6 => v6(packet),
        _ => Err(Skip::Malformed),
    }
}

#[inline(always)]
fn ecn(bits: u8) -> Ecn {
    const BY_BITS: &[Ecn; 4] = &[Ecn::NotCapable, Ecn::Capable, Ecn::Capable, Ecn::Congested];
    BY_BITS[usize::from(bits & 3)]
}

#[inline(always)]
pub(super) fn v4_fields(header: &[u8; 20]) -> IpFields {
    // As one integer, the address is stored in two words and not byte by byte.
    let address = |at| {
        let last = u128::from(u32::from_le_bytes(field(header, at)));
        Address((last << 96 | 0xffff << 80).to_le_bytes())
    };
    IpFields {
        src: address(12),
        dst: address(16),
        id: Some(be16(header, 4)),
        hop_limit: header[8],
        ecn: ecn(header[1]),
    }
}

#[inline(always)]
pub(super) fn v6_fields(header: &[u8; 40]) -> IpFields {
    IpFields {
        src: Address(field(header, 8)),
        dst: Address(field(header, 24)),
        id: None,
        hop_limit: header[7],
        ecn: ecn(header[1] >> 4),
    }
}

/// A tunnel's exit copies a congestion mark to the inner packet (RFC 6040, section 4.2).
#[inline]
fn enter(packet: &mut Packet, mut fields: IpFields) {
    if packet.ip.ecn == Ecn::Congested && fields.ecn == Ecn::Capable {
        fields.ecn = Ecn::Congested;
    }
    packet.ip = fields;
}

#[inline]
fn v4(packet: &mut Packet) -> Next {
    let header = packet.peek::<20>()?;
    let header_len = usize::from(header[0] & 0xf) * 4;
    if header_len < 20 {
        return Err(Skip::Malformed);
    }
    // Segmentation offload and BIG TCP leave the length at 0.
    if let len @ 1.. = be16(header, 2) {
        packet.declare_len(usize::from(len));
    }
    packet.advance(header_len)?;
    enter(packet, v4_fields(header));
    let protocol = header[9];
    match be16(header, 6) & V4_FRAGMENT_BITS {
        0 => Ok(Layer::Protocol(protocol)),
        bits => {
            packet.fragment = Fragment {
                id: u64::from(protocol) << 32 | u64::from(be16(header, 4)),
                offset: usize::from(bits & 0x1fff) * 8,
                more: bits & 0x2000 != 0,
                protocol,
            };
            Ok(Layer::Fragment)
        }
    }
}

#[inline]
fn v6(packet: &mut Packet) -> Next {
    let header = packet.take::<40>()?;
    enter(packet, v6_fields(header));
    match (be16(header, 4), header[6]) {
        (0, protocol::HOP_BY_HOP) => {
            // The jumbo option (RFC 2675), where BIG TCP puts it.
            if let options @ [_, _, 0xc2, 4, ..] = packet.peek::<8>()? {
                packet.declare_len(be32(options, 4) as usize);
            }
        }
        (0, _) => {}
        (len, _) => packet.declare_len(usize::from(len)),
    }
    Ok(Layer::Protocol(header[6]))
}

/// Peels an IP payload that is not TCP.
pub(super) fn payload(packet: &mut Packet, number: u8) -> Next {
    match number {
        protocol::HOP_BY_HOP | protocol::ROUTING | protocol::DESTINATION => {
            let &[next, units] = packet.peek()?;
            packet.advance((usize::from(units) + 1) * 8)?;
            Ok(Layer::Protocol(next))
        }
        protocol::AUTHENTICATION => {
            let &[next, units] = packet.peek()?;
            packet.advance((usize::from(units) + 2) * 4)?;
            Ok(Layer::Protocol(next))
        }
        protocol::FRAGMENT => {
            let header = packet.take::<8>()?;
            Ok(match be16(header, 2) & 0xfff9 {
                // An atomic fragment is a whole packet (RFC 6946).
                0 => Layer::Protocol(header[0]),
                bits => {
                    packet.fragment = Fragment {
                        id: u64::from(be32(header, 4)),
                        offset: usize::from(bits & !7),
                        more: bits & 1 != 0,
                        protocol: header[0],
                    };
                    Layer::Fragment
                }
            })
        }
        protocol::UDP => udp::udp(packet),
        protocol::GRE => tunnel::gre(packet),
        protocol::IPV4 | protocol::IPV6 => tunnel::enter(packet, Layer::Ip),
        protocol::MPLS => tunnel::enter(packet, Layer::EtherType(ether_type::MPLS)),
        protocol::ETHERNET => tunnel::enter(packet, Layer::ETHERNET),
        protocol::ESP => Err(Skip::Encrypted),
        other => Err(packet.skip_as(Skip::OtherProtocol, other.into())),
    }
}
