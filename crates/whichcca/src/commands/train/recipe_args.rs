//! The flags that override a training recipe.

use std::num::NonZeroU16;

use clap::ValueEnum;
use whichcca_gru::{FitOptions, Keep, Optimizer, Schedule};
use whichcca_identify::Classifier;
use whichcca_identify::features::{FeatureSet, paper};
use whichcca_identify::train::{Recipe, Split};

use crate::commands::reading::{Reading, paper_options};
use crate::outcome::Usage;

const DEFAULT_STRIDE: usize = 20;
/// Fine-tuning at the full rate would undo much of what the model knows.
const FINE_TUNING_RATE: f64 = 1e-3;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Preset {
    /// The built-in model's network, on the sender's view of each round trip
    Default,
    /// The paper's network and training, on its five columns
    Paper,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Features {
    Rounds,
    Paper,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum SplitKind {
    Transfer,
    Window,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kept {
    Best,
    Last,
}

#[derive(Clone, Copy, ValueEnum)]
enum OptimizerName {
    Adam,
    Muon,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Recipe (defaults are the preset's)")]
pub struct RecipeArgs {
    /// The values to start from
    #[arg(long, default_value = "default")]
    preset: Preset,
    /// What the model reads; a dataset of tables has only the paper's
    #[arg(long, value_name = "SET", conflicts_with = "from")]
    features: Option<Features>,
    /// The paper's Max_Winc and rtt_ms: the rebuilt flight and whole RTT, or as tshark gives them
    #[arg(long, conflicts_with = "from")]
    reading: Option<Reading>,
    /// Rows in the paper's moving average
    #[arg(long, value_name = "N", conflicts_with = "from")]
    smoothing: Option<NonZeroU16>,
    /// Units in each direction of a layer
    #[arg(long, value_name = "N", conflicts_with = "from")]
    hidden: Option<usize>,
    /// Bidirectional layers
    #[arg(long, value_name = "N", conflicts_with = "from")]
    layers: Option<usize>,
    /// The most steps in a sequence
    #[arg(long, value_name = "N")]
    window: Option<usize>,
    /// Keep each transfer on one side, or deal windows at random, which overstates accuracy
    #[arg(long, value_name = "BY", default_value = "transfer")]
    split: SplitKind,
    /// Rows from one window's start to the next, with `--split window` [default: 20]
    #[arg(long, value_name = "N")]
    stride: Option<usize>,
    /// The shares of training, validation and test, such as 70,10,20
    #[arg(long, value_name = "A,B,C", value_parser = shares)]
    shares: Option<[f64; 3]>,
    /// Cut each algorithm to the size of the smallest
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    balance: Option<bool>,
    /// Worse copies of each capture to train on too (no timestamps, a coarse clock, ...)
    #[arg(long, value_name = "N")]
    copies: Option<usize>,
    /// Take a new stretch of each flow in each epoch
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    crop: Option<bool>,
    /// Passes over the data; the default preset takes more than its 30 on a small dataset
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Sequences in a step
    #[arg(long, value_name = "N", alias = "batch-size")]
    batch: Option<usize>,
    /// Muon needs fewer epochs than Adam on a large dataset
    #[arg(long, value_name = "NAME")]
    optimizer: Option<OptimizerName>,
    /// The first or highest rate
    #[arg(long, value_name = "RATE", alias = "lr")]
    learning_rate: Option<f64>,
    /// constant, plateau[:FACTOR,PATIENCE] or cosine[:WARMUP,FLOOR]
    #[arg(long, value_parser = schedule)]
    schedule: Option<Schedule>,
    /// Decoupled weight decay, as in AdamW
    #[arg(long, value_name = "X")]
    weight_decay: Option<f64>,
    /// The largest norm of the gradient; 0 for no limit
    #[arg(long, value_name = "X")]
    clip_norm: Option<f64>,
    /// The share of outputs dropped between layers
    #[arg(long, value_name = "SHARE")]
    dropout: Option<f32>,
    /// The weight of each step's own loss, which finding changes of algorithm relies on
    #[arg(long, value_name = "X")]
    step_loss: Option<f32>,
    /// The share of each target that is spread over all algorithms
    #[arg(long, value_name = "SHARE")]
    label_smoothing: Option<f32>,
    /// Batch sequences of similar length together
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    bucket_by_length: Option<bool>,
    /// Which epoch's weights to save: those with the lowest validation loss, or the last
    #[arg(long, value_name = "EPOCH")]
    keep: Option<Kept>,
    /// Fixes the split, the first weights and every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

fn shares(text: &str) -> Result<[f64; 3], &'static str> {
    let parts = text
        .split([',', '/', ':'])
        .map(|part| part.trim().parse().ok());
    let numbers: Option<Vec<f64>> = parts.collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or("three numbers are needed, such as 70,10,20")
}

fn schedule(text: &str) -> anyhow::Result<Schedule> {
    Ok(match text.split([':', ',']).collect::<Vec<_>>()[..] {
        ["constant"] => Schedule::Constant,
        ["plateau"] => Recipe::paper().fit.schedule,
        ["cosine"] => Recipe::default().fit.schedule,
        ["plateau", factor, patience] => Schedule::Plateau {
            factor: factor.parse()?,
            patience: patience.parse()?,
        },
        ["cosine", warmup, floor] => Schedule::Cosine {
            warmup: warmup.parse()?,
            floor: floor.parse()?,
        },
        _ => anyhow::bail!("write constant, plateau, plateau:0.5,5, cosine or cosine:0.03,0.01"),
    })
}

impl RecipeArgs {
    /// Whether the number of epochs is left to the size of the data.
    pub fn fits_epochs(&self) -> bool {
        self.epochs.is_none() && self.preset == Preset::Default
    }

    /// The preset with the flags applied. `start` is the model to fine-tune.
    pub fn recipe(&self, start: Option<&Classifier>, only_tables: bool) -> Result<Recipe, Usage> {
        let mut base = match self.preset {
            Preset::Default => Recipe::default(),
            Preset::Paper => Recipe::paper(),
        };
        if only_tables {
            // A table does not say how it was made, so it is taken to be as `features` writes it.
            base.features = FeatureSet::Paper(paper::Options::default());
        }
        if let Some(start) = start {
            let window = start.model().extra["window"].as_u64();
            base.window = window.map_or(base.window, |window| window as usize);
            base.features = start.features();
            base.fit.learning_rate = base.fit.learning_rate.min(FINE_TUNING_RATE);
        }
        let split = match (self.split, self.stride) {
            (SplitKind::Transfer, None) => Split::Transfer,
            (SplitKind::Transfer, Some(_)) => {
                return Err(Usage("--stride needs --split window".into()));
            }
            (SplitKind::Window, stride) => {
                // Copies would be joined to their originals, and end up in the test.
                base.copies = 0;
                Split::Window {
                    stride: stride.unwrap_or(DEFAULT_STRIDE),
                }
            }
        };
        let recipe = Recipe {
            inputs: base.inputs.clone(),
            features: self.features(base.features)?,
            hidden: self.hidden.unwrap_or(base.hidden),
            layers: self.layers.unwrap_or(base.layers),
            window: self.window.unwrap_or(base.window),
            split,
            shares: self.shares.unwrap_or(base.shares),
            balance: self.balance.unwrap_or(base.balance),
            copies: self.copies.unwrap_or(base.copies),
            crop: self.crop.unwrap_or(base.crop),
            fit: self.fit(base.fit),
        };
        recipe.check().map_err(|cause| Usage(cause.to_string()))?;
        Ok(recipe)
    }

    fn features(&self, base: FeatureSet) -> Result<FeatureSet, Usage> {
        let has_options = self.reading.is_some() || self.smoothing.is_some();
        let options = match (self.features, base) {
            (Some(Features::Rounds), _) | (None, FeatureSet::Rounds) if has_options => {
                return Err(Usage(
                    "--reading and --smoothing need --features paper or --preset paper".into(),
                ));
            }
            (Some(Features::Rounds), _) | (None, FeatureSet::Rounds) => {
                return Ok(FeatureSet::Rounds);
            }
            (_, FeatureSet::Paper(options)) => options,
            (Some(Features::Paper), _) => paper::Options::default(),
        };
        let options = paper_options(options, self.reading, self.smoothing);
        Ok(FeatureSet::Paper(options))
    }

    fn fit(&self, base: FitOptions) -> FitOptions {
        FitOptions {
            epochs: self.epochs.unwrap_or(base.epochs),
            batch_size: self.batch.unwrap_or(base.batch_size),
            optimizer: self.optimizer.map_or(base.optimizer, |name| match name {
                OptimizerName::Adam => Optimizer::Adam,
                OptimizerName::Muon => Optimizer::Muon,
            }),
            learning_rate: self.learning_rate.unwrap_or(base.learning_rate),
            schedule: self.schedule.unwrap_or(base.schedule),
            weight_decay: self.weight_decay.unwrap_or(base.weight_decay),
            clip_norm: self
                .clip_norm
                .or(base.clip_norm)
                .filter(|&norm| norm != 0.0),
            dropout: self.dropout.unwrap_or(base.dropout),
            step_loss: self.step_loss.unwrap_or(base.step_loss),
            label_smoothing: self.label_smoothing.unwrap_or(base.label_smoothing),
            bucket_by_length: self.bucket_by_length.unwrap_or(base.bucket_by_length),
            keep: self.keep.map_or(base.keep, |kept| match kept {
                Kept::Best => Keep::Best,
                Kept::Last => Keep::Last,
            }),
            seed: self.seed,
            ..base
        }
    }
}
