//! From likelihoods to a name, or to declining one.

use super::Classifier;
use crate::algorithm::UNKNOWN;

/// An algorithm this probable cannot be ruled out.
const POSSIBLE: f64 = 0.04;
/// A name this probable is given, however the rest is spread.
const LIKELY: f64 = 0.65;
/// The weights alone never give a name: it must explain the flow this much better than the average class.
const FAVOURED: f64 = 1.1;
/// A less probable name is given only if this few algorithms hold nearly all the probability:
/// the flow then shows a behaviour that they share.
const COINCIDING: (usize, f64) = (4, 0.9);

/// The share of senders taken to run something unheard of that passes for the best-fitting
/// algorithm. A model is often sure of a stranger, and this keeps a rare name from being confident.
const LOOKALIKES: f64 = 0.000_75;

/// The answer for a sender.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    /// This algorithm, by its Linux name.
    Named(String),
    /// The behaviour is visible and fits no known algorithm.
    Unknown,
    /// The capture does not show it.
    #[default]
    Undetermined,
}

impl Verdict {
    /// The algorithm's name, `unknown` or `undetermined`.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Named(name) => name,
            Self::Unknown => UNKNOWN,
            Self::Undetermined => "undetermined",
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

/// A verdict and its odds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// The answer.
    pub verdict: Verdict,
    /// The probability that a named verdict is right.
    pub confidence: Option<f64>,
    /// Other algorithms that cannot be ruled out, the most probable first.
    pub also_possible: Vec<String>,
    /// Every algorithm considered, and `unknown`, the most probable first. Empty if the model was not run.
    pub probabilities: Vec<(String, f64)>,
}

impl Classifier {
    /// The probability of each class, given its log-likelihood.
    pub(super) fn posterior(&self, log_likelihoods: &[f64]) -> Vec<f64> {
        normalized(log_likelihoods, self.weights.iter().copied())
    }

    /// With `unknown`, if the model has it, at least as likely as [`LOOKALIKES`] make it.
    fn hedged(&self, log_likelihoods: &[f64]) -> Vec<f64> {
        let mut hedged = log_likelihoods.to_vec();
        if let Some(unknown) = self.unknown() {
            let considered = self
                .classes()
                .iter()
                .zip(log_likelihoods)
                .filter(|(class, _)| self.prior().considers(class));
            let best = considered.map(|(_, &value)| value).fold(f64::MIN, f64::max);
            let share = self.weights[unknown] / self.weights.iter().sum::<f64>();
            hedged[unknown] = hedged[unknown].max(best + (LOOKALIKES / share).ln());
        }
        hedged
    }

    /// Weighs a log-likelihood for each of [`Self::classes`] by the prior.
    pub fn decide(&self, log_likelihoods: &[f64]) -> Decision {
        let mut probabilities = Vec::new();
        let mut unknown = None;
        for (class, probability) in self
            .classes()
            .iter()
            .zip(self.posterior(&self.hedged(log_likelihoods)))
        {
            if self.prior().considers(class) {
                probabilities.push((class.clone(), probability));
            } else {
                *unknown.get_or_insert(0.0) += probability;
            }
        }
        probabilities.extend(unknown.map(|probability| (UNKNOWN.to_owned(), probability)));
        probabilities.sort_by(|a, b| b.1.total_cmp(&a.1));
        let Some((best, probability)) = probabilities.first().cloned() else {
            return Decision::default();
        };
        let shares = evenly_weighed(log_likelihoods);
        let own = self
            .classes()
            .iter()
            .position(|class| *class == best && class != UNKNOWN);
        let unsupported = own.is_some_and(|own| shares[own] * (shares.len() as f64) < FAVOURED);
        let verdict = match best {
            _ if unsupported || probability < LIKELY && !few_coincide(shares) => {
                Verdict::Undetermined
            }
            best if best != UNKNOWN => Verdict::Named(best),
            _ if probability < LIKELY => Verdict::Undetermined,
            _ => Verdict::Unknown,
        };
        let possible = probabilities.iter().filter(|(name, probability)| {
            *probability >= POSSIBLE && name != UNKNOWN && name != verdict.as_str()
        });
        Decision {
            confidence: matches!(verdict, Verdict::Named(_)).then_some(probability),
            also_possible: possible.map(|(name, _)| name.clone()).collect(),
            verdict,
            probabilities,
        }
    }
}

/// Each class's probability if all were equally likely beforehand.
fn evenly_weighed(log_likelihoods: &[f64]) -> Vec<f64> {
    normalized(log_likelihoods, std::iter::repeat(1.0))
}

fn normalized(log_likelihoods: &[f64], weights: impl Iterator<Item = f64>) -> Vec<f64> {
    let most = log_likelihoods.iter().copied().fold(f64::MIN, f64::max);
    let odds: Vec<f64> = log_likelihoods
        .iter()
        .zip(weights)
        .map(|(value, weight)| (value - most).exp() * weight)
        .collect();
    let total: f64 = odds.iter().sum();
    odds.iter().map(|odds| odds / total).collect()
}

fn few_coincide(mut shares: Vec<f64>) -> bool {
    shares.sort_by(|a, b| b.total_cmp(a));
    shares[..COINCIDING.0.min(shares.len() / 2)]
        .iter()
        .sum::<f64>()
        >= COINCIDING.1
}
