//! What a data packet is, if it does not simply follow on from the highest byte sent.

use whichcca_capture::Nanos;

use super::history::Sent;
use super::holes::Hole;
use super::{MIN_RTO, Sender};
use crate::DataKind;
use crate::tcp::copies::CopyHints;
use crate::tcp::seq::ticks_between;
use crate::time::{MILLISECOND, SECOND};

/// Without an RTT, a hole filled sooner than this was reordered (Wireshark's default too).
const REORDERING: Nanos = 3 * MILLISECOND;
/// No stack takes a shorter time between keep-alives.
const MIN_KEEP_ALIVE: Nanos = SECOND;

impl Sender {
    pub(super) fn classify_data(&self, sent: &Sent, copy_hints: CopyHints) -> DataKind {
        let (snd_una, gap) = (self.captured.snd_una, self.gap_before(sent.time));
        if sent.length == 1 {
            if self.acks_seen && self.captured.rwnd == 0 && sent.start() == snd_una {
                return DataKind::ZeroWindowProbe;
            }
            let repeats_last = match self.acks_seen {
                true => sent.end == snd_una,
                false => sent.end == self.snd_max && gap >= MIN_KEEP_ALIVE,
            };
            if repeats_last && sent.start() < self.snd_max {
                return DataKind::KeepAlive;
            }
        }
        if sent.start() >= self.snd_max {
            DataKind::New
        } else if let Some(hole) = self.holes.within(sent.start(), sent.end) {
            self.classify_filling(sent, &hole)
        } else if self.is_copy(sent, copy_hints, gap) {
            DataKind::Copy
        } else if self.is_tail_loss_probe(sent, gap) {
            DataKind::TailLossProbe
        } else {
            DataKind::Retransmission
        }
    }

    /// Data that was sent after the packet that showed its hole is a retransmission. Where
    /// timestamps do not tell, a repair takes about one RTT.
    fn classify_filling(&self, sent: &Sent, hole: &Hole) -> DataKind {
        let late = sent.time - hole.time >= self.rtt.floor().map_or(REORDERING, |rtt| rtt / 4 * 3);
        match ticks(hole.tsval, sent.tsval).unwrap_or(0) {
            1.. => DataKind::Retransmission,
            0 if late => DataKind::Retransmission,
            _ => DataKind::Reordered,
        }
    }

    fn is_copy(&self, sent: &Sent, copy_hints: CopyHints, gap: Nanos) -> bool {
        let is_original = |earlier: &Sent| self.is_original(earlier, sent, copy_hints);
        // Some stacks retransmit twice in a row, which only a capture with copies explains away.
        let resends_too = copy_hints.ip_ids_vary || copy_hints.seen.any;
        let mut sendings = self.history.sendings(sent.start(), resends_too).peekable();
        match ticks(self.newest_tsval, sent.tsval) {
            Some(1..) => false,
            // A retransmission bears the time at which it was sent, and not that of the original.
            Some(..0) if sendings.peek().is_none() => true,
            Some(..0) => {
                sendings.any(|earlier| earlier.tsval == sent.tsval) || copy_hints.elsewhere
            }
            Some(0) if copy_hints.elsewhere => true,
            // After a timeout, a sender may have been given another route.
            None if copy_hints.elsewhere && (copy_hints.seen.at_two_points || gap < MIN_RTO) => {
                true
            }
            _ => sendings.any(is_original),
        }
    }

    /// Whether `sent` is `earlier` again, and no retransmission of its data.
    fn is_original(&self, earlier: &Sent, sent: &Sent, copy_hints: CopyHints) -> bool {
        let age = sent.time - earlier.time;
        let too_soon_to_resend = match sent.tsval {
            Some(_) => age < self.rtt.current() / 4 * 3,
            None => age < self.rtt.floor().unwrap_or(REORDERING) / 2,
        };
        if earlier.tsval != sent.tsval {
            return false;
        } else if !copy_hints.ip_ids_vary || sent.ip_id == 0 {
            return too_soon_to_resend;
        }
        // Segmenting an offloaded packet numbers the pieces on from its identification.
        let pieces = earlier.length.div_ceil(self.segment_size.get());
        if u32::from(sent.ip_id.wrapping_sub(earlier.ip_id)) < pieces {
            return age / 2 < self.rtt.current().max(REORDERING);
        }
        // A firewall may give the copy another identification. That takes surer evidence.
        copy_hints.seen.any && too_soon_to_resend
            || self.rtt.floor().is_some_and(|rtt| age < rtt / 4)
    }

    /// A sender with SACK repeats its last segment once, after two RTTs of silence and a delayed
    /// ACK's wait (RFC 8985, section 7.2). A timeout repeats the first segment outstanding.
    fn is_tail_loss_probe(&self, sent: &Sent, gap: Nanos) -> bool {
        let (snd_una, rtt) = (self.captured.snd_una, self.rtt.round());
        let in_time = gap.saturating_sub(MIN_RTO + MIN_RTO / 4) / 3 <= rtt;
        sent.end == self.snd_max
            && self.acks_seen
            && gap > rtt
            && !self.recovery.is_open(snd_una)
            && (sent.start() > snd_una
                || in_time && (self.sack_permitted || self.scoreboard.has_sack()))
    }
}

fn ticks(earlier: Option<u32>, later: Option<u32>) -> Option<i64> {
    Some(ticks_between(earlier?, later?))
}
