//! `whichcca train`: fits a model to a dataset.

mod recipe_args;

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use whichcca_gru::{self as gru, Epoch, Progress};
use whichcca_identify::train::{Corpus, Recipe, Trained, TrainingFiles, train};
use whichcca_identify::{Classifier, Error};
use whichcca_report::Training;
use whichcca_table::is_table;

use self::recipe_args::RecipeArgs;
use super::dataset_args::{DatasetArgs, DeferredOutput, progress_bar, report_problems};
use super::export::named_model;
use crate::outcome::{Outcome, Usage, warn};
use crate::output::Destination;

/// About this many epochs get a line on standard error.
const EPOCH_LINES: usize = 30;
/// This many interrupted runs with one `-o` can wait to be resumed.
const MAX_CHECKPOINTS: usize = 9;

#[derive(clap::Args)]
pub struct Train {
    #[command(flatten)]
    dataset: DatasetArgs,
    /// The model file. An interrupted run resumes from MODEL.checkpoint
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Fine-tune this model, or `builtin`
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// Also write a page with the loss curves and each algorithm's size and RTT
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    recipe: RecipeArgs,
}

impl Train {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let start = self.from.as_deref().map(named_model).transpose()?;
        let dataset = self.dataset.open()?;
        let inputs = self.dataset.inputs(&dataset);
        let check = |path| DeferredOutput::check(Some(path), &inputs);
        let (output, page) = (
            check(&self.output)?,
            self.report.as_deref().map(check).transpose()?,
        );
        ensure!(
            self.output != Path::new("-"),
            Usage::of("-o: a model needs a file")
        );
        let only_tables = dataset.items.iter().all(|item| is_table(&item.path));
        let mut recipe = self.recipe.recipe(start.as_ref(), only_tables)?;
        let mut problems = report_problems(&dataset.problems);

        let bar = progress_bar(dataset.items.len(), "reading");
        let corpus = Corpus::load(&dataset, &recipe, &|| bar.inc(1))?;
        drop(bar);
        problems.extend(report_problems(&corpus.problems));
        if self.recipe.fits_epochs() {
            recipe.fit.epochs = corpus.enough_epochs(&recipe)?;
        }
        let checkpoints = match output.is_stream() {
            true => Vec::new(),
            false => checkpoints(&self.output),
        };

        let trained = resume_or_start(&corpus, &mut recipe, start.as_ref(), checkpoints)?;
        warn_of_empty_sets(&trained);
        let [training, ..] = corpus.transfers(&recipe)?;
        let learnt = dataset
            .items
            .iter()
            .filter(|item| training.contains(&*item.transfer));
        let mut seen = start.as_ref().map(TrainingFiles::of).unwrap_or_default();
        seen.add(learnt);
        output.write(seen.record_in(trained.classifier.model()).to_bytes()?)?;
        let training = Training {
            corpus: &corpus,
            recipe: &recipe,
            trained: &trained,
            problems: &problems,
        };
        if let Some(page) = page {
            page.write(training.page())?;
        }
        if let Some(checkpoint) = &recipe.fit.checkpoint {
            std::fs::remove_file(checkpoint)?;
        }
        let tables = training.listings().map(|listing| listing.to_string());
        Destination::stdout().write_all(tables.join("\n").as_bytes())?;
        Ok(if problems.is_empty() {
            Outcome::Complete
        } else {
            Outcome::Partial
        })
    }
}

/// Resumes from whichever of `checkpoints` belongs to this run, or else starts in the first that
/// is free. Checkpoints of other settings or data are left for their own runs.
fn resume_or_start(
    corpus: &Corpus,
    recipe: &mut Recipe,
    start: Option<&Classifier>,
    checkpoints: Vec<PathBuf>,
) -> anyhow::Result<Trained> {
    let is_wanted = !checkpoints.is_empty();
    let (existing, free): (Vec<_>, Vec<_>) =
        checkpoints.into_iter().partition(|path| path.is_file());
    let fresh = free.into_iter().next();
    let fresh = (fresh.is_some() || !is_wanted).then_some(fresh);
    for checkpoint in existing.into_iter().map(Some).chain(fresh) {
        recipe.fit.checkpoint = checkpoint;
        match fit(corpus, recipe, start) {
            Err(Error::Model(gru::Error::File {
                action: "resume from",
                path,
                ..
            })) if path.is_file() => {
                warn(format_args!(
                    "{} is not a checkpoint of this run, and is left as it is",
                    path.display()
                ));
            }
            Err(Error::Model(gru::Error::Invalid(setting))) => return Err(Usage(setting).into()),
            result => return Ok(result?),
        }
    }
    bail!(
        "{MAX_CHECKPOINTS} other runs have left their checkpoints; delete one, or choose another -o"
    )
}

/// `MODEL.checkpoint`, `MODEL.checkpoint.2` and so on.
fn checkpoints(model: &Path) -> Vec<PathBuf> {
    let first = model.with_added_extension("checkpoint");
    let others = (2..=MAX_CHECKPOINTS).map(|number| first.with_added_extension(number.to_string()));
    [first.clone()].into_iter().chain(others).collect()
}

/// Says which scores of a run rest on nothing but its training data.
fn warn_of_empty_sets(trained: &Trained) {
    let advice = "add transfers, or give that set a larger share";
    let [_, validation, test] = trained.sequences;
    if validation == 0 {
        warn(format_args!(
            "the validation set is empty, so the model's confidence is not calibrated; {advice}"
        ));
    }
    if test == 0 {
        warn(format_args!(
            "the test set is empty, so no score says how the model does on new transfers; {advice}"
        ));
    }
}

fn fit(corpus: &Corpus, recipe: &Recipe, start: Option<&Classifier>) -> Result<Trained, Error> {
    let (epochs, bar) = (recipe.fit.epochs, progress_bar(1, "training"));
    let say = |line: String| bar.suspend(|| drop(writeln!(std::io::stderr(), "{line}")));
    let mut is_first = true;
    train(corpus, recipe, start, |progress| {
        match progress {
            Progress::Batch {
                epoch, done, total, ..
            } => {
                bar.set_length(epochs.saturating_mul(total) as u64);
                bar.set_position(((epoch - 1) * total + done) as u64);
                if std::mem::take(&mut is_first) && epoch > 1 {
                    bar.reset_eta();
                    say(format!("resuming after epoch {}", epoch - 1));
                }
            }
            Progress::Epoch { record, .. } => {
                if (epochs - record.number) % epochs.div_ceil(EPOCH_LINES) == 0 {
                    say(epoch_line(record, epochs));
                }
            }
        }
        ControlFlow::Continue(())
    })
}

fn epoch_line(record: &Epoch, epochs: usize) -> String {
    let validation = record.validation.map_or_else(String::new, |score| {
        format!(", validation {:.4}", score.loss)
    });
    format!(
        "epoch {}/{epochs}: loss {:.4}{validation}, rate {:.1e}",
        record.number, record.train.loss, record.learning_rate
    )
}
