//! Rates of right, wrong and declined answers.

use std::collections::BTreeMap;

use super::{Answers, Outcome, Question};
use whichcca_judge::Verdict;

/// A verdict with at least this confidence counts as confident.
pub const CONFIDENT: f64 = 0.9;
/// A change counts as found if it is reported within this many seconds of the true one.
const CHANGE_TOLERANCE: f64 = 3.0;

/// So many out of so many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rate {
    /// The cases that count.
    pub hits: usize,
    /// All cases.
    pub total: usize,
}

impl Rate {
    pub(super) fn add(&mut self, hit: bool) {
        self.hits += usize::from(hit);
        self.total += 1;
    }

    /// From 0 to 1, if there are any cases.
    pub fn share(self) -> Option<f64> {
        (self.total > 0).then(|| self.hits as f64 / self.total as f64)
    }

    /// Wilson's 95 % interval. It takes the cases as independent, which two ends of one transfer are not.
    pub fn interval(self) -> Option<(f64, f64)> {
        const Z: f64 = 1.959_964;
        let (share, total) = (self.share()?, self.total as f64);
        let centre = share + Z * Z / (2.0 * total);
        let reach = Z * (share * (1.0 - share) / total + Z * Z / (4.0 * total * total)).sqrt();
        let scale = 1.0 + Z * Z / total;
        Some((
            ((centre - reach) / scale).max(0.0),
            ((centre + reach) / scale).min(1.0),
        ))
    }
}

/// How a set of outcomes went. Unless a field says otherwise, it is out of all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scores {
    /// The verdict is the label.
    pub right: Rate,
    /// The verdict names another algorithm.
    pub wrong: Rate,
    /// The verdict is `undetermined`.
    pub undetermined: Rate,
    /// The verdict is `unknown`.
    pub unknown: Rate,
    /// The label is the verdict, or is also possible beside a named verdict.
    pub covered: Rate,
    /// The verdict is a name with nothing else possible.
    pub single: Rate,
    /// The confidence is [`CONFIDENT`] or more.
    pub confident: Rate,
    /// Of those, the right ones.
    pub confident_right: Rate,
    /// Of the flows that switch algorithm, those with just that change reported, within 3 s.
    pub changes_found: Rate,
    /// Of the flows that do not, those with a change reported.
    pub false_changes: Rate,
    /// For each of [`Question::ALL`].
    answers: [Answers; Question::ALL.len()],
}

impl Scores {
    /// Neither right nor wrong: `undetermined`, or `unknown` where the label is a name.
    pub fn declined(&self) -> Rate {
        Rate {
            hits: self.right.total - self.right.hits - self.wrong.hits,
            ..self.right
        }
    }

    /// How a further question was answered.
    pub fn answers(&self, question: Question) -> Answers {
        self.answers[question as usize]
    }

    /// Adds up `outcomes`.
    pub fn of<'a>(outcomes: impl IntoIterator<Item = &'a Outcome<'a>>) -> Self {
        let mut scores = Self::default();
        for outcome in outcomes {
            let (decision, changes) = (&outcome.assessment.decision, &outcome.assessment.changes);
            let (right, named) = (
                outcome.is_right(),
                matches!(decision.verdict, Verdict::Named(_)),
            );
            let confident = decision
                .confidence
                .is_some_and(|confidence| confidence >= CONFIDENT);
            scores.right.add(right);
            scores.wrong.add(named && !right);
            scores
                .undetermined
                .add(decision.verdict == Verdict::Undetermined);
            scores.unknown.add(decision.verdict == Verdict::Unknown);
            scores
                .covered
                .add(right || named && decision.also_possible.contains(&outcome.item.cca));
            scores
                .single
                .add(named && decision.also_possible.is_empty());
            scores.confident.add(confident);
            if confident {
                scores.confident_right.add(right);
            }
            for question in Question::ALL {
                scores.answers[question as usize].add(question, outcome);
            }
            match &outcome.item.switch {
                Some(truth) => scores.changes_found.add(matches!(
                    changes.as_slice(),
                    [found] if found.verdict == truth.to && (found.time_s - truth.time_s).abs() <= CHANGE_TOLERANCE
                )),
                None => scores.false_changes.add(!changes.is_empty()),
            }
        }
        scores
    }
}

/// How often each label got each verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confusion {
    /// The columns: every label, then the other verdicts that were given.
    pub verdicts: Vec<String>,
    /// Each label, in alphabetical order, with a count for each column.
    pub rows: Vec<(String, Vec<usize>)>,
}

impl Confusion {
    /// The column for outcomes without an answer to a [`Question`].
    pub const NONE: &str = "none";

    /// Counts the verdicts of `outcomes`.
    pub fn of(outcomes: &[Outcome<'_>]) -> Self {
        let mut outcomes: Vec<_> = outcomes.iter().collect();
        outcomes.sort_by_key(|outcome| &outcome.assessment.decision.verdict);
        Self::count(outcomes.iter().map(|outcome| {
            (
                outcome.item.cca.as_str(),
                outcome.assessment.decision.verdict.as_str(),
            )
        }))
    }

    /// Counts the answers to `question`, of the outcomes whose label has one.
    pub fn of_answers(outcomes: &[Outcome<'_>], question: Question) -> Self {
        let pair = |outcome| Some((question.truth(outcome)?, question.answer(outcome)));
        let mut pairs: Vec<_> = outcomes.iter().filter_map(pair).collect();
        pairs.sort_by_key(|&(_, answer)| (answer.is_none(), answer));
        Self::count(
            pairs
                .into_iter()
                .map(|(truth, answer)| (truth, answer.unwrap_or(Self::NONE))),
        )
    }

    /// Takes labels with their answers, sorted by answer.
    fn count<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut counts: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
        let mut given = Vec::new();
        for (label, answer) in pairs {
            *counts.entry(label).or_default().entry(answer).or_default() += 1;
            given.push(answer);
        }
        given.dedup();
        let others = given
            .into_iter()
            .filter(|answer| !counts.contains_key(answer));
        let verdicts: Vec<String> = counts
            .keys()
            .copied()
            .chain(others)
            .map(str::to_owned)
            .collect();
        let row = |(label, row): (&&str, &BTreeMap<&str, usize>)| {
            (
                (*label).to_owned(),
                verdicts
                    .iter()
                    .map(|verdict| row.get(verdict.as_str()).copied().unwrap_or(0))
                    .collect(),
            )
        };
        Self {
            rows: counts.iter().map(row).collect(),
            verdicts,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_wilsons() {
        // Newcombe (1998), example 1.
        let (low, high) = Rate {
            hits: 81,
            total: 263,
        }
        .interval()
        .unwrap();
        assert!((low - 0.2553).abs() < 1e-4 && (high - 0.3662).abs() < 1e-4);
        assert_eq!(Rate::default().interval(), None);
    }
}
