//! `whichcca evaluate`: scores a model on a dataset.

mod rows;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use whichcca_identify::algorithm::{UNDETERMINED, UNKNOWN};
use whichcca_identify::evaluate::{breakdown, evaluate, telling_columns};
use whichcca_identify::train::TrainingFiles;
use whichcca_identify::{Classifier, Prior};
use whichcca_report::Evaluation;

use super::dataset_args::{DatasetArgs, DeferredOutput, progress_bar, report_problems};
use crate::model_args::ModelArgs;
use crate::outcome::{Outcome, Usage, printable, warn};
use crate::output::{Format, OutputArgs};

#[derive(clap::Args)]
pub struct Evaluate {
    #[command(flatten)]
    dataset: DatasetArgs,
    #[command(flatten)]
    model: ModelArgs,
    /// Break the score down by these columns of the labels; `suite+tap` crosses two [default: cca
    /// and a few columns with few values]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    by: Vec<String>,
    /// Show the model only the first N steps of each flow
    #[arg(long, value_name = "N")]
    first_rounds: Option<NonZeroUsize>,
    /// Leave the key logs that the labels name unread, to score QUIC without its secrets
    #[arg(long)]
    no_keylogs: bool,
    /// List the captures that were not right, with the reasons; as data, in place of the scores
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    output: OutputArgs,
    /// Also write the scores as a page
    #[arg(long, value_name = "FILE.html", help_heading = "Output")]
    report: Option<PathBuf>,
}

impl Evaluate {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let classifier = self.model.classifier()?;
        let mut dataset = self.dataset.open()?;
        if self.no_keylogs {
            dataset.items.iter_mut().for_each(|item| item.keylog = None);
        }
        let inputs = self.dataset.inputs(&dataset);
        let path = self.output.output.as_deref();
        let output = DeferredOutput::check(path, &inputs)?;
        let page = self
            .report
            .as_deref()
            .map(|path| DeferredOutput::check(Some(path), &inputs))
            .transpose()?;
        for name in self.by.iter().flat_map(|crossed| crossed.split('+')) {
            dataset
                .check_column(name.trim())
                .map_err(|cause| Usage(format!("--by: {cause}")))?;
        }
        let mut problems = report_problems(&dataset.problems);

        let labels = dataset.items.iter().map(|item| &item.cca);
        let is_name = |label: &&String| ![UNKNOWN, UNDETERMINED].contains(&label.as_str());
        let foreign_labels = labels
            .filter(is_name)
            .filter(|label| !classifier.classes().contains(label));
        for label in BTreeSet::from_iter(foreign_labels) {
            warn(format_args!(
                "the model does not know the label {label:?}, so it cannot get those right"
            ));
        }

        let seen = TrainingFiles::of(&classifier).count_among(&dataset.items);
        if seen > 0 {
            warn(format_args!(
                "at least {seen} of these {} files are the model's own training data, so the scores overstate how it does on new transfers",
                dataset.items.len()
            ));
        }

        let bar = progress_bar(dataset.items.len(), "scoring");
        let first_steps = self.first_rounds.map(NonZeroUsize::get);
        let (outcomes, unread) = evaluate(&dataset, &classifier, first_steps, &|| bar.inc(1));
        drop(bar);
        problems.extend(report_problems(&unread));
        anyhow::ensure!(!outcomes.is_empty(), "no file could be scored");

        let columns = if self.by.is_empty() {
            telling_columns(&dataset)
        } else {
            self.by.clone()
        };
        let grouped = |name: &String| (name.clone(), breakdown(&dataset, &outcomes, name));
        let evaluation = Evaluation {
            subject: &self.subject(&classifier, outcomes.len()),
            outcomes: &outcomes,
            breakdowns: &columns.iter().map(grouped).collect::<Vec<_>>(),
            problems: &problems,
        };
        if let Some(page) = page {
            page.write(evaluation.page())?;
        }
        if self.output.format(Format::Table) == Format::Table {
            let listings = evaluation
                .listings()
                .into_iter()
                .chain(self.list.then(|| evaluation.misses()));
            let tables: String = listings.map(|listing| format!("\n{listing}")).collect();
            output.write(format!("{}\n{tables}", printable(evaluation.subject)))?;
        } else if self.list {
            rows::misses(&self.output, &outcomes)?;
        } else {
            rows::scores(&self.output, &outcomes, evaluation.breakdowns)?;
        }
        Ok(if problems.is_empty() {
            Outcome::Complete
        } else {
            Outcome::Partial
        })
    }

    fn subject(&self, classifier: &Classifier, captures: usize) -> String {
        let model = self.model.model.as_ref();
        let model = model.map_or_else(
            || "The built-in model".into(),
            |path| path.display().to_string(),
        );
        let weights = match classifier.prior() {
            Prior::Internet => "algorithms weighed by how common they are".into(),
            Prior::All => "all algorithms weighed equally".into(),
            Prior::Among(names) => format!("among {}", names.join(", ")),
        };
        let part = self
            .first_rounds
            .map_or_else(String::new, |steps| format!("the first {steps} steps of "));
        format!("{model} on {part}{captures} captures, {weights}")
    }
}
