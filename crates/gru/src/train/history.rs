//! What a run remembers of each epoch.

use serde::{Deserialize, Serialize};

use crate::Score;

/// The record of one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Counted from 1.
    pub number: usize,
    /// The rate of the epoch's last step.
    pub learning_rate: f64,
    /// Over the batches as they were trained on, with dropout.
    pub train: Score,
    /// After the epoch, if there is validation data.
    pub validation: Option<Score>,
}

impl Epoch {
    /// The loss that decides the schedule and the best epoch.
    pub(super) fn loss(&self) -> f64 {
        self.validation.unwrap_or(self.train).loss
    }
}
