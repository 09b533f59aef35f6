//! Looks up and chooses a dataset's items by their labels.

use std::str::FromStr;

use crate::{Dataset, Error, Label, Result, algorithm};

/// A choice of items, written `COLUMN=V1,V2`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    column: String,
    values: Vec<String>,
}

impl Filter {
    /// See [`Dataset::keep`].
    pub fn apply(&self, dataset: &mut Dataset) -> Result<()> {
        let values: Vec<_> = self.values.iter().map(String::as_str).collect();
        dataset.keep(&self.column, &values)
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (column, values) = text.split_once('=').ok_or_else(|| {
            Error::Setting("write a column and its values, as in tap=sender,receiver".into())
        })?;
        Ok(Self {
            column: column.trim().to_owned(),
            values: values
                .split(',')
                .map(|value| value.trim().to_owned())
                .collect(),
        })
    }
}

fn is_cca(name: &str) -> bool {
    name.eq_ignore_ascii_case("cca")
}

impl Dataset {
    pub(crate) fn column(&self, name: &str) -> Option<usize> {
        self.conditions
            .iter()
            .position(|condition| condition.eq_ignore_ascii_case(name))
    }

    /// An item's cell in the column `name`: `cca`, or one of the conditions.
    pub fn cell<'a>(&self, item: &'a Label, name: &str) -> Option<&'a str> {
        if is_cca(name) {
            return Some(&item.cca);
        }
        item.conditions.get(self.column(name)?).map(AsRef::as_ref)
    }

    /// Refuses a name that is neither `cca` nor a condition, and says which there are.
    pub fn check_column(&self, name: &str) -> Result<()> {
        if is_cca(name) || self.column(name).is_some() {
            return Ok(());
        }
        let names = [&["cca".to_owned()], &self.conditions[..]]
            .concat()
            .join(", ");
        Err(Error::Setting(format!(
            "the labels have no condition {name:?}; they have {names}"
        )))
    }

    /// Keeps the items whose cell in the column `name` is one of `values`, as text or as a number.
    pub fn keep(&mut self, name: &str, values: &[&str]) -> Result<()> {
        self.check_column(name)?;
        let same = |value: &str, cell: &str| {
            value.eq_ignore_ascii_case(cell)
                || is_cca(name) && algorithm::normalize(value) == cell
                || value
                    .parse::<f64>()
                    .is_ok_and(|number| cell.parse() == Ok(number))
        };
        let matches = |item: &&Label| {
            self.cell(item, name)
                .is_some_and(|cell| values.iter().any(|value| same(value, cell)))
        };
        let items: Vec<_> = self.items.iter().filter(matches).cloned().collect();
        if items.is_empty() {
            return Err(Error::Setting(format!(
                "no capture has {name} = {}",
                values.join(" or ")
            )));
        }
        self.items = items;
        Ok(())
    }

    /// Drops the items that run this algorithm at any time. It is an error if none does.
    pub fn leave_out(&mut self, name: &str) -> Result<()> {
        let (name, before) = (algorithm::normalize(name), self.items.len());
        self.items.retain(|item| {
            item.cca != name && item.switch.as_ref().is_none_or(|switch| switch.to != name)
        });
        if self.items.len() == before {
            return Err(Error::Setting(format!(
                "no capture has the algorithm {name:?}"
            )));
        }
        Ok(())
    }
}
