//! From a sender to a verdict.

mod changes;
mod classes;
mod classifier;
mod decision;
mod evidence;
mod explain;
mod prior;
mod signs;
#[cfg(test)]
mod tests;
mod visibility;
mod windows;

use std::borrow::Cow;

pub use changes::Change;
pub use classifier::{Classifier, Manifest};
pub use decision::{Decision, Verdict};
pub use evidence::Evidence;
pub use prior::Prior;
use whichcca_cause::{Diagnosis, diagnose};
use whichcca_flow::Direction;
pub use windows::JudgeOptions;

use self::evidence::StepOutputs;
use self::visibility::{MIN_STEPS, MIN_STEPS_WITHOUT_UNDETERMINED, Visibility};
use crate::algorithm::Family;
use crate::features::Series;
use crate::features::rounds::Trace;

/// What is said about one sender.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Assessment {
    /// The verdict and its odds. If the algorithm changed, they are about the first one.
    pub decision: Decision,
    /// When the algorithm changed, and to what.
    pub changes: Vec<Change>,
    /// One line: the evidence, or why there is none and what capture would help.
    pub reason: String,
    /// Whether there is no name because the transfer ended before its algorithm showed.
    pub is_too_short: bool,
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

    /// Judges several senders in one pass of the model; each gets the result that [`Self::judge`]
    /// would give it.
    pub fn judge_all(&self, senders: &[&Direction], options: JudgeOptions) -> Vec<Assessment> {
        let diagnoses: Vec<_> = senders.iter().map(|sender| diagnose(sender)).collect();
        self.judge_diagnosed(senders, &diagnoses, options)
    }

    /// As [`Self::judge_all`], for a caller that already has each sender's diagnosis.
    pub fn judge_diagnosed(
        &self,
        senders: &[&Direction],
        diagnoses: &[Diagnosis],
        options: JudgeOptions,
    ) -> Vec<Assessment> {
        let least = if self.classes.has_undetermined() {
            MIN_STEPS
        } else {
            MIN_STEPS_WITHOUT_UNDETERMINED
        };
        self.judge_with(senders, diagnoses, least, options)
    }

    /// Runs the model on the senders that have `least` telling steps.
    fn judge_with(
        &self,
        senders: &[&Direction],
        diagnoses: &[Diagnosis],
        least: usize,
        options: JudgeOptions,
    ) -> Vec<Assessment> {
        let visibilities: Vec<_> = senders
            .iter()
            .zip(diagnoses)
            .map(|(sender, diagnosis)| Visibility::of(sender, diagnosis))
            .collect();
        let judged = senders
            .iter()
            .zip(&visibilities)
            .filter(|(_, seen)| seen.has(least));
        let series: Vec<_> = judged
            .map(|(sender, _)| self.features().series(sender))
            .collect();
        let mut all_outputs = series.iter().zip(self.read_all(&series, options));
        let conclude = |(&sender, visibility): (&&Direction, &Visibility)| {
            let read = visibility.has(least).then(|| all_outputs.next()).flatten();
            let Some((series, Some(mut outputs))) = read else {
                let mut assessment = Assessment::default();
                if is_bulk(sender) {
                    assessment.decision.also_possible = self.without_evidence().also_possible;
                }
                visibility.obstacle(sender, least).explain(&mut assessment);
                return assessment;
            };
            let trace = match series {
                Series::Rounds(trace) => {
                    outputs.keep_votes(&visibility.telling);
                    Cow::Borrowed(trace)
                }
                Series::Paper(_) => Cow::Owned(Trace::new(sender)),
            };
            // The sizes of QUIC's ACKs show losses, but too roughly to tell one sawtooth from another.
            let blurred = (sender.is_opaque() && visibility.is_blind).then_some(Family::LossBased);
            let mut assessment = self.assess(series, &outputs, blurred);
            explain::explain(&mut assessment, sender, &trace, visibility);
            assessment
        };
        senders.iter().zip(&visibilities).map(conclude).collect()
    }

    /// Judges a saved table of the paper's features. The model must be one of those features.
    pub fn judge_table(&self, rows: &[crate::features::paper::Row]) -> crate::Result<Assessment> {
        if self.features() == crate::features::FeatureSet::Rounds {
            return Err(crate::Error::Setting("this model reads captures; a table of the paper's features needs a model from `train --preset paper`".into()));
        }
        if rows.len() < MIN_STEPS_WITHOUT_UNDETERMINED {
            let reason = format!(
                "only {} rows, and {} are needed",
                rows.len(),
                MIN_STEPS_WITHOUT_UNDETERMINED
            );
            return Ok(Assessment {
                reason,
                ..Assessment::default()
            });
        }
        let series = Series::Paper(rows.into());
        let outputs = self.read(&series, JudgeOptions::default());
        let assessment = outputs
            .map(|outputs| self.assess(&series, &outputs, None))
            .unwrap_or_default();
        Ok(Assessment {
            reason: format!("{} rows of 100 ms", rows.len()),
            ..assessment
        })
    }

    /// What even a flow too short for a verdict says, to be combined with the same host's other flows.
    pub fn evidence(&self, sender: &Direction) -> Option<Evidence> {
        self.judge_with(
            &[sender],
            &[diagnose(sender)],
            MIN_STEPS,
            JudgeOptions::default(),
        )
        .swap_remove(0)
        .evidence
    }

    /// The logits of a whole flow before calibration, and the number of steps that were read.
    pub fn pooled_logits(&self, series: &Series<'_>) -> Option<(Vec<f32>, usize)> {
        let outputs = self.read(series, JudgeOptions::default())?;
        Some((outputs.pool(0..outputs.len()), outputs.len()))
    }

    /// The algorithms of a `blurred` family are not told apart, and then no change is looked for.
    fn assess(
        &self,
        series: &Series<'_>,
        outputs: &StepOutputs,
        blurred: Option<Family>,
    ) -> Assessment {
        let found = blurred
            .is_none()
            .then(|| changes::find(self, series, outputs));
        let (first_stretch, changes) = found.flatten().unzip();
        let of_classes = outputs.fit(self, first_stretch.unwrap_or(0..outputs.len()));
        let mut log_likelihoods = self.classes.fold(&of_classes);
        if let Some(family) = blurred {
            self.merge(family, &mut log_likelihoods);
        }
        let mut decision = self.decide(&log_likelihoods);
        let variant = self.classes.variant(decision.verdict.as_str(), &of_classes);
        decision.variant = variant.filter(|it| it.1 >= decision::SURE).map(|it| it.0);
        Assessment {
            decision,
            changes: changes.unwrap_or_default(),
            evidence: Some(Evidence {
                log_likelihoods,
                attention: outputs.attention(),
            }),
            ..Assessment::default()
        }
    }
}
