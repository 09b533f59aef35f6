//! The answers beside the verdict that a label can be held against.

use whichcca_cause::Cause;
use whichcca_judge::algorithm::Family;

use super::{Outcome, Rate};

/// What is asked of a flow, besides its algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// The algorithm's family, which follows from `cca`.
    Family,
    /// The algorithm's version, where the labels have a `variant`.
    Variant,
    /// What held the rate down, where the labels have a `cause`.
    Cause,
    /// The side on which that cause lies.
    LimitedBy,
}

impl Question {
    /// Every question.
    pub const ALL: [Self; 4] = [Self::Family, Self::Variant, Self::Cause, Self::LimitedBy];

    /// The field of `identify` that answers it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Family => "family",
            Self::Variant => "variant",
            Self::Cause => "cause",
            Self::LimitedBy => "limited_by",
        }
    }

    /// The label's answer, if it has one.
    pub fn truth<'a>(self, outcome: &'a Outcome<'_>) -> Option<&'a str> {
        let label = outcome.item;
        match self {
            Self::Family => Family::of(&label.cca).map(Family::name),
            Self::Variant => label.variant.as_deref(),
            Self::Cause => label.cause.as_deref(),
            Self::LimitedBy => Some(Cause::named(label.cause.as_deref()?)?.side().name()),
        }
    }

    /// The answer that was given, if any was.
    pub fn answer<'a>(self, outcome: &'a Outcome<'_>) -> Option<&'a str> {
        let decision = &outcome.assessment.decision;
        match self {
            Self::Family => decision.family.map(Family::name),
            Self::Variant => decision.variant.as_deref(),
            Self::Cause => Some(outcome.finding.cause?.name()),
            Self::LimitedBy => Some(outcome.finding.side?.name()),
        }
    }
}

/// How one question was answered, out of the outcomes whose label answers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answers {
    /// The answer is the label's.
    pub right: Rate,
    /// It is another.
    pub wrong: Rate,
    /// None was given.
    pub none: Rate,
}

impl Answers {
    pub(super) fn add(&mut self, question: Question, outcome: &Outcome<'_>) {
        if let Some(truth) = question.truth(outcome) {
            let answer = question.answer(outcome);
            self.right.add(answer == Some(truth));
            self.wrong.add(answer.is_some_and(|answer| answer != truth));
            self.none.add(answer.is_none());
        }
    }
}
