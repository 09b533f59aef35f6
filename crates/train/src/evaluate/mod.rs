//! Scores a classifier on a dataset.

mod breakdown;
mod questions;
mod scores;

pub use breakdown::{Group, breakdown, telling_columns};
pub use questions::{Answers, Question};
pub use scores::{CONFIDENT, Confusion, Rate, Scores};

use crate::subject::{Subject, load_each};
use whichcca_cause::{Finding, diagnose};
use whichcca_dataset::{Dataset, Label};
use whichcca_error::{Error, Result};
use whichcca_judge::{Assessment, Classifier, JudgeOptions};

/// What the classifier said about one item.
#[derive(Clone, Debug)]
pub struct Outcome<'a> {
    /// The item and its label.
    pub item: &'a Label,
    /// The answer, as `identify` would give it. Changes are timed as the label's are.
    pub assessment: Assessment,
    /// What held the rate down.
    pub finding: Finding,
    /// The steps that the flow had.
    pub steps: usize,
}

impl Outcome<'_> {
    /// Whether the verdict is the label. Declining to answer is never right.
    pub fn is_right(&self) -> bool {
        self.assessment.decision.verdict.as_str() == self.item.cca
    }

    /// Whether the verdict is not the label, or the label has a cause and that was not found.
    pub fn is_miss(&self) -> bool {
        let cause = Question::Cause.truth(self);
        !self.is_right() || cause.is_some() && cause != Question::Cause.answer(self)
    }
}

/// Judges every item on all cores, calling `on_item` after each. With `first_steps`, only that
/// many steps of each flow are seen. Gives the outcomes, and the files that could not be read.
pub fn evaluate<'a>(
    dataset: &'a Dataset,
    classifier: &Classifier,
    first_steps: Option<usize>,
    on_item: &(dyn Fn() + Sync),
) -> (Vec<Outcome<'a>>, Vec<Error>) {
    let (judged, problems) = load_each(&dataset.items, on_item, |_, item| {
        judge(item, classifier, first_steps.unwrap_or(usize::MAX))
    });
    let outcome = |(position, (assessment, finding, steps))| Outcome {
        item: &dataset.items[position],
        assessment,
        finding,
        steps,
    };
    (judged.into_iter().map(outcome).collect(), problems)
}

fn judge(
    item: &Label,
    classifier: &Classifier,
    first_steps: usize,
) -> Result<(Assessment, Finding, usize)> {
    let (mut assessment, finding, steps) = match Subject::load(item, classifier.features())? {
        Subject::Flow { mut sender, delay } => {
            sender.steps.truncate(first_steps);
            sender.intervals.truncate(first_steps);
            let diagnoses = [diagnose(&sender)];
            let options = JudgeOptions::default();
            let mut assessment = classifier
                .judge_diagnosed(&[&sender], &diagnoses, options)
                .swap_remove(0);
            assessment
                .changes
                .iter_mut()
                .for_each(|change| change.time_s += delay);
            (assessment, diagnoses[0].finding, sender.steps.len())
        }
        Subject::Table(mut rows) => {
            rows.truncate(first_steps);
            (
                classifier.judge_table(&rows)?,
                Finding::default(),
                rows.len(),
            )
        }
    };
    assessment.evidence = None;
    Ok((assessment, finding, steps))
}
