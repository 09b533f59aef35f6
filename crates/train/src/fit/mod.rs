//! Fits a model to a dataset.

mod augment;
mod calibrate;
mod corpus;
mod examples;
mod recipe;
mod split;
mod training_files;
mod views;

use std::ops::ControlFlow;

pub use corpus::{ClassSummary, Corpus};
pub use recipe::{Recipe, Split};
pub use training_files::TrainingFiles;
use whichcca_gru::{Dataset as _, Epoch, Model, Progress, Scaling, Score};

use whichcca_error::{Error, Result};
use whichcca_judge::Classifier;
use whichcca_judge::Manifest;

/// Scaling is measured on at most this many examples, evenly spread.
const SCALING_EXAMPLES: usize = 4_000;

/// The result of [`train`].
#[derive(Debug)]
pub struct Trained {
    /// The model, calibrated on the validation data.
    pub classifier: Classifier,
    /// The losses of every epoch.
    pub history: Vec<Epoch>,
    /// The number of the epoch whose weights were kept.
    pub kept_epoch: usize,
    /// The sequences in training, validation and test.
    pub sequences: [usize; 3],
    /// The score on the test sequences, if the split has any.
    pub test: Option<Score>,
}

/// Trains a new model, or goes on from the weights and scaling of `start`, to which it adds any
/// feature that it lacks. It uses all cores, and one seed always gives the same model. `progress` can
/// end the run early.
pub fn train(
    corpus: &Corpus,
    recipe: &Recipe,
    start: Option<&Classifier>,
    progress: impl FnMut(Progress<'_>) -> ControlFlow<()> + Send,
) -> Result<Trained> {
    recipe.check()?;
    if start.is_some_and(|start| start.features() != recipe.features) {
        return Err(Error::Setting(
            "the model to start from reads other features".into(),
        ));
    }
    let known = start.map_or(&[][..], |start| start.model().features());
    let mut added = recipe.input_names();
    added.retain(|name| !known.contains(name));
    let recipe = &Recipe {
        inputs: Some([known, &added].concat()),
        ..recipe.clone()
    };
    let [training, validation, test] = split::split(corpus, recipe)?;
    let classes = corpus.classes().to_vec();
    let inputs = training.spread_inputs(SCALING_EXAMPLES);
    let mut scaling = Scaling::fit(known.len() + added.len(), inputs);
    scaling.mean.drain(..known.len());
    scaling.std.drain(..known.len());
    let seed = recipe.fit.seed;
    let model = match start {
        Some(start) => start
            .model()
            .with_classes(classes, seed)?
            .with_more_features(&added, &scaling)?,
        None => {
            Model::new(classes, added, recipe.hidden, recipe.layers, seed)?.with_scaling(scaling)?
        }
    };
    let fitted = whichcca_gru::fit(model, &training, &validation, &recipe.fit, progress)?;
    let pooled_only = whichcca_gru::FitOptions {
        step_loss: 0.0,
        label_smoothing: 0.0,
        ..recipe.fit.clone()
    };
    let score =
        (!test.is_empty()).then(|| whichcca_gru::evaluate(&fitted.model, &test, &pooled_only));
    let manifest = Manifest {
        features: recipe.features,
        window: recipe.window,
        temperature: 1.0,
        accumulation: 0.0,
        class_shares: training.class_shares(),
    };
    let manifest = calibrate::calibrate(
        &Classifier::new(fitted.model.clone(), &manifest)?,
        &validation,
    );
    Ok(Trained {
        classifier: Classifier::new(fitted.model, &manifest)?,
        history: fitted.history,
        kept_epoch: fitted.kept_epoch,
        sequences: [training.len(), validation.len(), test.len()],
        test: score.transpose()?,
    })
}
