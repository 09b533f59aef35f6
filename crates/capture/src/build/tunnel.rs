//! Wraps a frame in a tunnel.

use std::net::IpAddr;

use super::frame::{ETHERNET_LEN, Frame};
use crate::wire::{IpFields, ether_type, protocol};
use crate::{Address, Ecn};

/// A tunnel, with its identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tunnel {
    /// IP directly in IP.
    IpInIp,
    /// IP in GRE.
    Gre,
    /// ERSPAN type II, with a session.
    Erspan(u16),
    /// VXLAN, with a virtual network.
    Vxlan(u32),
    /// Geneve, with a virtual network.
    Geneve(u32),
    /// GTP-U, with a TEID.
    GtpU(u32),
    /// TZSP, with no tags.
    Tzsp,
    /// CAPWAP's data channel, with an Ethernet frame.
    Capwap,
}

impl Frame {
    /// Inside a tunnel between two fixed addresses.
    pub fn tunnel(self, tunnel: Tunnel) -> Self {
        let ends = [1, 2].map(|host| IpAddr::from([203, 0, 113, host]).into());
        self.tunnel_between(tunnel, ends)
    }

    /// Inside a tunnel from the first of `ends` to the second.
    pub fn tunnel_between(self, tunnel: Tunnel, ends: [Address; 2]) -> Self {
        let words = |words: &[u32]| -> Vec<u8> {
            words.iter().flat_map(|word| word.to_be_bytes()).collect()
        };
        let udp = |inner: Self, port: u32| {
            let len = u16::try_from(inner.wire_len + 8).unwrap_or(0);
            (
                inner.splice(0, 0, &words(&[50_000 << 16 | port, u32::from(len) << 16])),
                protocol::UDP,
            )
        };
        let (payload, protocol) = match tunnel {
            Tunnel::IpInIp => {
                let protocol = if self.is_ipv4() {
                    protocol::IPV4
                } else {
                    protocol::IPV6
                };
                (self.splice(0, ETHERNET_LEN, &[]), protocol)
            }
            Tunnel::Gre => (self.splice(0, 12, &[0, 0]), protocol::GRE),
            Tunnel::Erspan(session) => {
                let header = [
                    0x1000 << 16 | u32::from(ether_type::ERSPAN),
                    0,
                    1 << 28 | u32::from(session),
                    0,
                ];
                (self.splice(0, 0, &words(&header)), protocol::GRE)
            }
            Tunnel::Vxlan(vni) => udp(self.splice(0, 0, &words(&[0x08 << 24, vni << 8])), 4789),
            Tunnel::Geneve(vni) => udp(
                self.splice(0, 0, &words(&[ether_type::BRIDGED.into(), vni << 8])),
                6081,
            ),
            Tunnel::Tzsp => udp(self.splice(0, 0, &[1, 0, 0, 1, 1]), 37008),
            Tunnel::Capwap => udp(self.splice(0, 0, &words(&[2 << 19 | 1 << 9, 0])), 5247),
            Tunnel::GtpU(teid) => {
                let len = (self.wire_len - ETHERNET_LEN as u32) & 0xffff;
                udp(
                    self.splice(0, ETHERNET_LEN, &words(&[0x30ff << 16 | len, teid])),
                    2152,
                )
            }
        };
        let ip = IpFields {
            src: ends[0],
            dst: ends[1],
            id: Some((payload.time / 1000) as u16),
            hop_limit: 64,
            ecn: Ecn::NotCapable,
        };
        payload.in_ip(ip, protocol)
    }
}
