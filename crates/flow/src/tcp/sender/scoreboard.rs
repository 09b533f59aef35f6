//! How far data has arrived beyond the cumulative ACK: by SACK blocks where they can be believed,
//! and otherwise by counting duplicate ACKs.

use std::mem::take;

use whichcca_capture::Nanos;

/// A SACK block may lie this far past the data captured, as the capture may have missed that data.
const MISSED_BY_CAPTURE: i64 = 1 << 16;
/// A D-SACK block reports data within about one window below the cumulative ACK.
const DSACK_REACH: i64 = 1 << 24;
/// Duplicate ACKs that make a sender retransmit (RFC 5681, section 3.2).
const DUP_THRESH: u32 = 3;

/// What the SACK option of one ACK is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sack {
    None,
    /// The highest block ends at this offset.
    Reaches(i64),
    /// It only reports data that arrived twice (RFC 2883).
    Duplicate,
    /// It covers data that was never sent, as when a firewall shifts only the sequence numbers.
    Invalid,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scoreboard {
    /// The end of the highest data that was acknowledged or SACKed.
    pub proven: i64,
    /// Where SACK blocks would have reached, going by duplicate ACKs and retransmissions.
    counted: i64,
    /// Data that was retransmitted since the last duplicate ACK, and is not counted yet.
    lost: i64,
    /// Duplicate ACKs since `snd_una` last rose.
    duplicates: u32,
    /// When the first of those was captured.
    first_duplicate: Nanos,
    valid_sacks: u64,
    pub invalid_sacks: u64,
}

impl Scoreboard {
    /// The first ACK may lie below the first data captured.
    pub fn start_at(&mut self, snd_una: i64) {
        (self.proven, self.counted) = (snd_una, snd_una);
    }

    /// `reach` is how far past `snd_una` the highest block ends.
    #[cold]
    pub fn classify(&self, reach: i64, snd_una: i64, snd_max: i64) -> Sack {
        let end = snd_una + reach;
        if end > snd_max + MISSED_BY_CAPTURE || reach < -DSACK_REACH {
            Sack::Invalid
        } else if end > snd_max + 1 || self.invalid_sacks > self.valid_sacks + 1 {
            // Where most blocks are false, one that looks right does so by chance.
            Sack::None
        } else if reach > 0 {
            Sack::Reaches(end)
        } else {
            Sack::Duplicate
        }
    }

    #[inline(always)]
    pub fn on_sack(&mut self, sack: Sack) {
        match sack {
            Sack::Reaches(end) => {
                self.proven = self.proven.max(end);
                self.valid_sacks += 1;
            }
            Sack::Invalid => self.invalid_sacks += 1,
            Sack::None | Sack::Duplicate => {}
        }
    }

    #[inline(always)]
    pub fn on_advance(&mut self, snd_una: i64) {
        self.proven = self.proven.max(snd_una);
        self.duplicates = 0;
        if snd_una >= self.counted {
            self.lost = 0;
        }
    }

    /// Each duplicate ACK stands for one more segment that arrived (RFC 6937, section 3), or for
    /// all up to `arrived`. A single one may be a copy, so counting starts with the second.
    pub fn on_duplicate(&mut self, time: Nanos, ack: DuplicateAck) {
        self.duplicates = self.duplicates.saturating_add(1);
        if self.duplicates == 1 {
            self.first_duplicate = time;
        }
        if self.has_sack() || self.duplicates == 1 && self.counted <= ack.snd_una {
            return;
        }
        let hole_and_first = ack.snd_una + 2 * ack.segment_size;
        let counted = self.counted.max(hole_and_first) + ack.segment_size + take(&mut self.lost);
        self.counted = counted
            .max(ack.arrived)
            .min(ack.may_have_arrived)
            .max(self.counted);
    }

    /// The first retransmission of data above the first hole shows that it left the network too.
    pub fn on_further_loss(&mut self, length: u32) {
        self.lost += i64::from(length);
    }

    #[inline(always)]
    pub fn snd_fack(&self) -> i64 {
        self.proven.max(self.counted)
    }

    #[inline(always)]
    pub fn has_sack(&self) -> bool {
        self.valid_sacks > 0
    }

    /// When the receiver first reported the hole at `snd_una`, if it did.
    pub fn hole_reported(&self) -> Option<Nanos> {
        (self.duplicates > 0).then_some(self.first_duplicate)
    }

    /// Whether the sender must have retransmitted the data at `snd_una`.
    #[inline(always)]
    pub fn calls_for_retransmission(&self) -> bool {
        self.duplicates >= DUP_THRESH
    }
}

/// The state of the stream at a duplicate ACK.
#[derive(Clone, Copy, Debug)]
pub(super) struct DuplicateAck {
    pub snd_una: i64,
    /// The end of the data that is known to have reached the receiver.
    pub arrived: i64,
    /// The end of the data that had the time to.
    pub may_have_arrived: i64,
    pub segment_size: i64,
}
