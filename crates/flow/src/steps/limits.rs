//! What held a sender down over its whole life.

use crate::{Limit, LimitShares, Step};

/// `seconds` holds the time under each [`Limit`].
pub(crate) fn shares(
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
