//! Packets that were captured twice, as by `-i any`, a mirror port or two taps.
//!
//! The first sighting counts. A copy is known by its headers if it follows closely, and otherwise
//! by having been seen at another point of the path. A data packet that passes both tests
//! is compared with the data sent lately (`sender::classify`).

use whichcca_capture::Flags;

use super::Packet;
use super::packet::Point;
use super::seq::SeqNumber;

const REMEMBERED: usize = 16;

/// What a connection's packets have shown about its capture.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CopiesSeen {
    pub any: bool,
    /// Whether a copy was seen at another point than its original.
    pub at_two_points: bool,
}

/// What hints at whether a packet with old data is a copy.
#[derive(Clone, Copy, Debug)]
pub(super) struct CopyHints {
    /// Whether IP identifications differ between packets, so that equal ones mean something.
    pub ip_ids_vary: bool,
    /// Whether it was seen at another point than the newest packet of its direction.
    pub elsewhere: bool,
    pub seen: CopiesSeen,
}

/// The last packets of one direction.
#[derive(Clone, Debug, Default)]
pub(super) struct Copies {
    digests: [u64; REMEMBERED],
    count: usize,
    /// The end of the highest data.
    end: SeqNumber,
    /// The highest acknowledgment.
    ack: Option<SeqNumber>,
    /// Where the last packet that raised `end` or `ack` was seen.
    point: Point,
    ip_id: u16,
    ip_ids_vary: bool,
}

impl Copies {
    #[inline(always)]
    pub fn is_copy(&mut self, packet: &Packet, seen: CopiesSeen) -> bool {
        let end = packet.end_seq();
        let sends_more = end - self.end > 0 || self.count == 0;
        let acks_more = packet.has(Flags::ACK) && self.ack.is_none_or(|ack| packet.ack - ack > 0);
        // A reset's numbers need not lie in the stream.
        if (sends_more || acks_more) && !packet.has(Flags::RST) {
            if !self.ip_ids_vary {
                self.ip_ids_vary = self.count > 0 && packet.ip_id != self.ip_id;
                self.ip_id = packet.ip_id;
            }
            self.point = packet.point();
            if sends_more {
                self.end = end;
            }
            if acks_more {
                self.ack = Some(packet.ack);
            }
        } else if self.repeats(packet, seen) {
            return true;
        }
        self.digests[self.count % REMEMBERED] = packet.digest();
        self.count += 1;
        false
    }

    /// Real duplicate ACKs and quick retransmissions can match in every field, so without telling
    /// IP identifications a match counts only where other copies were seen.
    #[cold]
    #[inline(never)]
    fn repeats(&self, packet: &Packet, seen: CopiesSeen) -> bool {
        let (is_syn, is_bare) = (packet.has(Flags::SYN), packet.payload == 0);
        let elsewhere = self.copy_hints(packet, seen).elsewhere;
        if elsewhere && is_bare && (seen.at_two_points || is_syn && packet.end_seq() == self.end) {
            return true;
        }
        let telling = self.ip_ids_vary && packet.ip_id != 0 || is_syn && packet.tsval().is_some();
        (telling || is_bare && (seen.any || elsewhere))
            && self.digests[..self.count.min(REMEMBERED)].contains(&packet.digest())
    }

    #[inline(always)]
    pub fn copy_hints(&self, packet: &Packet, seen: CopiesSeen) -> CopyHints {
        CopyHints {
            ip_ids_vary: self.ip_ids_vary,
            elsewhere: self.count > 0 && packet.point() != self.point,
            seen,
        }
    }
}
