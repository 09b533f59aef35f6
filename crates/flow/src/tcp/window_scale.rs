//! The scale of the receive window, where the handshake that gave it was not captured.

use crate::Step;

/// RFC 7323, section 2.3.
pub(super) const MAX_WINDOW_SCALE: u8 = 14;

/// Scales the receive windows of `steps` by the smallest shift that lets their data fit.
pub(super) fn apply_least(steps: &mut [Step]) {
    let mut used: Vec<f32> = steps.iter().map(|step| step.window_used).collect();
    let Some(last) = used.len().checked_sub(1) else {
        return;
    };
    // A high quantile and some slack, as a rebuilt flight can overshoot.
    let most = *used.select_nth_unstable_by(last * 9 / 10, f32::total_cmp).1 / 1.1;
    let factor = most
        .log2()
        .ceil()
        .clamp(0.0, f32::from(MAX_WINDOW_SCALE))
        .exp2();
    for step in steps {
        step.window *= factor;
        step.window_low *= factor;
        step.window_high *= factor;
        step.window_used /= factor;
    }
}
