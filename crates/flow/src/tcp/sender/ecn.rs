//! The receiver's reports of congestion marks.

use std::hint::cold_path;

use whichcca_capture::Flags;

use crate::tcp::Packet;

/// The ACE counter's first value (RFC 9768, section 3.2).
const FIRST_ACE: u8 = 5;
/// Stands for all the data that an ACK acknowledges.
pub(super) const ALL: u16 = u16::MAX;

#[derive(Clone, Debug)]
pub(super) struct EcnFeedback {
    /// Whether the ECE, CWR and AE flags form the ACE counter of Accurate ECN (RFC 9768).
    accurate: bool,
    ace: Option<u8>,
    /// ACKs that reported a mark.
    pub echoes: u64,
}

impl EcnFeedback {
    pub fn new(accurate: bool, from_start: bool) -> Self {
        Self {
            accurate,
            ace: from_start.then_some(FIRST_ACE),
            echoes: 0,
        }
    }

    /// Gives the bytes that an ACK of `snd_una` reports as marked.
    #[inline(always)]
    pub fn on_ack(&mut self, packet: &Packet, snd_una: i64, segment_size: u32) -> u16 {
        if !(self.accurate || packet.has(Flags::ECE)) || packet.has(Flags::SYN) {
            return 0;
        }
        cold_path();
        let marked = match self.accurate {
            false => ALL,
            // The handshake's last ACK uses the field for something else (section 3.2.2.1).
            true if snd_una <= 0 && packet.payload == 0 => 0,
            true => {
                let before = self.ace.replace(packet.ace()).unwrap_or(packet.ace());
                let marks = u32::from(packet.ace().wrapping_sub(before) % 8);
                u16::try_from(marks.saturating_mul(segment_size.max(1))).unwrap_or(ALL)
            }
        };
        self.echoes += u64::from(marked > 0);
        marked
    }
}
