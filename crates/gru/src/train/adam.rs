//! Adam, with PyTorch's defaults and order of operations.

use std::ops::Range;

use rayon::prelude::*;

use crate::math::{Buffer, LINE, Simd, flush_tiny};

const BETA_1: f64 = 0.9;
const BETA_2: f64 = 0.999;
const EPSILON: f32 = 1e-8;
/// Weights in one thread's task. A small network is one task, and wakes no other thread.
const WEIGHTS_PER_TASK: usize = 1 << 18;

pub(super) struct Adam {
    pub steps: u64,
    /// The moving averages of the gradient and of its square. For the weights that Muon updates,
    /// `mean` holds Muon's momentum.
    pub mean: Buffer,
    pub square: Buffer,
}

impl Adam {
    pub fn new(len: usize) -> Self {
        Self {
            steps: 0,
            mean: Buffer::zeros(len),
            square: Buffer::zeros(len),
        }
    }

    /// Takes step number `self.steps` along `scale` times the gradient, for the weights in `range`.
    pub fn step(
        &mut self,
        range: Range<usize>,
        weights: &mut [f32],
        gradient: &[f32],
        scale: f32,
        rate: f64,
        decay: f64,
    ) {
        let (weights, gradient) = (&mut weights[range.clone()], &gradient[range.clone()]);
        let step_size = (rate / (1. - BETA_1.powf(self.steps as f64))) as f32;
        let correction = (1. - BETA_2.powf(self.steps as f64)).sqrt().recip() as f32;
        let shrink = (1. - rate * decay) as f32;
        let moments = self.mean[range.clone()]
            .par_chunks_mut(WEIGHTS_PER_TASK)
            .zip(self.square[range].par_chunks_mut(WEIGHTS_PER_TASK));
        let tasks = weights
            .par_chunks_mut(WEIGHTS_PER_TASK)
            .zip(gradient.par_chunks(WEIGHTS_PER_TASK))
            .zip(moments);
        tasks.for_each(|((weights, gradient), (mean, square))| {
            Simd::Best.vectorize(
                #[inline(always)]
                move || {
                    let moments = mean.iter_mut().zip(square);
                    for ((weight, gradient), (mean, square)) in
                        weights.iter_mut().zip(gradient).zip(moments)
                    {
                        let gradient = flush_tiny(gradient * scale);
                        *mean = flush_tiny(*mean + (gradient - *mean) * (1. - BETA_1) as f32);
                        // The floor is far below `EPSILON` squared, and above the denormal numbers.
                        *square = (*square * BETA_2 as f32
                            + gradient * gradient * (1. - BETA_2) as f32)
                            .max(1e-36);
                        *weight = *weight * shrink
                            - step_size * *mean / (square.sqrt() * correction + EPSILON);
                    }
                },
            );
        });
    }
}

/// The Euclidean norm, summed in a fixed order.
pub(super) fn norm(gradient: &[f32]) -> f64 {
    let squares = |task: &[f32]| {
        let mut sums = [0f32; LINE];
        for line in task.as_chunks::<LINE>().0 {
            sums.iter_mut()
                .zip(line)
                .for_each(|(sum, &value)| *sum += flush_tiny(value) * flush_tiny(value));
        }
        sums.into_iter().map(f64::from).sum()
    };
    gradient
        .par_chunks(WEIGHTS_PER_TASK)
        .map(squares)
        .collect::<Vec<f64>>()
        .iter()
        .sum::<f64>()
        .sqrt()
}
