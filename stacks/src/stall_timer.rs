//! The timer behind the checks for a stalled TCP or QUIC stack.

use whichcca_lab::sim::{Nanos, from_seconds, to_seconds};

/// Notes the first time that a sender has looked stalled for too long without a break.
pub struct StallTimer {
    limit: Nanos,
    suspect_since: Option<Nanos>,
    stalled_at: Option<Nanos>,
}

impl StallTimer {
    pub fn new(limit_s: f64) -> Self {
        Self {
            limit: from_seconds(limit_s),
            suspect_since: None,
            stalled_at: None,
        }
    }

    /// Takes whether the sender looks stalled from `now` on.
    pub fn observe(&mut self, now: Nanos, looks_stalled: bool) {
        if self.deadline().is_some_and(|deadline| now >= deadline) {
            self.stalled_at = self.suspect_since;
        }
        self.suspect_since = looks_stalled.then(|| self.suspect_since.unwrap_or(now));
    }

    /// Takes a sign of life from the sender, which starts the wait anew.
    pub fn restart(&mut self) {
        self.suspect_since = None;
    }

    /// When [`Self::observe`] is to be called at the latest.
    pub fn deadline(&self) -> Option<Nanos> {
        let since = self.suspect_since.filter(|_| self.stalled_at.is_none())?;
        Some(since + self.limit)
    }

    /// When the first stall began, in seconds.
    pub fn stalled_at_s(&self) -> Option<f64> {
        self.stalled_at.map(to_seconds)
    }
}
