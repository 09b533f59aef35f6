//! From a sender to a verdict.

mod changes;
mod classifier;
mod decision;
mod evidence;
mod prior;
mod reason;
#[cfg(test)]
mod tests;
mod visibility;
mod windows;

pub use changes::Change;
pub use classifier::{Classifier, Manifest};
pub use decision::{Decision, Verdict};
pub use evidence::Evidence;
pub use prior::Prior;
pub use reason::limit_sentence;
use whichcca_flow::Direction;
pub use windows::JudgeOptions;

use self::evidence::StepOutputs;
use crate::features::Series;

/// What is said about one sender.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    /// The verdict and its odds. If the algorithm changed, they are about the first one.
    pub decision: Decision,
    /// When the algorithm changed, and to what.
    pub changes: Vec<Change>,
    /// One line: the evidence, or why there is none and what capture would help.
    pub reason: String,
    /// What the model made of the flow, if it was run.
    pub evidence: Option<Evidence>,
}

/// Whether a sender carried enough data to be of interest: 64 kB, or 64 segments.
pub fn is_bulk(sender: &Direction) -> bool {
    let segment = u64::from(sender.segment_size.unwrap_or(u32::MAX));
    sender.data_span.is_some()
        && (sender.bytes >= 64_000 || sender.bytes >= 64 * segment && sender.bytes >= 16_000)
}

impl Classifier {
    /// Judges a sender that was tracked with [`crate::features::FeatureSet::settings`] of [`Self::features`].
    pub fn judge(&self, sender: &Direction) -> Assessment {
        self.judge_all(&[sender], JudgeOptions::default())
            .swap_remove(0)
    }

    /// As [`Self::judge`], and the evidence has the attention of a long flow's every stretch.
    pub fn judge_in_full(&self, sender: &Direction) -> Assessment {
        let options = JudgeOptions {
            in_full: true,
            ..JudgeOptions::default()
        };
        self.judge_all(&[sender], options).swap_remove(0)
    }

    /// Judges several senders in one pass of the model; each gets the result that [`Self::judge`]
    /// would give it.
    pub fn judge_all(&self, senders: &[&Direction], options: JudgeOptions) -> Vec<Assessment> {
        let worthy: Vec<_> = senders
            .iter()
            .map(|it| visibility::is_worth_judging(it))
            .collect();
        let judged = senders.iter().zip(&worthy).filter(|(_, worthy)| **worthy);
        let series: Vec<_> = judged
            .map(|(sender, _)| self.features().series(sender))
            .collect();
        let mut all_outputs = series.iter().zip(self.read_all(&series, options));
        let conclude = |(&sender, worthy): (&&Direction, bool)| {
            let read = worthy.then(|| all_outputs.next()).flatten();
            match read.map(|(series, outputs)| self.assess(series, outputs)) {
                Some(assessment)
                    if assessment.decision.confidence
                        >= Some(visibility::CONFIDENCE_WHEN_HIDDEN)
                        || !visibility::is_mostly_hidden(sender) =>
                {
                    Assessment {
                        reason: reason::explain(sender, &assessment),
                        ..assessment
                    }
                }
                _ => Assessment {
                    reason: visibility::obstacle(sender),
                    ..Assessment::default()
                },
            }
        };
        senders.iter().zip(worthy).map(conclude).collect()
    }

    /// Judges a saved table of the paper's features. The model must be one of those features.
    pub fn judge_table(&self, rows: &[crate::features::paper::Row]) -> crate::Result<Assessment> {
        if self.features() == crate::features::FeatureSet::Rounds {
            return Err(crate::Error::Setting("this model reads captures; a table of the paper's features needs a model from `train --preset paper`".into()));
        }
        if rows.len() < visibility::MIN_STEPS {
            let reason = format!(
                "only {} rows, and {} are needed",
                rows.len(),
                visibility::MIN_STEPS
            );
            return Ok(Assessment {
                reason,
                ..Assessment::default()
            });
        }
        let series = Series::Paper(rows.into());
        let assessment = self.assess(&series, self.read(&series, JudgeOptions::default()));
        Ok(Assessment {
            reason: format!("{} rows of 100 ms", rows.len()),
            ..assessment
        })
    }

    /// What even a flow too short for a verdict says, to be combined with the same host's other flows.
    pub fn evidence(&self, sender: &Direction) -> Option<Evidence> {
        visibility::is_worth_combining(sender)
            .then(|| self.read(&self.features().series(sender), JudgeOptions::default()))?
            .map(|outputs| outputs.whole(self))
    }

    /// The logits of a whole flow before calibration, and the number of steps that were read.
    pub fn pooled_logits(&self, series: &Series<'_>) -> Option<(Vec<f32>, usize)> {
        let outputs = self.read(series, JudgeOptions::default())?;
        Some((outputs.pool(0..outputs.len()), outputs.len()))
    }

    fn assess(&self, series: &Series<'_>, outputs: Option<StepOutputs>) -> Assessment {
        let Some(outputs) = outputs else {
            return Assessment::default();
        };
        let mut evidence = outputs.whole(self);
        let (opening, changes) = changes::find(self, series, &outputs).unzip();
        if let Some(opening) = opening {
            evidence.log_likelihoods = opening;
        }
        Assessment {
            decision: self.decide(&evidence.log_likelihoods),
            changes: changes.unwrap_or_default(),
            reason: String::new(),
            evidence: Some(evidence),
        }
    }
}
