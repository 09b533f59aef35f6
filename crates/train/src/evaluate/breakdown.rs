//! Scores by the conditions in a dataset's labels.

use std::collections::{BTreeMap, BTreeSet};

use super::{Outcome, Question, Scores};
use whichcca_dataset::Dataset;

/// A column of numbers with more values than this is cut into quarters.
const MAX_NUMBERS: usize = 6;
/// The columns that say what held the transfers and where their captures come from.
const ORIGINS: [&str; 4] = ["cause", "suite", "tap", "source"];
/// A dataset that has none of [`ORIGINS`] is broken down by up to this many other columns.
const MAX_COLUMNS: usize = 3;
/// Such a column may have at most this many values.
const MAX_VALUES: usize = 12;

/// The outcomes that share a condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The cell, or a range of numbers such as `5 to 20`; empty for an empty cell. Crossed
    /// columns' values are joined by ` + `.
    pub value: String,
    /// How they went.
    pub scores: Scores,
    /// How often each verdict was given.
    pub verdicts: BTreeMap<String, usize>,
    /// How often each cause was found.
    pub causes: BTreeMap<String, usize>,
}

impl Group {
    /// Adds up `outcomes` under the name `value`.
    pub fn of<'a>(value: String, outcomes: impl Iterator<Item = &'a Outcome<'a>> + Clone) -> Self {
        let (mut verdicts, mut causes) = (BTreeMap::new(), BTreeMap::new());
        for outcome in outcomes.clone() {
            *verdicts
                .entry(outcome.assessment.decision.verdict.to_string())
                .or_default() += 1;
            if let Some(cause) = Question::Cause.answer(outcome) {
                *causes.entry(cause.to_owned()).or_default() += 1;
            }
        }
        Self {
            value,
            scores: Scores::of(outcomes),
            verdicts,
            causes,
        }
    }
}

/// The columns worth a breakdown when none is asked for: `cca`, and a few with few values.
pub fn telling_columns(dataset: &Dataset) -> Vec<String> {
    let values = |name: &str| {
        let cells = dataset
            .items
            .iter()
            .filter_map(|item| dataset.cell(item, name));
        cells.collect::<BTreeSet<_>>().len()
    };
    let mut names: Vec<&str> = ORIGINS
        .into_iter()
        .filter(|name| values(name) > 0)
        .collect();
    if names.is_empty() {
        let few = 2..=MAX_VALUES.min(dataset.items.len() / 2);
        let all = dataset.conditions.iter().map(String::as_str);
        names.extend(
            all.filter(|name| few.contains(&values(name)))
                .take(MAX_COLUMNS),
        );
    }
    names.retain(|name| values(name) > 1);
    ["cca"]
        .into_iter()
        .chain(names)
        .map(str::to_owned)
        .collect()
}

/// Groups `outcomes` by the column `name`: `cca`, a condition, or several crossed, as in `suite+tap`.
pub fn breakdown(dataset: &Dataset, outcomes: &[Outcome<'_>], name: &str) -> Vec<Group> {
    let columns: Vec<_> = name
        .split('+')
        .map(|name| keys(dataset, outcomes, name.trim()))
        .collect();
    let mut groups: BTreeMap<Vec<&(usize, String)>, Vec<&Outcome<'_>>> = BTreeMap::new();
    for (position, outcome) in outcomes.iter().enumerate() {
        let key = columns.iter().map(|keys| &keys[position]).collect();
        groups.entry(key).or_default().push(outcome);
    }
    let groups = groups.into_iter().map(|(key, outcomes)| {
        let values: Vec<_> = key.iter().map(|(_, value)| value.as_str()).collect();
        Group::of(values.join(" + "), outcomes.into_iter())
    });
    groups.collect()
}

/// Each outcome's value in one column, after a rank that puts numbers in order.
fn keys(dataset: &Dataset, outcomes: &[Outcome<'_>], name: &str) -> Vec<(usize, String)> {
    let cells = outcomes
        .iter()
        .map(|outcome| dataset.cell(outcome.item, name).unwrap_or(""));
    let number = |cell: &str| cell.parse::<f64>().ok().filter(|number| number.is_finite());
    let mut numbers: Vec<f64> = cells.clone().filter_map(number).collect();
    numbers.sort_by(f64::total_cmp);
    let mut edges = numbers.clone();
    edges.dedup();
    let in_ranges = edges.len() > MAX_NUMBERS;
    if in_ranges {
        edges = (0..4)
            .map(|quarter| numbers[numbers.len() * quarter / 4])
            .collect();
        edges.dedup();
    }
    let key = |cell: &str| match number(cell)
        .map(|number| edges.partition_point(|&edge| edge <= number))
    {
        Some(rank) if in_ranges => {
            let high = edges.get(rank).unwrap_or(&numbers[numbers.len() - 1]);
            (rank, format!("{} to {high}", edges[rank - 1]))
        }
        rank => (rank.unwrap_or(0), cell.to_owned()),
    };
    cells.map(key).collect()
}
