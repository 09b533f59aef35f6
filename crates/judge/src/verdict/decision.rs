//! From likelihoods to a name and a family, or to declining them.

use super::Classifier;
use super::classes::log_mix;
use crate::algorithm::{Family, UNDETERMINED, UNKNOWN};

/// An algorithm this probable cannot be ruled out.
const POSSIBLE: f64 = 0.04;
/// A name, a family or a variant is given only with this probability.
pub(super) const SURE: f64 = 0.8;
/// The prior alone never gives an answer. An algorithm or a family must explain the flow this many
/// times better than its rivals do.
const FAVOURED: f64 = 3.0;
/// An algorithm with this share of the prior is a common one.
const COMMON: f64 = 0.1;
/// No prior makes up for an algorithm that explains the flow this many times better. On the lab's
/// suites, a lower figure begins to cost Reno its name on other stacks than Linux.
const OUTCLASSED: f64 = 5.0;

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
            Self::Undetermined => UNDETERMINED,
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
#[non_exhaustive]
pub struct Decision {
    /// The answer.
    pub verdict: Verdict,
    /// The probability that a named verdict is right.
    pub confidence: Option<f64>,
    /// The kind of algorithm, if the evidence settles it, with or without a name.
    pub family: Option<Family>,
    /// The probability that `family` is right.
    pub family_confidence: Option<f64>,
    /// `bbr1`, or `bbr3` for versions 2 and 3, if the verdict is `bbr` and its version shows.
    pub variant: Option<String>,
    /// Other algorithms that cannot be ruled out, the most probable first.
    pub also_possible: Vec<String>,
    /// Every algorithm considered, and `unknown`, the most probable first. Empty if the model was not run.
    pub probabilities: Vec<(String, f64)>,
}

impl Decision {
    /// Takes the name back, as the flow lacks that algorithm's signs. It stays possible.
    pub(super) fn withdraw_name(&mut self) {
        if let Verdict::Named(name) = std::mem::take(&mut self.verdict) {
            self.also_possible.insert(0, name);
        }
        (self.confidence, self.variant) = (None, None);
    }
}

impl Classifier {
    /// Each class that can be a verdict, and its probability before any evidence.
    pub fn weights(&self) -> Vec<(String, f64)> {
        self.without_evidence().probabilities
    }

    /// What can be said of a flow that shows nothing.
    pub(super) fn without_evidence(&self) -> Decision {
        self.decide(&vec![0.0; self.classes().len()])
    }

    /// The probability of each of [`Self::classes`], given its log-likelihood.
    pub(super) fn posterior(&self, log_likelihoods: &[f64]) -> Vec<f64> {
        let most = log_likelihoods.iter().copied().fold(f64::MIN, f64::max);
        let weighed = log_likelihoods.iter().zip(&self.prior_weights);
        let odds: Vec<_> = weighed
            .map(|(value, weight)| (value - most).exp() * weight)
            .collect();
        let total: f64 = odds.iter().sum();
        odds.iter().map(|odds| odds / total).collect()
    }

    /// The share of `values`, one for each class, that the `chosen` classes have.
    fn share(&self, values: &[f64], chosen: impl Fn(&str) -> bool) -> f64 {
        let of_chosen = self
            .classes()
            .iter()
            .zip(values)
            .filter(|(class, _)| chosen(class));
        of_chosen.map(|(_, value)| value).sum::<f64>() / values.iter().sum::<f64>()
    }

    /// The probability of the `chosen` classes, if it is high and the flow raised it above the prior.
    fn if_settled(&self, posterior: &[f64], chosen: impl Fn(&str) -> bool) -> Option<f64> {
        let (before, after) = (
            self.share(&self.prior_weights, &chosen),
            self.share(posterior, &chosen),
        );
        let favoured = after * (1.0 - before) >= FAVOURED * before * (1.0 - after);
        (after >= SURE && favoured).then_some(after)
    }

    /// Whether the flow itself favours `name` over each common algorithm. Without this, Cubic's
    /// weight would name it in a flow that fits Reno as well. A rare algorithm that behaves the same
    /// is no obstacle, and is only listed as also possible. One that fits far better is an obstacle.
    fn stands_out(&self, name: &str, log_likelihoods: &[f64]) -> bool {
        let Some(own) = self.classes().iter().position(|class| class == name) else {
            return false;
        };
        let total: f64 = self.prior_weights.iter().sum();
        let least_lead = |rival: usize| {
            let is_common =
                self.prior_weights[rival] >= COMMON * total && self.classes()[rival] != UNKNOWN;
            if is_common {
                FAVOURED.ln()
            } else {
                -OUTCLASSED.ln()
            }
        };
        let mut rivals = (0..self.prior_weights.len()).filter(|&other| other != own);
        rivals.all(|rival| log_likelihoods[own] - log_likelihoods[rival] >= least_lead(rival))
    }

    /// Gives every algorithm of `family` the likelihood of the family as a whole, for a flow that
    /// cannot tell them apart.
    pub(super) fn merge(&self, family: Family, log_likelihoods: &mut [f64]) {
        let is_member = |&class: &usize| Family::of(&self.classes()[class]) == Some(family);
        let members = || (0..self.prior_weights.len()).filter(is_member);
        let total: f64 = members().map(|class| self.prior_weights[class]).sum();
        let merged = log_mix(
            members().map(|class| (self.prior_weights[class] / total, log_likelihoods[class])),
        );
        members().for_each(|class| log_likelihoods[class] = merged);
    }

    /// Weighs a log-likelihood for each of [`Self::classes`] by the prior.
    pub fn decide(&self, log_likelihoods: &[f64]) -> Decision {
        let posterior = self.posterior(log_likelihoods);
        let mut probabilities = Vec::new();
        let mut unknown = None;
        for (class, &probability) in self.classes().iter().zip(&posterior) {
            if self.prior().considers(class) {
                probabilities.push((class.clone(), probability));
            } else {
                *unknown.get_or_insert(0.0) += probability;
            }
        }
        probabilities.extend(unknown.map(|probability| (UNKNOWN.to_owned(), probability)));
        probabilities.sort_by(|a, b| b.1.total_cmp(&a.1));
        let Some((best, _)) = probabilities.first() else {
            return Decision::default();
        };
        let confidence = self
            .if_settled(&posterior, |class| class == best && class != UNKNOWN)
            .filter(|_| self.stands_out(best, log_likelihoods));
        let verdict = match confidence {
            Some(_) => Verdict::Named(best.clone()),
            None if unknown >= Some(SURE) => Verdict::Unknown,
            None => Verdict::Undetermined,
        };
        let family = Family::ALL.into_iter().find_map(|family| {
            let is_member = |class: &str| Family::of(class) == Some(family);
            // A name brings its family with it.
            let probability = match is_member(verdict.as_str()) {
                true => self.share(&posterior, is_member),
                false => self.if_settled(&posterior, is_member)?,
            };
            Some((family, probability))
        });
        let possible = probabilities.iter().filter(|(name, probability)| {
            *probability >= POSSIBLE && name != UNKNOWN && name != verdict.as_str()
        });
        Decision {
            confidence,
            family: family.map(|(family, _)| family),
            family_confidence: family.map(|(_, probability)| probability),
            variant: None,
            also_possible: possible.map(|(name, _)| name.clone()).collect(),
            verdict,
            probabilities,
        }
    }
}
