//! What a capture held: every packet is counted once, as TCP or by why it was skipped.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use crate::{LinkType, MAX_TUNNEL_DEPTH};

/// A number of captured packets, and their length on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    /// Records of the capture. Each fragment is one.
    pub packets: u64,
    /// Bytes on the wire, with every header.
    pub bytes: u64,
}

impl AddAssign for Count {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.packets += other.packets;
        self.bytes = self.bytes.wrapping_add(other.bytes);
    }
}

/// Why a packet gave no TCP segment. It displays as words that can follow "12 packets".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Skip {
    /// UDP to or from port 443.
    Quic,
    /// Other UDP that is no known tunnel.
    Udp,
    /// IPsec ESP, or a protected 802.11 frame.
    Encrypted,
    /// IP with another protocol. ICMP is here even when it quotes a TCP header.
    OtherProtocol,
    /// ARP, spanning tree, 802.11 beacons and the like.
    NotIp,
    /// An 802.11 frame that holds several packets (A-MSDU).
    WifiAggregate,
    /// The link layer is not understood.
    UnknownLink(LinkType),
    /// The captured bytes end before the TCP header's first 20 do.
    HeaderCut,
    /// A header contradicts itself.
    Malformed,
    /// More than [`MAX_TUNNEL_DEPTH`] tunnels.
    TunnelTooDeep,
    /// A fragment of an IP datagram whose other fragments did not all arrive.
    IncompleteFragments,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Quic => "of UDP on port 443 (probably QUIC, which hides its acknowledgments)",
            Self::Udp => "of UDP",
            Self::Encrypted => "encrypted by IPsec or Wi-Fi",
            Self::OtherProtocol => "of other IP protocols",
            Self::NotIp => "that are not IP",
            Self::WifiAggregate => "that are Wi-Fi aggregates (A-MSDU)",
            Self::UnknownLink(link) => return write!(f, "of the unsupported link type {link}"),
            Self::HeaderCut => "cut short within their headers (raise the snap length)",
            Self::Malformed => "with malformed headers",
            Self::TunnelTooDeep => return write!(f, "inside more than {MAX_TUNNEL_DEPTH} tunnels"),
            Self::IncompleteFragments => "that are fragments of incomplete IP datagrams",
        })
    }
}

/// The counts of everything read so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The packets that gave segments.
    pub tcp: Count,
    /// The packets that did not, by reason.
    pub skipped: BTreeMap<Skip, Count>,
    /// Packets stored without a time (pcapng's simple packet block). Each got the time before it.
    pub untimed_packets: u64,
    /// An input ended within a record or a compressed stream. Every whole record was read.
    pub cut_short: bool,
    /// The callback ended the reading of an input.
    pub stopped: bool,
}

impl Summary {
    /// Every packet that gave no segment.
    pub fn not_tcp(&self) -> Count {
        let mut sum = Count::default();
        self.skipped.values().for_each(|&count| sum += count);
        sum
    }

    /// Every packet.
    pub fn total(&self) -> Count {
        let mut sum = self.not_tcp();
        sum += self.tcp;
        sum
    }

    #[inline]
    pub(crate) fn skip(&mut self, reason: Skip, count: Count) {
        if count.packets > 0 {
            *self.skipped.entry(reason).or_default() += count;
        }
    }
}

impl AddAssign<&Summary> for Summary {
    fn add_assign(&mut self, other: &Self) {
        self.tcp += other.tcp;
        for (&reason, &count) in &other.skipped {
            self.skip(reason, count);
        }
        self.untimed_packets += other.untimed_packets;
        self.cut_short |= other.cut_short;
        self.stopped |= other.stopped;
    }
}
