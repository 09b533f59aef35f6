//! One shard of sequences through the whole stack, and back.

use super::packing::Packing;
use super::recurrence::{Layer, Recurrence};
use super::{Dropout, Network, Transposed};
use crate::math::{Matrix, Simd, Start, flush_tiny, gemm};
use crate::{Model, Output};

/// How a pass runs.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub simd: Simd,
    /// Whether the two directions may run on two threads.
    pub parallel: bool,
    /// Present when a backward pass will follow.
    pub training: Option<Dropout>,
}

#[derive(Default)]
struct Activations {
    input: Matrix,
    directions: [Recurrence; 2],
}

/// The working memory of a pass.
#[derive(Default)]
pub struct Pass {
    packing: Packing,
    /// One for each layer in training. Inference uses the first for every layer.
    layers: Vec<Activations>,
    /// The last layer's output, then its gradient.
    top: Matrix,
    /// Each step's logits and attention score, then their gradient.
    result: Matrix,
}

/// Runs `work` on the forward and the reverse direction.
fn in_both_directions<T: Send>(
    parallel: bool,
    [forward, reverse]: [T; 2],
    work: impl Fn(T, bool) + Sync,
) {
    if parallel {
        rayon::join(|| work(forward, false), || work(reverse, true));
    } else {
        work(forward, false);
        work(reverse, true);
    }
}

impl Pass {
    /// Runs checked, unscaled sequences, given longest first.
    pub fn forward(&mut self, model: &Model, sequences: &[&[f32]], mode: Mode) -> Vec<Output> {
        let (network, simd) = (&model.network, mode.simd);
        let (shape, width) = (network.shape, network.shape.width());
        let lengths: Vec<usize> = sequences
            .iter()
            .map(|values| values.len() / shape.inputs)
            .collect();
        self.packing.set(&lengths);
        self.layers.resize_with(shape.layers, Activations::default);
        let (packing, rows) = (&self.packing, self.packing.rows());

        // Allocate the largest size first, so that no layer has to allocate again.
        self.top.reuse(rows, shape.inputs.max(2 * width));
        self.top.reuse(rows, shape.inputs);
        for (sequence, values) in sequences.iter().enumerate() {
            for (row, step) in packing
                .of_sequence(sequence)
                .zip(values.chunks(shape.inputs))
            {
                model.scaling().apply(step, self.top.row_mut(row));
            }
        }
        for index in 0..shape.layers {
            let record = mode.training.is_some();
            let Activations { input, directions } =
                &mut self.layers[if record { index } else { 0 }];
            if record {
                std::mem::swap(input, &mut self.top);
            }
            let layer = Layer {
                network,
                simd,
                packing,
                index,
                input: if record { input } else { &self.top },
            };
            in_both_directions(mode.parallel, directions.each_mut(), |it, reverse| {
                it.forward(layer, reverse, record)
            });

            let dropout = mode.training.filter(|_| index + 1 < shape.layers);
            self.top.reuse(rows, 2 * width);
            simd.vectorize(
                #[inline(always)]
                || {
                    for row in 0..rows {
                        for (side, half) in self.top.row_mut(row).chunks_mut(width).enumerate() {
                            half.copy_from_slice(directions[side].output.row(row));
                            if let Some(dropout) = dropout {
                                dropout.apply(index, side, row, half);
                            }
                        }
                    }
                },
            );
        }

        let (weight, bias) = network.linears[network.output_linear()].of(&network.weights);
        self.result.reuse(rows, weight.1.cols);
        gemm(
            simd,
            self.top.left(0..rows),
            weight,
            bias,
            self.result.right_mut(0..rows),
        );
        let output = |(sequence, steps)| {
            let rows = packing
                .of_sequence(sequence)
                .map(|row| self.result.row(row));
            Output::pool(shape.classes, steps, rows)
        };
        lengths.into_iter().enumerate().map(output).collect()
    }

    /// Writes the weights' gradient, given the gradient of each sequence's step logits and scores.
    pub fn backward(
        &mut self,
        network: &Network,
        transposed: &Transposed,
        d_outputs: &[Output],
        mode: Mode,
        gradient: &mut [f32],
    ) {
        let (shape, width, simd) = (network.shape, network.shape.width(), mode.simd);
        let (packing, rows) = (&self.packing, self.packing.rows());
        for (sequence, d_output) in d_outputs.iter().enumerate() {
            for (step, row) in packing.of_sequence(sequence).enumerate() {
                let (logits, score) = self.result.row_mut(row).split_at_mut(shape.classes);
                logits
                    .iter_mut()
                    .zip(d_output.step(step))
                    .for_each(|(to, &from)| *to = flush_tiny(from));
                score[0] = flush_tiny(d_output.scores[step]);
            }
        }
        let map = network.linears[network.output_linear()];
        map.gradient(simd, &self.top, &self.result, &mut gradient[map.offset..]);
        let weight = transposed.of(network.output_linear());
        gemm(
            simd,
            self.result.left(0..rows),
            weight,
            Start::Zero,
            self.top.right_mut(0..rows),
        );

        for index in (0..shape.layers).rev() {
            let (below, above) = self.layers.split_at_mut(index + 1);
            let Activations {
                input,
                directions: [forward, reverse],
            } = &mut below[index];
            let start = |reverse| network.linears[Network::input_linear(index, reverse)].offset;
            let (first, second) = gradient.split_at_mut(start(true));
            let sides = [(forward, &mut first[start(false)..]), (reverse, second)];
            let layer = Layer {
                network,
                simd,
                packing,
                index,
                input,
            };
            let above = above
                .first()
                .map(|above| &above.directions)
                .zip(mode.training);
            in_both_directions(mode.parallel, sides, |(it, gradient), reverse| {
                let side = usize::from(reverse);
                let half = side * width..(side + 1) * width;
                simd.vectorize(
                    #[inline(always)]
                    || {
                        for row in 0..rows {
                            let d_output = it.output.row_mut(row);
                            let Some(([first, second], dropout)) = above else {
                                d_output.copy_from_slice(&self.top.row(row)[half.clone()]);
                                continue;
                            };
                            let first = &first.d_input.row(row)[half.clone()];
                            let second = &second.d_input.row(row)[half.clone()];
                            for ((sum, first), second) in d_output.iter_mut().zip(first).zip(second)
                            {
                                *sum = first + second;
                            }
                            dropout.apply(index, side, row, d_output);
                        }
                    },
                );
                it.backward(layer, reverse, transposed, gradient);
            });
        }
    }
}
