//! Scores by the conditions in a dataset's labels.

use std::collections::BTreeMap;

use super::{Outcome, Scores};
use crate::dataset::Dataset;

/// A column of numbers with more values than this is cut into quarters.
const MAX_NUMBERS: usize = 6;

/// The outcomes that share a condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The cell, or a range of numbers such as `5 to 20`; empty for an empty cell.
    pub value: String,
    /// How they went.
    pub scores: Scores,
}

/// Groups `outcomes` by the column `name`: `cca`, or one of the dataset's conditions.
pub fn breakdown(dataset: &Dataset, outcomes: &[Outcome<'_>], name: &str) -> Vec<Group> {
    let cell = |outcome: &Outcome<'_>| dataset.cell(outcome.item, name).unwrap_or("").to_owned();
    let number = |cell: &str| cell.parse::<f64>().ok().filter(|number| number.is_finite());
    let mut numbers: Vec<f64> = outcomes
        .iter()
        .filter_map(|outcome| number(&cell(outcome)))
        .collect();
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
    let mut groups: BTreeMap<(usize, String), Vec<&Outcome<'_>>> = BTreeMap::new();
    for outcome in outcomes {
        let cell = cell(outcome);
        let key = match number(&cell).map(|number| edges.partition_point(|&edge| edge <= number)) {
            Some(rank) if in_ranges => {
                let high = edges.get(rank).unwrap_or(&numbers[numbers.len() - 1]);
                (rank, format!("{} to {high}", edges[rank - 1]))
            }
            rank => (rank.unwrap_or(0), cell),
        };
        groups.entry(key).or_default().push(outcome);
    }
    groups
        .into_iter()
        .map(|((_, value), outcomes)| Group {
            value,
            scores: Scores::of(outcomes),
        })
        .collect()
}
