//! A model, what it reads, and how its classes are weighed.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use whichcca_gru::{Description, Model};

use super::Prior;
use super::classes::Classes;
use crate::features::{FeatureSet, Inputs};
use crate::{Error, Result};

const BUILT_IN: &[u8] = include_bytes!("../../model/builtin.safetensors");

/// Unpacked on first use, which can then overlap the start of reading.
static BUILT_IN_MODEL: LazyLock<Model> =
    LazyLock::new(|| Model::from_bytes(BUILT_IN).expect("the built-in model is valid"));

/// What a model file says beyond the network, in its `extra` entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The set that the model's inputs are chosen from.
    pub features: FeatureSet,
    /// The most steps that the network reads at once.
    pub window: usize,
    /// What logits are divided by, so that probabilities hold on flows not trained on.
    pub temperature: f64,
    /// Logits are also multiplied by the number of windows read, to this power: 0 if a flow's
    /// windows only repeat each other, and 1 if they were independent.
    #[serde(default)]
    pub accumulation: f64,
    /// Each of the network's classes' share of the training data. It is divided out, so that any prior can take its place.
    pub class_shares: Vec<f64>,
}

impl Manifest {
    /// What the pooled logits of so many steps are multiplied by.
    pub fn gain(&self, steps: usize) -> f64 {
        (steps as f64 / self.window as f64)
            .max(1.0)
            .powf(self.accumulation)
            / self.temperature
    }
}

/// Names the algorithm of a sender. It is cheap to clone, and can be shared between threads.
#[derive(Clone)]
pub struct Classifier {
    /// `None` for the built-in one.
    model: Option<Arc<Model>>,
    pub(super) classes: Arc<Classes>,
    pub(super) manifest: Manifest,
    inputs: Inputs,
    prior: Prior,
    /// The prior weight of each class.
    pub(super) prior_weights: Vec<f64>,
}

impl Classifier {
    /// The model that is built in, with the default prior.
    pub fn built_in() -> Self {
        let description = Description::from_bytes(BUILT_IN).expect("the built-in model is valid");
        Self::described(description, None).expect("the built-in model has today's features")
    }

    /// A model file, with the default prior.
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_model(Model::load(path)?).map_err(|problem| Error::dataset(path, problem))
    }

    /// A model that `train` made, with the default prior.
    pub fn from_model(model: Model) -> Result<Self> {
        let description = Description {
            classes: model.classes().to_vec(),
            features: model.features().to_vec(),
            extra: model.extra.clone(),
        };
        Self::described(description, Some(model))
    }

    fn described(description: Description, model: Option<Model>) -> Result<Self> {
        let Description {
            classes,
            features,
            extra,
        } = description;
        let unusable =
            |why: &dyn std::fmt::Display| Error::Setting(format!("not a usable model: {why}"));
        let manifest = Manifest::deserialize(&extra).map_err(|cause| unusable(&cause))?;
        let inputs =
            Inputs::named(manifest.features, &features).map_err(|cause| unusable(&cause))?;
        let sane = |value: &f64| (1e-9..=1e9).contains(value);
        if !(1..=Model::MAX_STEPS).contains(&manifest.window)
            || !(0.0..=1.0).contains(&manifest.accumulation)
            || manifest.class_shares.len() != classes.len()
            || !manifest
                .class_shares
                .iter()
                .chain([&manifest.temperature])
                .all(sane)
        {
            return Err(unusable(
                &"its window, calibration or class shares are out of range",
            ));
        }
        let classes = Classes::new(&classes);
        let prior_weights = Prior::Internet.weights(&classes.names)?;
        Ok(Self {
            model: model.map(Arc::new),
            classes: classes.into(),
            manifest,
            inputs,
            prior: Prior::Internet,
            prior_weights,
        })
    }

    /// A network that has just been fitted, with what its file will say of it.
    pub fn new(mut model: Model, manifest: &Manifest) -> Result<Self> {
        model.extra =
            serde_json::to_value(manifest).map_err(|cause| Error::Setting(cause.to_string()))?;
        Self::from_model(model)
    }

    /// The same model with another prior. It is an error to name an algorithm that it lacks.
    pub fn among(mut self, prior: Prior) -> Result<Self> {
        self.prior_weights = prior.weights(self.classes())?;
        self.prior = prior;
        Ok(self)
    }

    /// The network, to save or export.
    pub fn model(&self) -> &Model {
        self.model.as_deref().unwrap_or_else(|| &BUILT_IN_MODEL)
    }

    /// What the model reads.
    pub fn features(&self) -> FeatureSet {
        self.manifest.features
    }

    /// The features of [`Self::features`] that the model was trained on.
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// The algorithms that it knows, perhaps with `unknown`.
    pub fn classes(&self) -> &[String] {
        &self.classes.names
    }

    /// How the algorithms are weighed.
    pub fn prior(&self) -> &Prior {
        &self.prior
    }

    /// How the model is run and calibrated.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }
}

impl std::fmt::Debug for Classifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Classifier")
            .field("classes", &self.classes())
            .field("prior", &self.prior)
            .finish_non_exhaustive()
    }
}
