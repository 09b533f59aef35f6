//! A network with the names and scaling that give it meaning.

use std::collections::HashSet;

use crate::error::ensure;
use crate::network::Network;
use crate::scaling::MAX_INPUT;
use crate::{Result, Scaling, Shape, Tensor};

/// A classifier of sequences. Inference and training both take unscaled inputs.
#[derive(Clone)]
pub struct Model {
    pub(crate) network: Network,
    classes: Vec<String>,
    features: Vec<String>,
    scaling: Scaling,
    /// Whatever the caller wants kept in the model file.
    pub extra: serde_json::Value,
}

impl Model {
    /// The most steps that a sequence may have.
    pub const MAX_STEPS: usize = 100_000;

    /// An untrained model with random weights and no scaling.
    pub fn new(
        classes: Vec<String>,
        features: Vec<String>,
        hidden: usize,
        layers: usize,
        seed: u64,
    ) -> Result<Self> {
        let shape = Shape {
            inputs: features.len(),
            hidden,
            layers,
            classes: classes.len(),
        };
        shape.check()?;
        Self::named(Network::random(shape, seed), classes, features)
    }

    pub(crate) fn named(
        network: Network,
        classes: Vec<String>,
        features: Vec<String>,
    ) -> Result<Self> {
        let shape = network.shape;
        for (kind, names, count) in [
            ("class", &classes, shape.classes),
            ("feature", &features, shape.inputs),
        ] {
            ensure!(
                names.len() == count,
                Invalid,
                "{} {kind} names where the network needs {count}",
                names.len()
            );
            let mut seen = HashSet::new();
            for name in names {
                let printable = !name.is_empty() && !name.contains(char::is_control);
                ensure!(
                    printable,
                    Invalid,
                    "the {kind} name {name:?} is empty or not printable"
                );
                ensure!(
                    seen.insert(name),
                    Invalid,
                    "the {kind} name {name:?} appears twice"
                );
            }
        }
        let scaling = Scaling::identity(shape.inputs);
        Ok(Self {
            network,
            classes,
            features,
            scaling,
            extra: serde_json::Value::Null,
        })
    }

    /// The same model with another scaling.
    pub fn with_scaling(mut self, scaling: Scaling) -> Result<Self> {
        scaling.check(&self.features)?;
        self.scaling = scaling;
        Ok(self)
    }

    /// A model to fine-tune on other classes. A class whose name this model knows keeps its
    /// weights, and a new one gets random weights.
    pub fn with_classes(&self, classes: Vec<String>, seed: u64) -> Result<Self> {
        let Shape { hidden, layers, .. } = self.shape();
        let mut model = Self::new(classes, self.features.clone(), hidden, layers, seed)?;
        (model.scaling, model.extra) = (self.scaling.clone(), self.extra.clone());
        let known = |name| self.classes.iter().position(|class| class == name);
        let known: Vec<_> = model.classes.iter().map(known).collect();
        for (slot, old) in model.network.slots().iter().zip(self.tensors()) {
            let random = slot.read(&model.network.weights).values;
            let row = random.len() / slot.shape[0];
            let is_head = slot.name.starts_with("head.");
            slot.write(&mut model.network.weights, |at| match is_head {
                true => {
                    known[at / row].map_or(random[at], |class| old.values[class * row + at % row])
                }
                false => old.values[at],
            });
        }
        Ok(model)
    }

    /// A model to fine-tune on more features, which `scaling` scales. The new features come
    /// after the old ones and get no weight, so the model's answers stay the same.
    pub fn with_more_features(&self, more: &[String], scaling: &Scaling) -> Result<Self> {
        let Shape {
            inputs,
            hidden,
            layers,
            ..
        } = self.shape();
        let features = [&self.features, more].concat();
        let mut model = Self::new(self.classes.clone(), features, hidden, layers, 0)?;
        model.extra = self.extra.clone();
        for (slot, old) in model.network.slots().iter().zip(self.tensors()) {
            let row = inputs + more.len();
            let is_widened = slot.shape != old.shape;
            slot.write(&mut model.network.weights, |at| match is_widened {
                true if at % row >= inputs => 0.,
                true => old.values[at / row * inputs + at % row],
                false => old.values[at],
            });
        }
        model.with_scaling(Scaling {
            mean: [&self.scaling.mean[..], &scaling.mean].concat(),
            std: [&self.scaling.std[..], &scaling.std].concat(),
        })
    }

    /// The network's size.
    pub fn shape(&self) -> Shape {
        self.network.shape
    }

    /// The name of each logit.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The name of each input.
    pub fn features(&self) -> &[String] {
        &self.features
    }

    /// What is done to each input first.
    pub fn scaling(&self) -> &Scaling {
        &self.scaling
    }

    /// The weights as PyTorch's state dictionary.
    pub fn tensors(&self) -> Vec<Tensor> {
        self.network.tensors(&self.network.weights)
    }

    /// Returns the number of steps of a sequence that the network can take.
    pub fn check_sequence(&self, values: &[f32]) -> Result<usize> {
        let (count, inputs, limit) = (values.len(), self.features.len(), Self::MAX_STEPS);
        let steps = count / inputs;
        ensure!(
            count.is_multiple_of(inputs) && (1..=limit).contains(&steps),
            Invalid,
            "a sequence is 1 to {limit} steps of {inputs} values, not {count} values"
        );
        let usable = |value: &f32| value.abs() <= MAX_INPUT;
        // A fold vectorises, where a search that stops early does not.
        if !values.iter().fold(true, |all, value| all & usable(value)) {
            for (at, value) in values.iter().enumerate() {
                let (name, step) = (&self.features[at % inputs], at / inputs);
                ensure!(
                    usable(value),
                    Invalid,
                    "feature {name:?} is {value:e} at step {step}"
                );
            }
        }
        Ok(steps)
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut model = f.debug_struct("Model");
        model
            .field("shape", &self.shape())
            .field("classes", &self.classes)
            .finish_non_exhaustive()
    }
}
