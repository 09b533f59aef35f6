//! The UDP header (RFC 768).

use super::udp_tunnel::UdpTunnel;
use super::{IpFields, IpPayload, Layer, Next, Packet, be16};
use crate::{Datagram, Endpoint, Repairs, Skip};

pub(super) const HEADER_LEN: usize = 8;

/// Enters the tunnel that starts at this UDP header, if there is one.
pub(super) fn udp(packet: &mut Packet) -> Next {
    let header = packet.peek()?;
    let Some(tunnel) = UdpTunnel::recognise(header, &packet.bytes[HEADER_LEN..]) else {
        return Ok(Layer::Datagram);
    };
    tunnel.enter(packet).map_err(|reason| match reason {
        Skip::Udp => packet.skip_as(reason, service_port(be16(header, 0), be16(header, 2))),
        _ => reason,
    })
}

/// The lower port, since a client picks a high one.
#[inline(always)]
pub(crate) fn service_port(src: u16, dst: u16) -> u16 {
    src.min(dst)
}

/// For bytes that start with a UDP header.
impl<'a, Ip: Fn() -> IpFields> IpPayload<'a, Ip> {
    /// `None` if the header is cut, or starts a tunnel.
    #[inline(always)]
    pub fn datagram(self, frame_len: u64) -> Option<Datagram<'a>> {
        let (header, rest) = self.bytes.split_first_chunk::<HEADER_LEN>()?;
        if UdpTunnel::recognise(header, rest).is_some() {
            return None;
        }
        // UDP's length field is ignored, as offload may leave the first datagram's length in it.
        let (ip, len) = ((self.ip)(), self.len.saturating_sub(HEADER_LEN));
        let end = |address, at| Endpoint {
            address,
            port: be16(header, at),
        };
        Some(Datagram {
            time: self.time,
            src: end(ip.src, 0),
            dst: end(ip.dst, 2),
            domain: self.domain,
            payload: len as u32,
            captured: &rest[..rest.len().min(len)],
            frame_len: frame_len as u32,
            ecn: ip.ecn,
            repairs: Repairs::default(),
        })
    }
}
