//! What the capture lacks of a direction's data and ACKs, and which steps rest on that.

use whichcca_capture::Nanos;

use super::Sender;
use super::holes::Hole;
use crate::steps::{MOSTLY, mark_missing_steps};
use crate::time::SECOND;
use crate::{CaptureFault, Direction};

/// Without ACKs, a hole that stays open this long was missed by the capture. A sender would have
/// timed out several times by then.
const TIME_TO_REPAIR: Nanos = 10 * SECOND;
/// At the end of a capture, holes of this many last steps may still have awaited their repair.
const LAST_STEPS: u32 = 3;
/// A cut of the window takes the step of the loss and about two more.
const STEPS_OF_A_CUT: usize = 3;

#[derive(Clone, Debug, Default)]
pub(super) struct Gaps {
    /// Whether the receiver sent any ACK without data.
    pub pure_acks: bool,
    /// What the last ACK acknowledged, if that lay beyond the data captured.
    beyond: Option<i64>,
    /// Such ACKs that the next one contradicted.
    pub unsent_acks: u64,
    /// Whether any ACK was captured in the step in progress.
    heard: bool,
    /// Consecutive steps with new data and no ACK.
    unheard_steps: u32,
    /// The new data of such steps, from the second on.
    unheard_bytes: i64,
    /// Data that reached the receiver without passing the capture.
    missed: i64,
}

impl Gaps {
    #[inline(always)]
    pub fn on_ack(&mut self, snd_una: i64, snd_max: i64) {
        if let Some(beyond) = self.beyond {
            self.unsent_acks += u64::from(beyond > snd_una);
        }
        (self.beyond, self.heard) = ((snd_una > snd_max + 1).then_some(snd_una), true);
    }

    /// Whether an ACK of `snd_una` goes on from one that also lay beyond the data captured.
    pub fn bears_out(&self, snd_una: i64) -> bool {
        self.beyond.is_some_and(|earlier| earlier < snd_una)
    }
}

impl Sender {
    /// Forgets the holes that the receiver filled, as only the capture missed those.
    #[cold]
    #[inline(never)]
    pub(super) fn settle_holes(&mut self, now: Nanos) {
        let (snd_una, one_sided) = (self.feedback.known.snd_una, !self.acks_seen);
        self.take_as_missed(|hole| {
            hole.end <= snd_una || one_sided && now - hole.time > TIME_TO_REPAIR
        });
    }

    fn take_as_missed(&mut self, is_missed: impl Fn(&Hole) -> bool) {
        while let Some(hole) = self.holes.pop_if(&is_missed) {
            self.gaps.missed += hole.end - hole.start;
            self.steps.on_missed(hole.step, hole.end - hole.start);
        }
    }

    /// A hole that called for a retransmission has been filled. If the capture lacks that
    /// retransmission, the steps show a cut of the window without its cause.
    #[cold]
    #[inline(never)]
    pub(super) fn check_repair_was_captured(&mut self) {
        let reported = self.scoreboard.hole_reported().unwrap_or(0);
        let snd_una = self.captured.snd_una;
        if self.gaps.missed > 0 && !self.recovery.has_repaired(snd_una, reported) {
            self.steps.mark_missing(STEPS_OF_A_CUT);
        }
    }

    /// A sender cannot go on sending new data round after round without hearing an ACK.
    pub(super) fn check_acks_were_captured(&mut self) {
        let new_data = self.snd_max - self.steps.first_byte();
        let gaps = &mut self.gaps;
        if std::mem::take(&mut gaps.heard) || !self.acks_seen {
            gaps.unheard_steps = 0;
        } else if new_data > 4 * i64::from(self.segment_size.get()) {
            gaps.unheard_steps = gaps.unheard_steps.saturating_add(1);
            if gaps.unheard_steps > 1 {
                gaps.unheard_bytes += new_data;
                self.steps.mark_missing(2);
            }
        }
    }

    /// Settles the holes that are open at the end.
    pub(super) fn settle_last_holes(&mut self) {
        let (snd_una, step) = (self.captured.snd_una, self.steps.count() as u32);
        let one_sided = !self.acks_seen;
        self.take_as_missed(|hole| {
            hole.end <= snd_una || one_sided && step.wrapping_sub(hole.step) > LAST_STEPS
        });
    }
}

impl Gaps {
    /// Names what is missing from `direction`, and withdraws the measures that rest on it.
    /// `beyond_captured` is the data after the last that was captured.
    pub fn report(&self, direction: &mut Direction, beyond_captured: i64, answers: u64) {
        let missed = self.missed + beyond_captured;
        if missed > 0 {
            direction.faults.insert(CaptureFault::MissingData);
            mark_missing_steps(&mut direction.steps);
        }
        // A receiver acknowledges at least every second segment, and offload joins only so many.
        let is_filtered = !self.pure_acks && direction.packets >= 10.max(3 * answers);
        if direction.acks_seen && direction.data_span.is_some() && is_filtered {
            direction.steps.iter_mut().for_each(|it| it.missing = true);
            (direction.rtt, direction.vantage) = (None, None);
        } else if self.unheard_bytes as u64 * 10 <= direction.bytes {
            if missed as f32 > direction.bytes as f32 * MOSTLY {
                withdraw_flight(direction);
            }
            return;
        }
        direction.faults.insert(CaptureFault::MissingAcks);
        withdraw_flight(direction);
    }
}

fn withdraw_flight(direction: &mut Direction) {
    (direction.flight_max, direction.initial_window) = (None, None);
    direction.limits = None;
}
