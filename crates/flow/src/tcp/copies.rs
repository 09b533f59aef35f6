//! Packets that were captured twice in quick succession, as by `-i any` or a mirror port.
//!
//! A copy of a data packet that comes later, from the far side of a router's queue, is found
//! among the unacknowledged data instead (`sender::history`).

use whichcca_capture::Flags;

use super::Packet;
use super::seq::SeqNumber;

const REMEMBERED: usize = 16;

/// The last packets of one direction.
#[derive(Clone, Debug, Default)]
pub(crate) struct Copies {
    digests: [u64; REMEMBERED],
    count: usize,
    /// The end of the newest data and the newest acknowledgment.
    newest: (SeqNumber, SeqNumber),
    ip_id: u16,
    /// Whether IP identifications differ between packets, so that equal ones mean something.
    pub ip_ids_vary: bool,
}

impl Copies {
    /// Whether `packet` is a copy. Real duplicate ACKs and quick retransmissions can match in
    /// every field, so without telling IP identifications a match needs `copies_expected`.
    #[inline(always)]
    pub fn is_copy(&mut self, packet: &Packet, copies_expected: bool) -> bool {
        let end = packet.seq + packet.payload;
        if end - self.newest.0 > 0 || packet.ack - self.newest.1 > 0 {
            if !self.ip_ids_vary {
                self.ip_ids_vary = self.count > 0 && packet.ip_id != self.ip_id;
            }
        } else if self.remembers(packet.digest()) {
            let telling = self.ip_ids_vary && packet.ip_id != 0;
            let opening = packet.has(Flags::SYN) && packet.tsval().is_some();
            if telling || opening || copies_expected && packet.payload == 0 {
                return true;
            }
        }
        self.newest = (end, packet.ack);
        self.ip_id = packet.ip_id;
        self.digests[self.count % REMEMBERED] = packet.digest();
        self.count += 1;
        false
    }

    #[cold]
    #[inline(never)]
    fn remembers(&self, digest: u64) -> bool {
        self.digests[..self.count.min(REMEMBERED)].contains(&digest)
    }
}
