//! Running a model on sequences.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::math::Simd;
use crate::network::{Mode, Pass, shards};
use crate::{Model, Result};

/// What a model says about one sequence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    /// One for each class: the mean of the steps' logits, weighted by `softmax(scores)`.
    pub logits: Vec<f32>,
    /// Each step's attention score, before the softmax.
    pub scores: Vec<f32>,
    /// The head applied to each step's state: steps by classes.
    pub step_logits: Vec<f32>,
}

impl Output {
    /// The class with the largest pooled logit.
    pub fn class(&self) -> usize {
        let best = self
            .logits
            .iter()
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(b.1));
        best.map_or(0, |(class, _)| class)
    }

    /// One step's logits.
    pub fn step(&self, step: usize) -> &[f32] {
        &self.step_logits[step * self.logits.len()..][..self.logits.len()]
    }

    /// Pools steps, each given as its logits followed by its score. The head is affine and the
    /// weights sum to one, so pooling logits equals applying the head to the pooled state.
    pub(crate) fn pool<'a>(
        classes: usize,
        steps: usize,
        rows: impl Iterator<Item = &'a [f32]>,
    ) -> Self {
        let mut scores = Vec::with_capacity(steps);
        let mut step_logits = Vec::with_capacity(steps * classes);
        for row in rows {
            step_logits.extend_from_slice(&row[..classes]);
            scores.push(row[classes]);
        }
        let mut logits = vec![0.; classes];
        for (weight, step) in softmax(&scores)
            .into_iter()
            .zip(step_logits.chunks(classes))
        {
            logits
                .iter_mut()
                .zip(step)
                .for_each(|(sum, logit)| *sum += weight * logit);
        }
        Self {
            logits,
            scores,
            step_logits,
        }
    }
}

/// Turns logits into probabilities, or attention scores into weights.
pub fn softmax(values: &[f32]) -> Vec<f32> {
    let mut shares = values.to_vec();
    softmax_in_place(&mut shares);
    shares
}

/// Returns the logarithm of the sum of exponentials.
pub(crate) fn softmax_in_place(values: &mut [f32]) -> f32 {
    let max = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let mut sum = 0.;
    for value in values.iter_mut() {
        // The floor, 4e-18 of the largest share, keeps denormal numbers away.
        *value = (*value - max).clamp(-40., 0.).exp();
        sum += f64::from(*value);
    }
    let sum = sum as f32;
    values.iter_mut().for_each(|value| *value /= sum);
    max + sum.ln()
}

/// Working memory that inference reuses from call to call, with any model. It starts empty.
#[derive(Default)]
pub struct Scratch {
    passes: Passes,
    simd: Simd,
}

impl Scratch {
    /// Working memory for inference without the processor's own vector extensions.
    pub fn portable() -> Self {
        Self {
            simd: Simd::Portable,
            ..Self::default()
        }
    }
}

/// As many passes as have been in use at once.
#[derive(Default)]
pub(crate) struct Passes(Mutex<Vec<Pass>>);

impl Passes {
    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut Pass) -> T) -> T {
        let idle = || self.0.lock().expect("pushing and popping do not panic");
        let mut pass = idle().pop().unwrap_or_default();
        let result = work(&mut pass);
        idle().push(pass);
        result
    }
}

impl Model {
    /// Runs sequences of unscaled values, each steps by inputs, on the calling thread.
    ///
    /// A sequence's output does not depend on the others in the batch. An empty sequence, a partial
    /// step or a value that is not a number within ±1e15 is an error.
    pub fn infer(&self, sequences: &[&[f32]], scratch: &mut Scratch) -> Result<Vec<Output>> {
        self.run(sequences, scratch, false)
    }

    /// The same as [`Self::infer`], on rayon's threads if the job is worth waking them for.
    pub fn infer_parallel(
        &self,
        sequences: &[&[f32]],
        scratch: &mut Scratch,
    ) -> Result<Vec<Output>> {
        /// About half a millisecond of one core.
        const WORTHWHILE_PRODUCTS: u64 = 40_000_000;
        let steps =
            sequences.iter().map(|values| values.len()).sum::<usize>() / self.shape().inputs;
        self.run(
            sequences,
            scratch,
            steps as u64 * self.shape().parameters() > WORTHWHILE_PRODUCTS,
        )
    }

    fn run(&self, sequences: &[&[f32]], scratch: &Scratch, parallel: bool) -> Result<Vec<Output>> {
        for sequence in sequences {
            self.check_sequence(sequence)?;
        }
        let shards = shards(self.shape(), sequences.iter().map(|values| values.len()));
        let mode = Mode {
            simd: scratch.simd,
            parallel: parallel && shards.len() == 1,
            training: None,
        };
        let run = |shard: &Vec<usize>| {
            let sequences: Vec<&[f32]> = shard.iter().map(|&index| sequences[index]).collect();
            scratch
                .passes
                .with(|pass| pass.forward(self, &sequences, mode))
        };
        let results: Vec<Vec<Output>> = match parallel {
            true => shards.par_iter().with_max_len(1).map(run).collect(),
            false => shards.iter().map(run).collect(),
        };
        let mut outputs = vec![Output::default(); sequences.len()];
        for (&index, output) in shards.iter().flatten().zip(results.into_iter().flatten()) {
            outputs[index] = output;
        }
        Ok(outputs)
    }
}
