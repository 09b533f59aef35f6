//! Pools what the network says of a flow's steps by its own attention.

use std::ops::Range;

use whichcca_gru::{Output, softmax};

use super::Classifier;
use crate::statistics::{best, mean};

/// The steps of a known algorithm nearly all agree. A stranger resembles one algorithm here and
/// another there, so `unknown` is at least this many times the dissent as likely as the best class,
/// up to the second figure.
const STRANGENESS: (f64, f64) = (4.0, 0.25);
/// The dissent is measured on at most this many steps, evenly spread.
const POLLED_STEPS: usize = 128;

/// What the model made of a flow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    /// For each of [`Classifier::classes`], the logarithm of how well it explains the flow, up to a constant.
    pub log_likelihoods: Vec<f64>,
    /// The position of each step that was read, and its share of the attention.
    pub attention: Vec<(usize, f32)>,
}

/// The network's output for the steps that were read, in order.
#[derive(Default)]
pub(crate) struct StepOutputs {
    pub(super) positions: Vec<usize>,
    scores: Vec<f32>,
    /// Steps by classes.
    logits: Vec<f32>,
}

impl StepOutputs {
    /// Joins windows, given in order. `None` if there is none, or a value has overflowed.
    pub(super) fn of(windows: &[(Range<usize>, Output)]) -> Option<Self> {
        let mut outputs = Self::default();
        for (window, output) in windows {
            outputs.positions.extend(window.clone());
            outputs.scores.extend(&output.scores);
            outputs.logits.extend(&output.step_logits);
        }
        let is_sound = outputs
            .scores
            .iter()
            .chain(&outputs.logits)
            .all(|value| value.abs() < 1e30);
        (is_sound && outputs.len() > 0).then_some(outputs)
    }

    pub(super) fn step(&self, index: usize) -> &[f32] {
        let classes = self.logits.len() / self.scores.len();
        &self.logits[index * classes..][..classes]
    }

    /// The attention-weighted mean of some steps' logits.
    pub(crate) fn pool(&self, range: Range<usize>) -> Vec<f32> {
        let mut pooled = vec![0.0; self.step(0).len()];
        for (index, weight) in range.clone().zip(softmax(&self.scores[range])) {
            pooled
                .iter_mut()
                .zip(self.step(index))
                .for_each(|(sum, logit)| *sum += weight * logit);
        }
        pooled
    }

    pub(crate) fn len(&self) -> usize {
        self.scores.len()
    }

    /// How much less sure single steps are, on average, of the class that their pooled logits favour.
    fn dissent(&self, pooled: &[f32]) -> f64 {
        let class = best(pooled);
        let spread = (0..self.len()).step_by(self.len().div_ceil(POLLED_STEPS));
        let steps = mean(spread.map(|index| softmax(self.step(index))[class]));
        f64::from(softmax(pooled)[class]) - steps.unwrap_or(0.0)
    }

    pub(super) fn whole(&self, classifier: &Classifier) -> Evidence {
        let pooled = self.pool(0..self.len());
        let mut log_likelihoods = classifier.log_likelihoods(&pooled, self.len());
        if let Some(unknown) = classifier.unknown() {
            let strange =
                (STRANGENESS.0 * self.dissent(&pooled)).clamp(f64::MIN_POSITIVE, STRANGENESS.1);
            log_likelihoods[unknown] = log_likelihoods[unknown]
                .max(log_likelihoods[best(&log_likelihoods)] + strange.ln());
        }
        Evidence {
            log_likelihoods,
            attention: self
                .positions
                .iter()
                .copied()
                .zip(softmax(&self.scores))
                .collect(),
        }
    }
}

impl Classifier {
    pub(super) fn log_likelihoods(&self, logits: &[f32], steps: usize) -> Vec<f64> {
        let gain = self.manifest.gain(steps);
        let shares = logits.iter().zip(&self.manifest.class_shares);
        shares
            .map(|(&logit, share)| f64::from(logit) * gain - share.ln())
            .collect()
    }
}
