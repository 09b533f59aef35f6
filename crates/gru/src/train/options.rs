//! The settings of a training run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Result, Schedule};

/// Which epoch's weights a run returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Keep {
    /// The weights with the lowest validation loss, or training loss if there is no validation data.
    Best,
    /// The final weights.
    Last,
}

/// What turns gradients into steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Optimizer {
    /// AdamW, as in PyTorch.
    #[default]
    Adam,
    /// Muon for the recurrent layers' matrices, and AdamW for the other weights.
    Muon,
}

impl Optimizer {
    fn is_adam(&self) -> bool {
        *self == Self::Adam
    }
}

/// How to train.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FitOptions {
    /// Passes over the training data. Default 30.
    pub epochs: usize,
    /// Examples in a step, at most 4,096. Default 32.
    pub batch_size: usize,
    /// Default Adam. A checkpoint leaves that default out.
    #[serde(default, skip_serializing_if = "Optimizer::is_adam")]
    pub optimizer: Optimizer,
    /// The first or highest rate. Default 0.001.
    pub learning_rate: f64,
    /// How the rate changes. Default constant.
    pub schedule: Schedule,
    /// Decoupled decay of every weight and bias, as in PyTorch's AdamW. Default 0.
    pub weight_decay: f64,
    /// The largest norm of the whole gradient. Default none.
    pub clip_norm: Option<f64>,
    /// The share of outputs that is dropped between layers. Default 0.
    pub dropout: f32,
    /// The factor on the mean cross-entropy of the steps, added to the pooled one. Default 0.
    pub step_loss: f32,
    /// The share of each target that is spread over all classes. Default 0.
    pub label_smoothing: f32,
    /// Whether a batch holds examples of similar length. Default false.
    pub bucket_by_length: bool,
    /// Which weights to return. Default the best.
    pub keep: Keep,
    /// Fixes the order of the examples, their augmentation and the dropout. Default 0.
    pub seed: u64,
    /// A file that is written after each epoch. If it exists, the run resumes from it.
    #[serde(skip)]
    pub checkpoint: Option<PathBuf>,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self {
            epochs: 30,
            batch_size: 32,
            optimizer: Optimizer::Adam,
            learning_rate: 1e-3,
            schedule: Schedule::Constant,
            weight_decay: 0.,
            clip_norm: None,
            dropout: 0.,
            step_loss: 0.,
            label_smoothing: 0.,
            bucket_by_length: false,
            keep: Keep::Best,
            seed: 0,
            checkpoint: None,
        }
    }
}

impl FitOptions {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.epochs > 0,
            Invalid,
            "training needs at least one epoch"
        );
        let size = self.batch_size;
        ensure!(
            (1..=4096).contains(&size),
            Invalid,
            "the batch size is 1 to 4096, not {size}"
        );
        for (name, value) in [
            ("learning rate", self.learning_rate),
            ("clipping norm", self.clip_norm.unwrap_or(1.)),
        ] {
            ensure!(
                value.is_finite() && value > 0.,
                Invalid,
                "the {name} must be above 0, not {value}"
            );
        }
        for (name, value) in [
            ("weight decay", self.weight_decay),
            ("step loss", self.step_loss.into()),
        ] {
            ensure!(
                value.is_finite() && value >= 0.,
                Invalid,
                "the {name} must be 0 or more, not {value}"
            );
        }
        for (name, value) in [
            ("dropout", self.dropout),
            ("label smoothing", self.label_smoothing),
        ] {
            ensure!(
                (0.0..1.).contains(&value),
                Invalid,
                "the {name} must be from 0 to below 1, not {value}"
            );
        }
        self.schedule.check()
    }
}
