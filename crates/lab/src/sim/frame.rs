//! What the path carries: a TCP packet or a UDP datagram.

use super::datagram::{self, Datagram};
use super::ip::Ecn;
use super::packet::{Packet, flags};
use crate::scenario::Conditions;

/// The most TCP payload that a receiver's interface merges into one packet.
const GRO_BYTES: u32 = 64_000;

pub(super) enum Frame {
    Tcp(Packet),
    Udp(Datagram),
}

impl Frame {
    /// The frame's size on the wire.
    pub fn bytes(&self, c: &Conditions) -> u32 {
        match self {
            Self::Tcp(packet) => c.header_bytes() + packet.payload,
            Self::Udp(datagram) => datagram::HEADER_BYTES + datagram.payload().len() as u32,
        }
    }

    /// The bytes of the bottleneck's buffer that the frame takes up. A TCP segment counts as a full
    /// one, as nearly all are. A datagram counts by its size, as some QUIC stacks send many
    /// short datagrams.
    pub fn buffer_bytes(&self, c: &Conditions) -> u32 {
        match self {
            Self::Udp(_) if !c.buffer_counts_packets => self.bytes(c),
            _ => c.packet_bytes(),
        }
    }

    pub fn ecn(&mut self) -> &mut Ecn {
        match self {
            Self::Tcp(packet) => &mut packet.ecn,
            Self::Udp(datagram) => &mut datagram.ecn,
        }
    }

    /// Whether the return path may drop the frame. Of TCP it drops only pure ACKs, because the
    /// simulator's receiver never retransmits.
    pub fn may_be_lost(&self) -> bool {
        match self {
            Self::Tcp(packet) => packet.payload == 0 && !packet.has(flags::SYN | flags::FIN),
            Self::Udp(_) => true,
        }
    }

    /// Appends the frame as it goes on the wire: in several segments, if it is offloaded.
    pub fn split(self, out: &mut Vec<Self>) {
        match self {
            Self::Tcp(packet) => out.extend(packet.segments().map(Self::Tcp)),
            Self::Udp(joined) if joined.segment_count() > 1 => {
                out.extend(joined.segments().map(Self::Udp));
            }
            Self::Udp(_) => out.push(self),
        }
    }

    /// Generic receive offload: appends `next` if that follows on with equal headers. Returns
    /// whether it did.
    pub fn merge(&mut self, next: &Self) -> bool {
        match (self, next) {
            (Self::Tcp(merged), Self::Tcp(packet)) => {
                let follows = packet.seq == merged.seq.wrapping_add(merged.payload)
                    && (packet.timestamps, packet.ecn) == (merged.timestamps, merged.ecn)
                    && merged.flags == flags::ACK
                    && merged.payload > 0
                    && merged.payload + packet.payload <= GRO_BYTES;
                if follows {
                    merged.payload += packet.payload;
                    merged.flags |= packet.flags;
                }
                follows
            }
            (Self::Udp(merged), Self::Udp(datagram)) => merged.append(datagram),
            _ => false,
        }
    }
}
