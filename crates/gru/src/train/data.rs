//! Examples, and the order in which an epoch meets them.

use fastrand::Rng;
use rayon::prelude::*;

use crate::error::ensure;
use crate::seed::derive_seed;
use crate::{Error, Model, Result};

/// One labelled sequence.
#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    /// Unscaled values, steps by inputs.
    pub inputs: Vec<f32>,
    /// The target of the pooled logits, if the sequence has one class.
    pub class: Option<usize>,
    /// The example's share in a batch's loss, which is a weighted mean.
    pub weight: f32,
    /// The target of each step's logits. If empty, every step's target is `class`.
    pub step_classes: Vec<usize>,
    /// If not empty, what the loss adds to each class's logit: the log-odds that the example's
    /// origin gives that class, which the network then need not learn (Menon and others, 2021).
    pub offsets: Vec<f32>,
}

impl Default for Example {
    fn default() -> Self {
        Self {
            inputs: Vec::new(),
            class: None,
            weight: 1.,
            step_classes: Vec::new(),
            offsets: Vec::new(),
        }
    }
}

impl Example {
    /// A sequence of one class, with weight 1.
    pub fn new(inputs: Vec<f32>, class: usize) -> Self {
        Self {
            inputs,
            class: Some(class),
            ..Self::default()
        }
    }

    pub(super) fn check(&self, model: &Model) -> Result<()> {
        let steps = model.check_sequence(&self.inputs)?;
        let (labels, classes, weight) =
            (self.step_classes.len(), model.shape().classes, self.weight);
        ensure!(
            labels == 0 || labels == steps,
            Invalid,
            "{labels} step classes for {steps} steps"
        );
        ensure!(
            weight.is_finite() && weight >= 0.,
            Invalid,
            "the weight is {weight}"
        );
        ensure!(
            [0, classes].contains(&self.offsets.len()),
            Invalid,
            "{} offsets for {classes} classes",
            self.offsets.len()
        );
        for &class in self.class.iter().chain(&self.step_classes) {
            ensure!(
                class < classes,
                Invalid,
                "class {class} in a model of {classes} classes"
            );
        }
        Ok(())
    }
}

/// A source of examples, which may crop or augment them anew in each epoch.
pub trait Dataset: Sync {
    /// The number of examples in an epoch.
    fn len(&self) -> usize;

    /// Whether there are no examples.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Fills in a default `example`. `rng` depends only on the seed, `index` and `epoch`, which
    /// counts from 0. Validation always asks for epoch 0, so that its scores can be compared.
    fn fill(&self, index: usize, epoch: usize, rng: &mut Rng, example: &mut Example);
}

impl Dataset for Vec<Example> {
    fn len(&self) -> usize {
        self.as_slice().len()
    }

    fn fill(&self, index: usize, _: usize, _: &mut Rng, example: &mut Example) {
        example.clone_from(&self[index]);
    }
}

/// Draws and checks the examples with the given indices.
pub(super) fn draw(
    model: &Model,
    data: &dyn Dataset,
    indices: &[usize],
    epoch: usize,
    seed: u64,
) -> Result<Vec<Example>> {
    let draw = |&index: &usize| {
        let mut rng = Rng::with_seed(derive_seed(derive_seed(seed, epoch as u64), index as u64));
        let mut example = Example::default();
        data.fill(index, epoch, &mut rng, &mut example);
        example
            .check(model)
            .map_err(|cause| Error::Invalid(format!("example {index}: {cause}")))?;
        Ok(example)
    };
    // Collected in order first, so that the same faulty example is reported every time.
    indices
        .par_iter()
        .map(draw)
        .collect::<Vec<_>>()
        .into_iter()
        .collect()
}
