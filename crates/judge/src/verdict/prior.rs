//! How likely each algorithm is before a flow is seen.

use std::str::FromStr;

use crate::algorithm::{self, UNKNOWN};
use crate::{Error, Result};

/// The prior weight of `unknown` under [`Prior::Among`], where each listed algorithm has 1.
const STRANGER: f64 = 0.25;
/// The prior weight of an algorithm that is not listed. It is above 0 so that a flow that plainly
/// runs that algorithm comes out `unknown`, and not as the nearest name on the list.
const LEFT_OUT: f64 = 0.001;

/// Which algorithms are considered, and how they are weighed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Prior {
    /// All, by how common they are: see [`algorithm::ALGORITHMS`].
    #[default]
    Internet,
    /// All, equally.
    All,
    /// Only these, equally.
    Among(Vec<String>),
}

impl Prior {
    /// Whether `class` can be a named verdict.
    pub(super) fn considers(&self, class: &str) -> bool {
        class != UNKNOWN
            && !matches!(self, Self::Among(names) if !names.iter().any(|name| name == class))
    }

    pub(super) fn weights(&self, classes: &[String]) -> Result<Vec<f64>> {
        if let Self::Among(names) = self
            && let Some(stranger) = names.iter().find(|name| !classes.contains(name))
        {
            return Err(Error::Setting(format!(
                "the model does not know {stranger:?}; it knows {}",
                classes.join(", ")
            )));
        }
        let weight = |class: &String| match self {
            Self::Internet => algorithm::internet_weight(class),
            _ if self.considers(class) => 1.0,
            Self::All => 1.0,
            Self::Among(_) if class == UNKNOWN => STRANGER,
            Self::Among(_) => LEFT_OUT,
        };
        Ok(classes.iter().map(weight).collect())
    }
}

impl FromStr for Prior {
    type Err = Error;

    /// `all`, `internet`, or names set off by commas.
    fn from_str(text: &str) -> Result<Self> {
        let names = text.split(',').map(algorithm::normalize);
        let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        match names.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] => Err(Error::Setting(
                "name at least one algorithm, or `all`".into(),
            )),
            ["all"] => Ok(Self::All),
            ["internet"] => Ok(Self::Internet),
            _ => Ok(Self::Among(names)),
        }
    }
}
