//! The features that one model reads, chosen by name so that a set can grow.

use super::FeatureSet;
use crate::{Error, Result};

/// Some features of a [`FeatureSet`], in a model's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inputs {
    /// Each input's position among the set's features.
    columns: Vec<usize>,
    /// The number of the set's features.
    width: usize,
}

impl Inputs {
    /// It is an error to name a feature that `set` lacks.
    pub fn named(set: FeatureSet, names: &[String]) -> Result<Self> {
        let known = set.names();
        let column = |name: &String| {
            known.iter().position(|it| it == name).ok_or_else(|| {
                Error::Setting(format!(
                    "it reads the feature {name:?}, which this release of whichcca lacks"
                ))
            })
        };
        Ok(Self {
            columns: names.iter().map(column).collect::<Result<_>>()?,
            width: known.len(),
        })
    }

    /// The model's inputs out of what [`Series::inputs`](super::Series::inputs) gives.
    pub fn select(&self, all: Vec<f32>) -> Vec<f32> {
        if self.columns.iter().copied().eq(0..self.width) {
            return all;
        }
        let mut chosen = Vec::with_capacity(all.len() / self.width * self.columns.len());
        for step in all.chunks_exact(self.width) {
            chosen.extend(self.columns.iter().map(|&column| step[column]));
        }
        chosen
    }
}
