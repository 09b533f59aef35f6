//! What held a sender down over its whole life.

use crate::handshake::MAX_WINDOW_SCALE;
use crate::{Limit, LimitShares, Step};

/// Scales the receive windows of `steps` by the smallest shift that lets their data fit.
pub(super) fn guess_window_scale(steps: &mut [Step]) {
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
        step.window_used /= factor;
    }
}

/// `seconds` holds the time under each [`Limit`].
pub(super) fn shares(
    seconds: [f64; 3],
    steps: &[Step],
    acks_seen: bool,
    window_guessed: bool,
) -> Option<LimitShares> {
    let total: f64 = seconds.iter().sum();
    let share = |limit: Limit| seconds[limit as usize] / total;
    // Even the smallest window that fits may have left room, and then the real one did too.
    let may_be_full = || steps.iter().filter(|step| step.fills_window()).count() * 4 > steps.len();
    let distinct = acks_seen && !(window_guessed && may_be_full());
    (total > 0.0).then(|| LimitShares {
        network: distinct.then(|| share(Limit::Network)),
        receiver: distinct.then(|| share(Limit::Receiver)),
        application: share(Limit::Application),
    })
}
