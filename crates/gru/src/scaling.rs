//! Standardising the inputs.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;

/// A deviation below this marks a constant feature.
const MIN_STD: f32 = 1e-9;
/// The largest input, mean or deviation. With [`MIN_STD`], it keeps every sum finite.
pub(crate) const MAX_INPUT: f32 = 1e15;

/// What a model does to each input before the network sees it: `(value - mean) / std`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// One for each feature.
    pub mean: Vec<f32>,
    /// One for each feature; positive.
    pub std: Vec<f32>,
}

impl Scaling {
    /// Leaves the inputs as they are.
    pub fn identity(inputs: usize) -> Self {
        Self {
            mean: vec![0.; inputs],
            std: vec![1.; inputs],
        }
    }

    /// Measures each feature over every step of the sequences. A constant one gets a `std` of 1.
    pub fn fit(inputs: usize, sequences: impl IntoIterator<Item = impl AsRef<[f32]>>) -> Self {
        // Welford's method, as a feature's mean can be far larger than its deviation.
        let mut moments = vec![(0f64, 0f64); inputs];
        let mut steps = 0f64;
        for sequence in sequences {
            for step in sequence.as_ref().chunks_exact(inputs.max(1)) {
                steps += 1.;
                for ((mean, squares), &value) in moments.iter_mut().zip(step) {
                    let distance = f64::from(value) - *mean;
                    *mean += distance / steps;
                    *squares += distance * (f64::from(value) - *mean);
                }
            }
        }
        let finish = |(mean, squares): (f64, f64)| {
            let std = (squares / steps.max(1.)).sqrt() as f32;
            (mean as f32, if std < MIN_STD { 1. } else { std })
        };
        let (mean, std) = moments.into_iter().map(finish).unzip();
        Self { mean, std }
    }

    pub(crate) fn check(&self, features: &[String]) -> Result<()> {
        let (inputs, means, stds) = (features.len(), self.mean.len(), self.std.len());
        ensure!(
            means == inputs && stds == inputs,
            Invalid,
            "the scaling has {means} means and {stds} deviations for {inputs} features"
        );
        for ((name, mean), std) in features.iter().zip(&self.mean).zip(&self.std) {
            ensure!(
                mean.abs() <= MAX_INPUT && (MIN_STD..=MAX_INPUT).contains(std),
                Invalid,
                "feature {name:?} cannot be scaled with mean {mean} and deviation {std}"
            );
        }
        Ok(())
    }

    pub(crate) fn apply(&self, step: &[f32], scaled: &mut [f32]) {
        let parameters = self.mean.iter().zip(&self.std);
        for ((scaled, value), (mean, std)) in scaled.iter_mut().zip(step).zip(parameters) {
            *scaled = crate::math::flush_tiny((value - mean) / std);
        }
    }
}
