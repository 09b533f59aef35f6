//! `whichcca train`: fits a model to a dataset.

mod recipe_args;

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use whichcca_gru::{self as gru, Epoch, Progress};
use whichcca_identify::train::{Corpus, Recipe, Trained, train};
use whichcca_identify::{Classifier, Error};
use whichcca_report::Training;
use whichcca_table::is_table;

use self::recipe_args::RecipeArgs;
use super::dataset_args::{DatasetArgs, Deferred, progress_bar, report_problems};
use super::export::named_model;
use crate::outcome::{Outcome, Usage, warn};
use crate::output::Destination;

/// About this many epochs get a line on standard error.
const EPOCH_LINES: usize = 30;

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
        let check = |path| Deferred::check(Some(path), &inputs);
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
        recipe.fit.checkpoint =
            (!output.is_stream()).then(|| self.output.with_added_extension("checkpoint"));

        let trained = resume_or_restart(&corpus, &recipe, start.as_ref())?;
        output.write(trained.classifier.model().to_bytes()?)?;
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

/// A checkpoint of other settings or data, or a damaged one, gives way to the new run.
fn resume_or_restart(
    corpus: &Corpus,
    recipe: &Recipe,
    start: Option<&Classifier>,
) -> anyhow::Result<Trained> {
    match fit(corpus, recipe, start) {
        Err(Error::Model(gru::Error::File {
            action: "resume from",
            path,
            ..
        })) if path.is_file() => {
            warn(format_args!(
                "{} is not a checkpoint of this run; starting afresh",
                path.display()
            ));
            std::fs::remove_file(path)?;
            Ok(fit(corpus, recipe, start)?)
        }
        Err(Error::Model(gru::Error::Invalid(setting))) => Err(Usage(setting).into()),
        result => Ok(result?),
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
