//! Orders rows by a named column.

use std::cmp::Reverse;

use crate::{Column, Kind, Value};

/// The name is not that of a column with one value a cell.
#[derive(Debug, thiserror::Error)]
#[error("cannot sort by `{name}`; choose from {choices}")]
pub struct SortError {
    name: String,
    choices: String,
}

/// A column to sort by, and a direction.
pub struct SortKey<T> {
    column: Column<T>,
    descending: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Number(i64),
    Text(String),
}

impl<T> SortKey<T> {
    /// Finds the column `name`, in any letter case. `-name` sorts from the largest down.
    pub fn parse(columns: &[Column<T>], name: &str) -> Result<Self, SortError> {
        let bare = name.strip_prefix('-').unwrap_or(name);
        let sortable = || columns.iter().filter(|column| !column.kind.is_nested());
        match sortable().find(|column| column.name.eq_ignore_ascii_case(bare)) {
            Some(column) => Ok(Self {
                column: column.clone(),
                descending: bare != name,
            }),
            None => Err(SortError {
                name: bare.into(),
                choices: sortable()
                    .map(|column| &*column.name)
                    .collect::<Vec<_>>()
                    .join(", "),
            }),
        }
    }

    /// Sorts `rows`. Equal ones keep their order, and nulls go last in either direction.
    pub fn sort(&self, rows: &mut [T]) {
        if self.descending {
            rows.sort_by_cached_key(|row| Reverse(self.rank(row)));
        } else {
            // `Err` sorts after every `Ok`.
            rows.sort_by_cached_key(|row| self.rank(row).ok_or(()));
        }
    }

    fn rank(&self, row: &T) -> Option<Rank> {
        match self.column.get(row) {
            value if self.column.kind == Kind::Float => {
                // IEEE 754's total order: a negative number's other bits count downwards.
                let bits = value.as_float()?.to_bits() as i64;
                Some(Rank::Number(if bits < 0 { bits ^ i64::MAX } else { bits }))
            }
            Value::Int(number) | Value::Time(number) => Some(Rank::Number(number)),
            Value::Bool(truth) => Some(Rank::Number(truth.into())),
            value => Some(Rank::Text(value.as_text(&mut String::new())?.into())),
        }
    }
}
