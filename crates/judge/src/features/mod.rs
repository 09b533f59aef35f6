//! What a model sees of a sender. Addresses, ports and file names are no part of it.

mod inputs;
pub mod paper;
pub mod rounds;

use std::borrow::Cow;
use std::ops::Range;

pub use inputs::Inputs;
use serde::{Deserialize, Serialize};
use whichcca_flow::{Direction, Settings};

/// A kind of model input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "set", rename_all = "snake_case")]
pub enum FeatureSet {
    /// The sender's view, one step for each round trip.
    Rounds,
    /// The paper's five columns, one step for each 100 ms.
    Paper(paper::Options),
}

impl FeatureSet {
    /// The name of each feature. A model reads those that its file names: see [`Inputs`].
    pub fn names(self) -> Vec<String> {
        match self {
            Self::Rounds => rounds::FEATURES
                .iter()
                .map(|feature| feature.name.to_owned())
                .collect(),
            Self::Paper(_) => paper::COLUMNS[1..]
                .iter()
                .map(|&name| name.to_owned())
                .collect(),
        }
    }

    /// The tracker's default settings, keeping what this set is made from.
    pub fn settings(self) -> Settings {
        let mut settings = Settings::default();
        settings.intervals = matches!(self, Self::Paper(_));
        settings
    }

    /// The steps of a sender that was tracked with [`Self::settings`].
    pub fn series(self, sender: &Direction) -> Series<'_> {
        match self {
            Self::Rounds => Series::Rounds(rounds::Trace::new(sender)),
            Self::Paper(options) => Series::Paper(paper::rows(sender, options).into()),
        }
    }
}

/// The steps of one sender, in either feature set.
#[derive(Clone, Debug)]
pub enum Series<'a> {
    /// See [`FeatureSet::Rounds`].
    Rounds(rounds::Trace<'a>),
    /// See [`FeatureSet::Paper`].
    Paper(Cow<'a, [paper::Row]>),
}

impl Series<'_> {
    /// The number of steps.
    pub fn len(&self) -> usize {
        match self {
            Self::Rounds(trace) => trace.steps().len(),
            Self::Paper(rows) => rows.len(),
        }
    }

    /// Whether there are no steps.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every feature of some steps, steps by features.
    pub fn inputs(&self, range: Range<usize>) -> Vec<f32> {
        match self {
            Self::Rounds(trace) => trace.inputs(range),
            Self::Paper(rows) => rows[range].iter().flat_map(paper::Row::inputs).collect(),
        }
    }

    /// When a step began, in seconds from the first one.
    pub fn time(&self, step: usize) -> f64 {
        match self {
            Self::Rounds(trace) => {
                whichcca_flow::seconds(trace.steps()[step].start - trace.steps()[0].start)
            }
            Self::Paper(rows) => rows[step].time - rows[0].time,
        }
    }

    /// The steps before which others are missing. No window spans such a gap.
    pub(crate) fn follows_gap(&self, step: usize) -> bool {
        matches!(self, Self::Rounds(trace) if step > 0 && !trace.steps()[step - 1].precedes(&trace.steps()[step]))
    }
}
