//! The training loop.

use std::ops::ControlFlow;

use fastrand::Rng;

use super::checkpoint::{Checkpoint, Run};
use super::data::draw;
use super::loss::{Tally, loss_and_gradient};
use crate::error::ensure;
use crate::seed::derive_seed;
use crate::{Dataset, Epoch, Error, FitOptions, Keep, Model, Result, Score, Scratch, Trainer};

/// Batches that are drawn at once, and among which lengths are sorted.
const POOL_BATCHES: usize = 16;
/// Examples that are drawn at once for scoring.
const SCORING_POOL: usize = 512;
/// Keeps the order's random numbers apart from the examples'.
const ORDER_STREAM: u64 = u64::MAX - 1;

/// What [`fit`] reports as it goes.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A step was taken.
    Batch {
        /// Counted from 1.
        epoch: usize,
        /// Batches done in this epoch.
        done: usize,
        /// Batches in an epoch.
        total: usize,
        /// The epoch's training score so far.
        score: Score,
    },
    /// An epoch was finished, and its checkpoint written.
    Epoch {
        /// How it went.
        record: &'a Epoch,
        /// The model as it stands.
        model: &'a Model,
    },
}

/// The result of [`fit`].
#[derive(Debug)]
pub struct Fitted {
    /// The trained model.
    pub model: Model,
    /// Every finished epoch, including those before a resumption.
    pub history: Vec<Epoch>,
    /// The number of the epoch whose weights the model has; for [`Keep::Last`], the last finished.
    pub kept_epoch: usize,
}

/// Trains `model`, new or already trained, on the threads of the current rayon pool.
///
/// The result depends on the seed, but not on the number of threads or on interruptions.
/// `validation` may be empty. `progress` can end the run early by returning `Break`.
pub fn fit(
    model: Model,
    train: &dyn Dataset,
    validation: &dyn Dataset,
    options: &FitOptions,
    mut progress: impl FnMut(Progress) -> ControlFlow<()> + Send,
) -> Result<Fitted> {
    ensure!(
        !train.is_empty(),
        Invalid,
        "there are no examples to train on"
    );
    let mut run = Run {
        trainer: Trainer::new(model, options)?,
        history: Vec::new(),
        best: None,
    };
    // On a thread of the pool, a step starts without a hand-over between threads.
    rayon::scope(|_| -> Result<()> {
        let checkpoint = Checkpoint::open(&mut run, [train, validation], options)?;
        while run.history.len() < options.epochs {
            let Some(mut record) = train_epoch(&mut run, train, options, &mut progress)? else {
                break;
            };
            if !validation.is_empty() {
                record.validation = Some(evaluate(run.trainer.model(), validation, options)?);
            }
            if !record.loss().is_finite() {
                return Err(Error::Diverged(run.trainer.adam.steps));
            }
            run.history.push(record);
            if options.keep == Keep::Best && best_epoch(&run.history) == record.number {
                run.best = Some(run.trainer.model.network.weights.clone());
            }
            if let Some(checkpoint) = &checkpoint {
                checkpoint.save(&run)?;
            }
            if progress(Progress::Epoch {
                record: &record,
                model: run.trainer.model(),
            })
            .is_break()
            {
                break;
            }
        }
        Ok(())
    })?;

    let Run {
        trainer: Trainer { mut model, .. },
        history,
        best,
    } = run;
    let mut kept_epoch = history.len();
    if let Some(weights) = best {
        (model.network.weights, kept_epoch) = (weights, best_epoch(&history));
    }
    Ok(Fitted {
        model,
        history,
        kept_epoch,
    })
}

fn best_epoch(history: &[Epoch]) -> usize {
    history
        .iter()
        .min_by(|a, b| a.loss().total_cmp(&b.loss()))
        .map_or(0, |epoch| epoch.number)
}

/// Returns `None` if the caller ended the run.
fn train_epoch(
    Run {
        trainer, history, ..
    }: &mut Run,
    data: &dyn Dataset,
    options: &FitOptions,
    progress: &mut impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Option<Epoch>> {
    let (epoch, total) = (history.len(), data.len().div_ceil(options.batch_size));
    let steps = (total as u64).saturating_mul(options.epochs as u64);
    let mut rng = Rng::with_seed(derive_seed(
        derive_seed(options.seed, ORDER_STREAM),
        epoch as u64,
    ));
    let mut order: Vec<usize> = (0..data.len()).collect();
    rng.shuffle(&mut order);

    let (mut tally, mut done, mut learning_rate) = (Tally::default(), 0, 0.);
    for pool in order.chunks(POOL_BATCHES * options.batch_size) {
        let mut examples = draw(trainer.model(), data, pool, epoch, options.seed)?;
        if options.bucket_by_length {
            examples.sort_by_key(|example| example.inputs.len());
        }
        let mut batches: Vec<_> = examples.chunks(options.batch_size).collect();
        rng.shuffle(&mut batches);
        for batch in batches {
            let losses = history.iter().map(Epoch::loss);
            learning_rate =
                options
                    .schedule
                    .rate(options.learning_rate, trainer.adam.steps, steps, losses);
            tally.add(trainer.update(batch, learning_rate)?);
            done += 1;
            if progress(Progress::Batch {
                epoch: epoch + 1,
                done,
                total,
                score: tally.score(),
            })
            .is_break()
            {
                return Ok(None);
            }
        }
    }
    Ok(Some(Epoch {
        number: epoch + 1,
        learning_rate,
        train: tally.score(),
        validation: None,
    }))
}

/// Scores a model as validation does: epoch 0 of the data, the options' loss, and no dropout.
pub fn evaluate(model: &Model, data: &dyn Dataset, options: &FitOptions) -> Result<Score> {
    let (mut tally, mut scratch) = (Tally::default(), Scratch::default());
    for pool in (0..data.len()).collect::<Vec<_>>().chunks(SCORING_POOL) {
        let examples = draw(model, data, pool, 0, options.seed)?;
        let sequences: Vec<&[f32]> = examples.iter().map(|example| &*example.inputs).collect();
        for (output, example) in model
            .infer_parallel(&sequences, &mut scratch)?
            .iter_mut()
            .zip(&examples)
        {
            tally.add(loss_and_gradient(output, example, options, 1.));
        }
    }
    Ok(tally.score())
}
