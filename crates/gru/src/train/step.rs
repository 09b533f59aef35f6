//! One batch: its gradient, and the update.

use std::iter;

use rayon::prelude::*;

use super::adam::{Adam, norm};
use super::loss::{Tally, loss_and_gradient};
use super::muon::{Block, Muon};
use crate::error::ensure;
use crate::infer::PassPool;
use crate::math::{Buffer, Simd};
use crate::network::{Dropout, Mode, Network, Transposed, shards};
use crate::seed::derive_seed;
use crate::{Error, Example, FitOptions, Model, Optimizer, Result, Score, Tensor};

/// Keeps the dropout's random numbers apart from the data's.
const DROPOUT_STREAM: u64 = u64::MAX;

/// A model with its optimiser, for callers that want their own loop in place of [`crate::fit`].
pub struct Trainer {
    pub(super) model: Model,
    pub(super) adam: Adam,
    /// One for each map of the recurrent layers, or none with [`Optimizer::Adam`].
    muons: Vec<Muon>,
    options: FitOptions,
    transposed: Transposed,
    passes: PassPool,
    /// One for each shard. The first ends up holding the sum of all.
    gradients: Vec<Buffer>,
}

impl Trainer {
    /// Starts from the model's weights.
    pub fn new(model: Model, options: &FitOptions) -> Result<Self> {
        options.check()?;
        let matrices = match options.optimizer {
            Optimizer::Adam => 0,
            Optimizer::Muon => model.network.output_linear(),
        };
        Ok(Self {
            muons: (0..matrices).map(|_| Muon::default()).collect(),
            adam: Adam::new(model.network.weights.len()),
            model,
            options: options.clone(),
            transposed: Transposed::default(),
            passes: PassPool::default(),
            gradients: Vec::new(),
        })
    }

    /// The model as trained so far.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Updates the weights from one batch, and returns its score before the update.
    pub fn step(&mut self, batch: &[Example], learning_rate: f64) -> Result<Score> {
        self.check(batch)?;
        rayon::scope(|_| Ok(self.update(batch, learning_rate)?.score()))
    }

    /// A batch's score and unclipped gradient, under the weights' names. Changes no weight.
    pub fn gradient(&mut self, batch: &[Example]) -> Result<(Score, Vec<Tensor>)> {
        self.check(batch)?;
        let score = self.backpropagate(batch).score();
        Ok((score, self.model.network.tensors(&self.gradients[0])))
    }

    fn check(&self, batch: &[Example]) -> Result<()> {
        ensure!(
            !batch.is_empty(),
            Invalid,
            "a batch needs at least one example"
        );
        batch
            .iter()
            .try_for_each(|example| example.check(&self.model))
    }

    pub(super) fn update(&mut self, batch: &[Example], rate: f64) -> Result<Tally> {
        let tally = self.backpropagate(batch);
        let gradient = &self.gradients[0];
        // PyTorch's `clip_grad_norm_`.
        let scale = self
            .options
            .clip_norm
            .map_or(1., |limit| (limit / (norm(gradient) + 1e-6)).clamp(0., 1.));
        if !(tally.score().loss + scale).is_finite() {
            return Err(Error::Diverged(self.adam.steps + 1));
        }
        self.apply_gradient(scale as f32, rate);
        Ok(tally)
    }

    /// Updates the weights. If Muon is chosen, it takes the recurrent layers' matrices. Adam takes
    /// all the rest.
    fn apply_gradient(&mut self, scale: f32, rate: f64) {
        let (gradient, decay) = (&self.gradients[0], self.options.weight_decay);
        let Network {
            linears, weights, ..
        } = &mut self.model.network;
        let (by_muon, by_adam) = linears.split_at(self.muons.len());
        self.adam.steps += 1;
        let biases = by_muon
            .iter()
            .map(|map| map.offset + map.layout.size()..map.offset + map.size());
        for range in biases.chain(iter::once(by_adam[0].offset..weights.len())) {
            self.adam.step(range, weights, gradient, scale, rate, decay);
        }
        let (mut weights, mut momentum) = (&mut weights[..], &mut self.adam.mean[..]);
        let blocks = by_muon.iter().map_while(|map| {
            Some(Block {
                layout: map.layout,
                weights: weights.split_off_mut(..map.size())?,
                momentum: momentum.split_off_mut(..map.size())?,
                gradient: &gradient[map.offset..],
            })
        });
        let tasks = self.muons.par_iter_mut().zip(blocks.collect::<Vec<_>>());
        tasks.for_each(|(muon, block)| muon.step(block, scale, rate, decay));
    }

    fn backpropagate(&mut self, batch: &[Example]) -> Tally {
        let (model, options, network) = (&self.model, &self.options, &self.model.network);
        self.transposed.update(network);
        let shards = shards(
            network.shape,
            batch.iter().map(|example| example.inputs.len()),
        );
        if self.gradients.len() < shards.len() {
            self.gradients
                .resize_with(shards.len(), || Buffer::zeros(network.weights.len()));
        }
        let total_weight = batch
            .iter()
            .map(|example| example.weight)
            .sum::<f32>()
            .max(f32::MIN_POSITIVE);
        let seed = derive_seed(derive_seed(options.seed, DROPOUT_STREAM), self.adam.steps);
        let parallel = shards.len() == 1 || network.shape.is_large();

        let run = |(number, (shard, gradient)): (usize, (&Vec<usize>, &mut Buffer))| {
            let dropout = Dropout {
                rate: options.dropout,
                seed: derive_seed(seed, number as u64),
            };
            let mode = Mode {
                simd: Simd::Best,
                parallel,
                training: Some(dropout),
            };
            let sequences: Vec<&[f32]> = shard.iter().map(|&index| &*batch[index].inputs).collect();
            let mut tally = Tally::default();
            self.passes.with(|pass| {
                let mut outputs = pass.forward(model, &sequences, mode);
                for (output, &index) in outputs.iter_mut().zip(shard) {
                    let example = &batch[index];
                    tally.add(loss_and_gradient(
                        output,
                        example,
                        options,
                        example.weight / total_weight,
                    ));
                }
                pass.backward(network, &self.transposed, &outputs, mode, gradient);
            });
            (number, tally)
        };
        // `par_bridge` hands out the longest shards first, so the threads finish together.
        let mut tallies: Vec<_> = shards
            .iter()
            .zip(&mut self.gradients)
            .enumerate()
            .par_bridge()
            .map(run)
            .collect();
        tallies.sort_by_key(|&(number, _)| number);

        let (sum, others) = self.gradients[..shards.len()].split_at_mut(1);
        for other in others {
            sum[0]
                .iter_mut()
                .zip(other.iter())
                .for_each(|(sum, part)| *sum += part);
        }
        let mut total = Tally::default();
        tallies.into_iter().for_each(|(_, tally)| total.add(tally));
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_agree_with_finite_differences() {
        let names = |count| (0..count).map(|number: usize| number.to_string()).collect();
        let mut rng = fastrand::Rng::with_seed(5);
        let mut example = |number: usize| {
            let steps = rng.usize(1..12);
            Example {
                inputs: (0..3 * steps).map(|_| 4. * rng.f32() - 2.).collect(),
                class: (number % 4 != 1).then(|| rng.usize(..4)),
                weight: 0.5 + rng.f32(),
                offsets: (0..4 * (number % 2)).map(|_| rng.f32()).collect(),
                step_classes: (0..steps * usize::from(number % 4 < 2))
                    .map(|_| rng.usize(..4))
                    .collect(),
            }
        };
        let batch: Vec<Example> = (0..11).map(&mut example).collect();
        let options = FitOptions {
            dropout: 0.3,
            step_loss: 0.5,
            label_smoothing: 0.1,
            ..FitOptions::default()
        };
        let mut model = Model::new(names(4), names(3), 5, 3, 1).unwrap();
        model
            .network
            .weights
            .iter_mut()
            .for_each(|weight| *weight *= 2.);
        let mut trainer = Trainer::new(model, &options).unwrap();
        let (_, gradients) = trainer.gradient(&batch).unwrap();

        const NUDGE: f32 = 0.02;
        let network = trainer.model.network.clone();
        for (slot, gradient) in network.slots().iter().zip(gradients) {
            let weights = slot.read(&network.weights).values;
            for at in (0..8).map(|_| rng.usize(..weights.len())) {
                let [above, below, _] = [NUDGE, -NUDGE, 0.].map(|nudge| {
                    let nudged = |index| weights[index] + if index == at { nudge } else { 0. };
                    slot.write(&mut trainer.model.network.weights, nudged);
                    trainer.backpropagate(&batch).score().loss
                });
                let (measured, computed) =
                    ((above - below) as f32 / (2. * NUDGE), gradient.values[at]);
                let close = (measured - computed).abs() < 1e-5 + 0.005 * computed.abs();
                assert!(
                    close,
                    "{}[{at}]: measured {measured}, computed {computed}",
                    slot.name
                );
            }
        }
    }
}
