//! Combines what a host's flows say into one verdict.

use crate::{Classifier, Decision, Evidence, Verdict};

/// The log-likelihoods of n flows are summed and scaled by n to minus this power. 0 would take the
/// flows as independent and 1 as all alike; flows of one host share a path, and so its errors.
pub const CORRELATION: f64 = 0.5;
/// More flows than this refine the mean but add no weight, so that a slight bias of the model
/// cannot grow into certainty.
const MAX_FLOWS: f64 = 16.0;
/// A flow counts only if its likeliest class has this many times an even share of the likelihood,
/// or half of all the likelihood if that is less.
const INFORMATIVE: f64 = 4.0;
/// One flow counts against a class by at most this much log-likelihood.
const MAX_PENALTY: f64 = 10.0;
/// A flow this confident shows by itself that the host runs its algorithm.
const CONFIDENT: f64 = 0.9;

#[derive(Clone, Debug, Default)]
struct Sum {
    log_likelihoods: Vec<f64>,
    flows: u64,
}

impl Sum {
    fn add(&mut self, relative: &[f64]) {
        self.log_likelihoods.resize(relative.len(), 0.0);
        for (sum, value) in self.log_likelihoods.iter_mut().zip(relative) {
            *sum += value;
        }
        self.flows += 1;
    }

    fn decide(&self, classifier: &Classifier) -> Decision {
        if self.flows == 0 {
            return Decision::default();
        }
        let flows = self.flows as f64;
        let scale = flows.min(MAX_FLOWS).powf(1.0 - CORRELATION) / flows;
        let scaled: Vec<_> = self.log_likelihoods.iter().map(|sum| sum * scale).collect();
        classifier.decide(&scaled)
    }
}

/// The evidence of one host's flows.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    all: Sum,
    /// The confident flows, by their algorithm.
    confident: Vec<(String, Sum)>,
}

impl Pool {
    /// Adds a flow, with the decision on it alone.
    pub fn add(&mut self, evidence: &Evidence, own: &Decision) {
        let values = evidence.log_likelihoods.iter();
        let most = values.clone().copied().fold(f64::MIN, f64::max);
        let relative: Vec<_> = values
            .map(|value| (value - most).max(-MAX_PENALTY))
            .collect();
        let best_share = 1.0 / relative.iter().map(|value| value.exp()).sum::<f64>();
        let confident = own.confidence.is_some_and(|odds| odds >= CONFIDENT);
        if confident || best_share >= (INFORMATIVE / relative.len() as f64).min(0.5) {
            self.all.add(&relative);
        }
        if confident {
            let name = own.verdict.as_str();
            let place = self.confident.iter().position(|(known, _)| known == name);
            let place = place.unwrap_or_else(|| {
                self.confident.push((name.into(), Sum::default()));
                self.confident.len() - 1
            });
            self.confident[place].1.add(&relative);
        }
    }

    /// The flows that counted.
    pub fn flows(&self) -> u64 {
        self.all.flows
    }

    /// Each algorithm that a flow showed by itself, and in how many flows; the commonest first.
    pub fn confident(&self) -> Vec<(String, u64)> {
        let counts = self
            .confident
            .iter()
            .map(|(name, sum)| (name.clone(), sum.flows));
        let mut counts: Vec<_> = counts.collect();
        counts.sort_by_key(|&(_, flows)| std::cmp::Reverse(flows));
        counts
    }

    /// The verdict of all the flows. Where confident flows disagree, their sum would describe
    /// neither, so it is the verdict of the commonest kind, and the others stay possible.
    pub fn decide(&self, classifier: &Classifier) -> Decision {
        let mut decision = self.all.decide(classifier);
        let odds = |name: &str| {
            let mut probabilities = decision.probabilities.iter();
            probabilities
                .find(|(class, _)| class == name)
                .map_or(0.0, |found| found.1)
        };
        let leader = self
            .confident
            .iter()
            .max_by(|a, b| (a.1.flows.cmp(&b.1.flows)).then(odds(&a.0).total_cmp(&odds(&b.0))));
        if let Some((_, sum)) = leader
            && (self.confident.len() > 1 || decision.verdict == Verdict::Undetermined)
        {
            decision = sum.decide(classifier);
        }
        for (name, _) in self.confident() {
            if name != decision.verdict.as_str() && !decision.also_possible.contains(&name) {
                decision.also_possible.push(name);
            }
        }
        decision
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Prior;

    /// The pool of some flows, each of which favours one algorithm by so much log-likelihood.
    fn pool(flows: &[(&str, f64, usize)]) -> (Pool, Decision) {
        let classifier = Classifier::built_in().among(Prior::All).unwrap();
        let mut pool = Pool::default();
        for &(name, lead, count) in flows {
            let classes = classifier.classes().iter();
            let evidence = Evidence {
                log_likelihoods: classes
                    .map(|it| if it == name { lead } else { 0.0 })
                    .collect(),
                ..Evidence::default()
            };
            let own = classifier.decide(&evidence.log_likelihoods);
            (0..count).for_each(|_| pool.add(&evidence, &own));
        }
        let decision = pool.decide(&classifier);
        (pool, decision)
    }

    #[test]
    fn many_flows_settle_what_one_cannot() {
        let [one, many] = [1, 12].map(|count| pool(&[("reno", 2.0, count)]).1);
        assert!(one.confidence.unwrap_or(0.0) < 0.8);
        assert_eq!(many.verdict.as_str(), "reno");
        assert!(many.confidence.unwrap() > 0.95);
    }

    #[test]
    fn uninformative_flows_settle_nothing_however_many() {
        let (pool, decision) = pool(&[("reno", 0.7, 100_000)]);
        assert_eq!((pool.flows(), decision.verdict), (0, Verdict::Undetermined));
    }

    #[test]
    fn confident_flows_that_disagree_are_all_shown() {
        let (pool, decision) = pool(&[("bbr", 9.0, 2), ("cubic", 9.0, 3)]);
        assert_eq!(pool.confident(), [("cubic".into(), 3), ("bbr".into(), 2)]);
        assert_eq!(decision.verdict.as_str(), "cubic");
        assert_eq!(decision.also_possible, ["bbr"]);
    }
}
