//! Tunnels over UDP.

use super::ether_type::{IPV4, IPV6, MPLS, NSH, VLAN};
use super::{Layer, Next, Packet, be16, be32, tunnel, udp, wifi};
use crate::quic::HTTPS_PORT;
use crate::{LinkType, Skip};

#[derive(Clone, Copy)]
pub(super) enum UdpTunnel {
    Vxlan,
    Geneve,
    Mpls,
    GtpU,
    Capwap,
    Tzsp,
}

impl UdpTunnel {
    /// The tunnel that a datagram's ports or first bytes show.
    #[inline(always)]
    pub fn recognise(header: &[u8; udp::HEADER_LEN], payload: &[u8]) -> Option<Self> {
        match (be16(header, 0), be16(header, 2)) {
            // Before the tunnels, whose ports a QUIC client may pick by chance.
            (HTTPS_PORT, _) | (_, HTTPS_PORT) => None,
            // 8472 is Linux's default, which Kubernetes networks use.
            (_, 4789 | 4790 | 8472) => Some(Self::Vxlan),
            (_, 6081) => Some(Self::Geneve),
            (_, 6635) => Some(Self::Mpls),
            _ if looks_like_vxlan(payload) => Some(Self::Vxlan),
            (2152, _) | (_, 2152) => Some(Self::GtpU),
            (5247, _) | (_, 5247) => Some(Self::Capwap),
            (_, 37008) => Some(Self::Tzsp),
            _ => None,
        }
    }

    /// Peels the UDP header and the tunnel's own. Gives [`Skip::Udp`] if they carry no packet.
    #[inline(always)]
    pub fn enter(self, packet: &mut Packet) -> Next {
        packet.advance(udp::HEADER_LEN)?;
        let inner = match self {
            Self::Vxlan => vxlan(packet)?,
            Self::Geneve => geneve(packet)?,
            Self::Mpls => Layer::EtherType(MPLS),
            Self::GtpU => gtp_u(packet)?,
            Self::Capwap => capwap(packet)?,
            Self::Tzsp => tzsp(packet)?,
        };
        tunnel::enter(packet, inner)
    }
}

/// VXLAN's port is a setting. Its flags, its reserved bytes and the EtherType inside it are
/// more than other protocols match by chance. Group policy uses the first four bytes.
#[inline(always)]
fn looks_like_vxlan(payload: &[u8]) -> bool {
    payload.first_chunk::<22>().is_some_and(|start| {
        matches!(
            start,
            [0x08, 0, 0, 0, _, _, _, 0, ..] | [0x88, _, _, _, _, _, _, 0, ..]
        ) && matches!(be16(start, 20), IPV4 | IPV6 | VLAN)
    })
}

/// RFC 7348, and its generic protocol extension.
#[inline(always)]
fn vxlan(packet: &mut Packet) -> Next {
    // The flag I says that the VNI is valid. With P as well, the fourth byte names the payload.
    const PLAIN: u8 = 0x08;
    const EXTENDED: u8 = 0x0c;
    let header = packet.take::<8>()?;
    packet.enter_network(u64::from(be32(header, 4) >> 8));
    match (header[0] & EXTENDED, header[3]) {
        (PLAIN, _) | (EXTENDED, 3) => Ok(Layer::ETHERNET),
        (EXTENDED, 1 | 2) => Ok(Layer::Ip),
        (EXTENDED, 4) => Ok(Layer::EtherType(NSH)),
        _ => Err(Skip::Udp),
    }
}

/// RFC 8926.
#[inline(always)]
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

/// The data channel between a Wi-Fi access point and its controller (RFC 5415, section 4.3).
///
/// Of a packet that CAPWAP split, the first fragment holds every header and is enough.
fn capwap(packet: &mut Packet) -> Next {
    const NATIVE_FRAME: u32 = 0x100;
    const FRAGMENT: u32 = 0x80;
    const KEEP_ALIVE: u32 = 0x08;
    let header = packet.peek::<8>()?;
    let (bits, len) = (be32(header, 0), usize::from(header[1] >> 3) * 4);
    let is_later_fragment = bits & FRAGMENT != 0 && be16(header, 6) >> 3 != 0;
    match header[0] {
        0 if len >= 8 && bits & KEEP_ALIVE == 0 && !is_later_fragment => packet.advance(len)?,
        1 => return Err(Skip::Encrypted),
        _ => return Err(Skip::Udp),
    }
    match bits & NATIVE_FRAME {
        0 => Ok(Layer::ETHERNET),
        _ => wifi::tunnelled_frame(packet),
    }
}

/// The TaZmen Sniffer Protocol, in which MikroTik's routers stream a capture.
fn tzsp(packet: &mut Packet) -> Next {
    const PADDING: u8 = 0;
    const END: u8 = 1;
    // Version 1, a packet received or to be sent, and its encapsulation.
    let link = match packet.take()? {
        [1, 0 | 1, 0, 1] => LinkType::ETHERNET,
        [1, 0 | 1, 0, 18] => LinkType::IEEE802_11,
        [1, 0 | 1, 0, 119 | 127] => LinkType::PRISM,
        _ => return Err(Skip::Udp),
    };
    packet.is_mirrored = true;
    loop {
        match *packet.take()? {
            [END] => return Ok(Layer::Link(link)),
            [PADDING] => {}
            _ => {
                let &[len] = packet.take()?;
                packet.advance(len.into())?;
            }
        }
    }
}
