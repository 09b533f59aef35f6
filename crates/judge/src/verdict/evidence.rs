//! Pools what the network says of a flow's steps by its own attention.

use std::ops::Range;

use whichcca_gru::{Output, softmax};

use super::Classifier;

/// What a step that may not vote loses of its attention score. Its weight is then nil.
const SILENCED: f32 = 50.0;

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

    /// Leaves the vote to the steps that are `telling`.
    pub(super) fn keep_votes(&mut self, telling: &[bool]) {
        let steps = self.scores.iter_mut().zip(&self.positions);
        steps
            .filter(|(_, position)| !telling[**position])
            .for_each(|(score, _)| *score -= SILENCED);
    }

    /// The log-likelihood of each of the network's classes, by some of the steps.
    pub(super) fn fit(&self, classifier: &Classifier, range: Range<usize>) -> Vec<f64> {
        classifier.of_classes(&self.pool(range.clone()), range.len())
    }

    /// See [`Evidence::attention`].
    pub(super) fn attention(&self) -> Vec<(usize, f32)> {
        self.positions
            .iter()
            .copied()
            .zip(softmax(&self.scores))
            .collect()
    }
}

impl Classifier {
    /// The log-likelihood of each of the network's classes, from the pooled logits of so many steps.
    pub(super) fn of_classes(&self, logits: &[f32], steps: usize) -> Vec<f64> {
        let gain = self.manifest.gain(steps);
        let shares = logits.iter().zip(&self.manifest.class_shares);
        shares
            .map(|(&logit, share)| f64::from(logit) * gain - share.ln())
            .collect()
    }
}
