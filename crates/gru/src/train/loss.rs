//! Cross-entropy of the pooled and the per-step logits, and its gradient through the attention.

use serde::{Deserialize, Serialize};

use crate::output::softmax_in_place;
use crate::{Example, FitOptions, Output, softmax};

/// How well a model did on some examples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The weighted mean loss.
    pub loss: f64,
    /// The unweighted share of right answers among the examples that have a class, or 0 if none has.
    pub accuracy: f64,
}

/// The running sums that give a [`Score`].
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    loss: f64,
    weight: f64,
    right: usize,
    labelled: usize,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.loss += other.loss;
        self.weight += other.weight;
        self.right += other.right;
        self.labelled += other.labelled;
    }

    pub fn score(&self) -> Score {
        Score {
            loss: self.loss / self.weight.max(f64::MIN_POSITIVE),
            accuracy: self.right as f64 / self.labelled.max(1) as f64,
        }
    }
}

/// Returns the cross-entropy, and replaces the logits by `scale` times its gradient.
fn cross_entropy(logits: &mut [f32], class: usize, smoothing: f32, scale: f32) -> f32 {
    let spread = smoothing / logits.len() as f32;
    let target = (1. - smoothing) * logits[class] + spread * logits.iter().sum::<f32>();
    let loss = softmax_in_place(logits) - target;
    logits[class] -= 1. - smoothing;
    logits
        .iter_mut()
        .for_each(|share| *share = (*share - spread) * scale);
    loss
}

/// Scores one example, and replaces `output` by `scale` times the gradient of its loss.
pub(super) fn loss_and_gradient(
    output: &mut Output,
    example: &Example,
    options: &FitOptions,
    scale: f32,
) -> Tally {
    let classes = output.logits.len();
    for logits in output
        .step_logits
        .chunks_mut(classes)
        .chain([&mut output.logits[..]])
    {
        logits
            .iter_mut()
            .zip(&example.offsets)
            .for_each(|(logit, offset)| *logit += offset);
    }
    let right = example.class == Some(output.class());
    let pooled = output.logits.clone();
    let Output {
        logits: d_pooled,
        scores,
        step_logits,
    } = output;
    let mut loss = 0.;
    match example.class {
        Some(class) => {
            loss += f64::from(cross_entropy(
                d_pooled,
                class,
                options.label_smoothing,
                scale,
            ))
        }
        None => d_pooled.fill(0.),
    }

    let per_step = options.step_loss / scores.len() as f32;
    let steps = step_logits.chunks_mut(pooled.len()).zip(softmax(scores));
    for (step, (logits, attention)) in steps.enumerate() {
        let pulls = logits.iter().zip(&pooled).zip(&*d_pooled);
        scores[step] = attention
            * pulls
                .map(|((logit, mean), d)| (logit - mean) * d)
                .sum::<f32>();
        match example.step_classes.get(step).copied().or(example.class) {
            Some(class) if per_step > 0. => {
                let entropy =
                    cross_entropy(logits, class, options.label_smoothing, scale * per_step);
                loss += f64::from(per_step * entropy);
            }
            _ => logits.fill(0.),
        }
        logits
            .iter_mut()
            .zip(&*d_pooled)
            .for_each(|(sum, d)| *sum += attention * d);
    }
    let weight = f64::from(example.weight);
    Tally {
        loss: weight * loss,
        weight,
        right: right.into(),
        labelled: example.class.is_some().into(),
    }
}
