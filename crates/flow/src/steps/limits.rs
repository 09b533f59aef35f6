//! What held a sender down over its whole life.

use crate::{Limit, LimitShares, Step};

/// Seconds under each [`Limit`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LimitTimes([f64; 3]);

impl LimitTimes {
    pub fn of(steps: &[Step]) -> Self {
        let mut times = Self::default();
        for step in steps {
            times.add(step.limit, step.duration.into());
        }
        times
    }

    pub fn add(&mut self, limit: Limit, seconds: f64) {
        self.0[limit as usize] += seconds;
    }

    pub fn shares(
        &self,
        steps: &[Step],
        acks_seen: bool,
        rwnd_guessed: bool,
    ) -> Option<LimitShares> {
        let total: f64 = self.0.iter().sum();
        let share = |limit: Limit| self.0[limit as usize] / total;
        // Even the smallest window that fits may have left room, and then the real one did too.
        let may_be_full = || steps.iter().filter(|it| it.fills_window()).count() * 4 > steps.len();
        // A window of zero is closed at any scale.
        let mostly_closed = share(Limit::Receiver) > 0.5;
        let distinct = acks_seen && (!rwnd_guessed || mostly_closed || !may_be_full());
        (total > 0.0).then(|| LimitShares {
            network: distinct.then(|| share(Limit::Network)),
            receiver: distinct.then(|| share(Limit::Receiver)),
            application: share(Limit::Application),
        })
    }
}
