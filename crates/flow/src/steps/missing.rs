//! Steps of which the capture lacks too much data.

use crate::Step;

/// Up to this share of its data may be missed, and a step still shows the window: sequence numbers
/// give the flight, and the loss of a retransmission is noticed by itself.
const TOLERATED: f32 = 0.4;
/// Where this share of the data is missing, the ACKs no longer meet the data that they answer.
pub(crate) const MOSTLY: f32 = 0.75;
/// The tolerated share is taken over this many steps on each side, as one step may have few packets.
const NEIGHBOURS: usize = 8;

/// Sets [`Step::missing`] where [`Step::missed`] is too large a share.
pub(crate) fn mark_missing_steps(steps: &mut [Step]) {
    let share = |step: &Step| step.missed / step.sent;
    let mut incomplete = 0;
    for at in 0..steps.len() {
        let around = &steps[at.saturating_sub(NEIGHBOURS)..steps.len().min(at + NEIGHBOURS + 1)];
        let is_incomplete = around.iter().map(share).sum::<f32>() / around.len() as f32 > TOLERATED;
        incomplete += usize::from(is_incomplete);
        let step = &mut steps[at];
        // One long gap spoils its own step, whatever the neighbours have.
        step.missing |= is_incomplete || share(step) > MOSTLY && step.missed > step.flight_mean;
    }
    // Where many steps are incomplete, the others are not much better.
    if incomplete * 4 > steps.len() && incomplete > 2 * NEIGHBOURS + 1 {
        steps.iter_mut().for_each(|step| step.missing = true);
    }
}
