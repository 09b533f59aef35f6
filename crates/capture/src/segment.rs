//! What is kept of a TCP packet: its headers, never its payload.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

/// A time since the Unix epoch, or a span of time, in nanoseconds.
pub type Nanos = i64;

/// An IPv6 address, or an IPv4 address mapped into IPv6, so that both compare in one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub [u8; 16]);

impl From<IpAddr> for Address {
    #[inline]
    fn from(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(ip) => Self(ip.to_ipv6_mapped().octets()),
            IpAddr::V6(ip) => Self(ip.octets()),
        }
    }
}

impl From<Address> for IpAddr {
    fn from(address: Address) -> Self {
        Ipv6Addr::from(address.0).to_canonical()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        IpAddr::from(*self).fmt(f)
    }
}

/// One end of a connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Endpoint {
    /// The innermost IP address.
    pub address: Address,
    /// The TCP or UDP port.
    pub port: u16,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        std::net::SocketAddr::new(self.address.into(), self.port).fmt(f)
    }
}

/// The TCP header's flag byte (RFC 9293, section 3.1).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub u8);

impl Flags {
    /// No more data from the sender.
    pub const FIN: Self = Self(0x01);
    /// Synchronise sequence numbers.
    pub const SYN: Self = Self(0x02);
    /// Reset the connection.
    pub const RST: Self = Self(0x04);
    /// Push.
    pub const PSH: Self = Self(0x08);
    /// The acknowledgment field is valid.
    pub const ACK: Self = Self(0x10);
    /// ECN echo.
    pub const ECE: Self = Self(0x40);
    /// Congestion window reduced.
    pub const CWR: Self = Self(0x80);

    /// Whether any of `flags` is set.
    #[inline]
    pub fn any(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }
}

impl std::ops::BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The IP header's ECN field (RFC 3168).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ecn {
    /// Not ECN-capable.
    #[default]
    NotCapable,
    /// ECT(0) or ECT(1).
    Capable,
    /// Marked by a congested router.
    Congested,
}

/// The timestamps option (RFC 7323).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamps {
    /// TSval, the clock of this segment's sender.
    pub value: u32,
    /// TSecr, the peer's TSval that this segment echoes.
    pub echo: u32,
}

/// The bytes of the SACK option's blocks (RFC 2018), as far as they were captured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SackBlocks<'a>(pub &'a [u8]);

impl SackBlocks<'_> {
    /// Whether there is no whole block.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.len() < 8
    }

    /// Each whole block's left and right edge, in the order sent.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.0.as_chunks::<8>().0.iter().map(|block| {
            let edges = u64::from_be_bytes(*block);
            ((edges >> 32) as u32, edges as u32)
        })
    }
}

/// A set of faults that the reader found in a segment's record, and what it did about each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repairs(u8);

impl Repairs {
    /// It was written after later packets, and was put back in time order.
    pub const REORDERED: Self = Self(1);
    /// Its timestamp was wrong, and was replaced with one between those of its neighbours.
    pub const RESTAMPED: Self = Self(2);
    /// Neither IP nor the record gave its length, which was taken from the next sequence number.
    pub const LENGTH_INFERRED: Self = Self(4);
    /// Nothing gave its length, so `payload` is about the least that it can have been.
    pub const LENGTH_UNKNOWN: Self = Self(8);

    /// Whether there is none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether any of `repairs` is in the set.
    #[inline]
    pub fn any(self, repairs: Self) -> bool {
        self.0 & repairs.0 != 0
    }

    pub(crate) fn remove(&mut self, repairs: Self) {
        self.0 &= !repairs.0;
    }
}

impl std::ops::BitOr for Repairs {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Repairs {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The headers of one TCP packet. With offload, one packet stands for many on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Segment<'a> {
    /// When it was captured. Readers keep this within `0..2^62`, so two spans add without overflow.
    pub time: Nanos,
    /// Its sender.
    pub src: Endpoint,
    /// Its receiver.
    pub dst: Endpoint,
    /// A digest of the VLANs and virtual networks around it, the same in both directions; 0 if none.
    pub domain: u64,
    /// The sequence number.
    pub seq: u32,
    /// The acknowledgment number.
    pub ack: u32,
    /// The flags.
    pub flags: Flags,
    /// The ninth flag, which Accurate ECN (RFC 9768) uses beside CWR and ECE.
    pub ae: bool,
    /// The window field, unscaled.
    pub window: u16,
    /// Bytes of payload on the wire, however few were captured.
    pub payload: u32,
    /// The IPv4 identification; `None` in IPv6.
    pub ip_id: Option<u16>,
    /// The innermost IP header's time to live, or hop limit.
    pub hop_limit: u8,
    /// The IP header's ECN field.
    pub ecn: Ecn,
    /// The timestamps option, if present and captured.
    pub timestamps: Option<Timestamps>,
    /// The SACK blocks that were captured.
    pub sack: SackBlocks<'a>,
    /// The option bytes that were captured.
    pub options: &'a [u8],
    /// The length of the options on the wire. Above `options.len()`, the rest are unknown, not absent.
    pub options_len: u8,
    /// What was wrong with its record. Nearly always nothing.
    pub repairs: Repairs,
}
