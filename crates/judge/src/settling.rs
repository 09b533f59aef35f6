//! When the verdict on a transfer that is still running can be relied on.

use crate::{Change, Decision, Verdict};

/// How sure a verdict must be, and for how long. Among many looks at a running transfer, one is
/// confident by chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patience {
    /// The least probability of the verdict, at every look.
    pub probability: f64,
    /// For this many seconds of the transfer.
    pub steady_s: f64,
    /// The transfer must also be this many seconds old.
    pub least_age_s: f64,
}

impl Patience {
    /// For announcing a verdict that can still be revised.
    pub const TO_ANNOUNCE: Self = Self {
        probability: 0.9,
        steady_s: 1.0,
        least_age_s: 0.0,
    };
    /// For ending a transfer. Its first seconds hold little but slow start and that recovery.
    pub const TO_STOP: Self = Self {
        probability: 0.95,
        steady_s: 4.0,
        least_age_s: 10.0,
    };
}

/// Follows the looks at one sender.
#[derive(Clone, Debug)]
pub struct Settling {
    patience: Patience,
    /// What every look has said with confidence since the transfer was `since_s` old.
    algorithms: Vec<String>,
    since_s: f64,
}

impl Settling {
    /// Before the first look.
    pub fn new(patience: Patience) -> Self {
        Self {
            patience,
            algorithms: Vec::new(),
            since_s: 0.0,
        }
    }

    /// Takes a look at a transfer that is `age_s` seconds old. If the verdict has settled, gives
    /// it, followed by each algorithm that the sender changed to.
    pub fn look(
        &mut self,
        decision: &Decision,
        changes: &[Change],
        age_s: f64,
    ) -> Option<&[String]> {
        let probability = decision.probabilities.first().map_or(0.0, |best| best.1);
        if probability < self.patience.probability || decision.verdict == Verdict::Undetermined {
            self.algorithms.clear();
            return None;
        }
        let mut algorithms = vec![decision.verdict.to_string()];
        algorithms.extend(changes.iter().map(|change| change.verdict.clone()));
        if algorithms != self.algorithms {
            (self.algorithms, self.since_s) = (algorithms, age_s);
        }
        (age_s - self.since_s >= self.patience.steady_s && age_s >= self.patience.least_age_s)
            .then_some(&self.algorithms)
    }
}
