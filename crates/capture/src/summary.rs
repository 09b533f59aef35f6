//! What a capture held: every packet is counted once, as TCP, as QUIC or by why it was skipped.

use std::cmp::Reverse;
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

/// Why a packet was neither TCP nor QUIC. It displays as words that can follow "12 packets".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Skip {
    /// UDP that is neither QUIC nor a known tunnel.
    Udp,
    /// IPsec ESP, MACsec, CAPWAP in DTLS, or a protected 802.11 frame.
    Encrypted,
    /// IP with another protocol. ICMP is here even when it quotes a TCP header.
    OtherProtocol,
    /// ARP, spanning tree, 802.11 beacons and the like.
    NotIp,
    /// An 802.11 frame that claims to hold several packets (A-MSDU), but cannot be taken apart.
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
            Self::Udp => "of UDP",
            Self::Encrypted => "encrypted by IPsec, MACsec or Wi-Fi",
            Self::OtherProtocol => "of other IP protocols",
            Self::NotIp => "that are not IP",
            Self::WifiAggregate => "that are unreadable Wi-Fi aggregates (A-MSDU)",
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
#[non_exhaustive]
pub struct Summary {
    /// The packets that gave segments.
    pub tcp: Count,
    /// The packets that gave QUIC datagrams.
    pub quic: Count,
    /// The other packets, by reason.
    pub skipped: BTreeMap<Skip, Count>,
    /// How many of the skipped packets had each UDP port, IP protocol or EtherType.
    pub skipped_numbers: BTreeMap<(Skip, u16), u64>,
    /// Packets stored without a time (pcapng's simple packet block). Each got the time before it.
    pub untimed_packets: u64,
    /// An input ended within a record or a compressed stream. Every whole record was read.
    pub cut_short: bool,
    /// The callback ended the reading of an input.
    pub stopped: bool,
}

impl Summary {
    /// Every packet that was skipped: neither TCP nor QUIC.
    pub fn not_tcp(&self) -> Count {
        let mut sum = Count::default();
        self.skipped.values().for_each(|&count| sum += count);
        sum
    }

    /// Every packet.
    pub fn total(&self) -> Count {
        let mut sum = self.not_tcp();
        sum += self.tcp;
        sum += self.quic;
        sum
    }

    /// Counts as other UDP some packets that the reader took for QUIC, and that proved not to be.
    pub fn recount_as_udp(&mut self, count: Count) {
        self.quic.packets = self.quic.packets.saturating_sub(count.packets);
        self.quic.bytes = self.quic.bytes.wrapping_sub(count.bytes);
        self.skip(Skip::Udp, count);
    }

    /// The words of `reason`, and the ports, IP protocols or EtherTypes that most packets skipped
    /// for it had, as in "of UDP (90 on port 53, 8 on port 123)".
    pub fn describe(&self, reason: Skip) -> String {
        const NAMED: usize = 3;
        let numbers = self.skipped_numbers.range((reason, 0)..=(reason, u16::MAX));
        let mut numbers: Vec<_> = numbers.map(|(key, &packets)| (packets, key.1)).collect();
        numbers.sort_by_key(|&(packets, _)| Reverse(packets));
        numbers.truncate(NAMED);
        if numbers.is_empty() {
            return reason.to_string();
        }
        let name = |&(packets, number): &(u64, u16)| match reason {
            Skip::Udp => format!("{packets} on port {number}"),
            Skip::NotIp => format!("{packets} with EtherType {number:#06x}"),
            _ => format!("{packets} with protocol {number}"),
        };
        let names: Vec<_> = numbers.iter().map(name).collect();
        format!("{reason} ({})", names.join(", "))
    }

    #[inline(never)]
    pub(crate) fn name_skipped(&mut self, reason: Skip, number: u16, packets: u64) {
        if packets > 0 {
            *self.skipped_numbers.entry((reason, number)).or_default() += packets;
        }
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
        self.quic += other.quic;
        for (&reason, &count) in &other.skipped {
            self.skip(reason, count);
        }
        for (&(reason, number), &packets) in &other.skipped_numbers {
            self.name_skipped(reason, number, packets);
        }
        self.untimed_packets += other.untimed_packets;
        self.cut_short |= other.cut_short;
        self.stopped |= other.stopped;
    }
}
