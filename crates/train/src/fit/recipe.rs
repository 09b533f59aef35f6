//! Everything that decides what a training run does.

use whichcca_gru::{FitOptions, Keep, Schedule};

use whichcca_error::{Error, Result};
use whichcca_judge::features::{FeatureSet, paper};

/// How the data is divided into training, validation and test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// Each transfer, with all its captures and windows, goes to one side.
    Transfer,
    /// Each algorithm's rows are joined and cut into windows, which are dealt at random. Windows
    /// that overlap put the same rows on both sides, so the score says little about new transfers.
    Window {
        /// Rows from one window's start to the next.
        stride: usize,
    },
}

/// A model's shape, its data and its training.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    /// What the model reads.
    pub features: FeatureSet,
    /// The names of the features that it reads, or `None` for the whole set.
    pub inputs: Option<Vec<String>>,
    /// Units in each direction of a layer.
    pub hidden: usize,
    /// Bidirectional layers.
    pub layers: usize,
    /// The most steps in a sequence.
    pub window: usize,
    /// How the data is divided.
    pub split: Split,
    /// The shares of training, validation and test.
    pub shares: [f64; 3],
    /// Whether each class is cut to the size of the smallest.
    pub balance: bool,
    /// Worse copies of each capture to train on as well: with timestamps or SACKs removed, one
    /// direction only, a noisy or coarse clock, or packets missing.
    pub copies: usize,
    /// Whether each epoch takes one new stretch of each flow, in place of the same windows.
    pub crop: bool,
    /// The optimiser's settings, the seed and the checkpoint.
    pub fit: FitOptions,
}

impl Default for Recipe {
    /// The built-in model's network, on the sender's view.
    fn default() -> Self {
        Self {
            features: FeatureSet::Rounds,
            inputs: None,
            hidden: 64,
            layers: 2,
            window: 256,
            split: Split::Transfer,
            shares: [0.8, 0.1, 0.1],
            balance: false,
            copies: 1,
            crop: true,
            fit: FitOptions {
                epochs: 30,
                batch_size: 32,
                learning_rate: 4e-3,
                schedule: Schedule::Cosine {
                    warmup: 0.03,
                    floor: 0.01,
                },
                weight_decay: 0.06,
                clip_norm: Some(1.0),
                dropout: 0.1,
                step_loss: 0.5,
                bucket_by_length: true,
                keep: Keep::Last,
                ..FitOptions::default()
            },
        }
    }
}

impl Recipe {
    /// The paper's network and training (its section 5.2), on its columns as tshark reports them,
    /// split by transfer.
    pub fn paper() -> Self {
        Self {
            features: FeatureSet::Paper(paper::Options {
                reading: paper::Reading::Tshark,
                ..paper::Options::default()
            }),
            inputs: None,
            hidden: 512,
            layers: 3,
            window: 60,
            split: Split::Transfer,
            shares: [0.7, 0.1, 0.2],
            balance: true,
            copies: 0,
            crop: false,
            fit: FitOptions {
                epochs: 30,
                batch_size: 8,
                learning_rate: 7.5e-5,
                schedule: Schedule::Plateau {
                    factor: 0.5,
                    patience: 5,
                },
                dropout: 0.4,
                keep: Keep::Last,
                ..FitOptions::default()
            },
        }
    }

    /// The name of each input of the model.
    pub fn input_names(&self) -> Vec<String> {
        self.inputs.clone().unwrap_or_else(|| self.features.names())
    }

    /// Refuses settings that cannot be followed, before any data is read.
    pub fn check(&self) -> Result<()> {
        let problem = if !(1..=whichcca_gru::Model::MAX_STEPS).contains(&self.window) {
            "a sequence must have from 1 to 100,000 steps"
        } else if self.split == (Split::Window { stride: 0 }) {
            "the stride must be at least 1"
        } else if self.shares[0] <= 0.0
            || !self
                .shares
                .iter()
                .all(|share| share.is_finite() && *share >= 0.0)
        {
            "the split's shares cannot be negative, and training needs one above 0"
        } else if self.copies > 16 {
            "at most 16 copies can be made of a capture"
        } else {
            return Ok(());
        };
        Err(Error::Setting(problem.into()))
    }
}
