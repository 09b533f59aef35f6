//! What a census knows of one group of senders, and the rows that follow from it.

use std::cmp::Reverse;

use super::CensusRow;
use super::mixture::{Mixture, Shares};
use crate::{Classifier, Verdict};

/// The algorithms that a census estimates: those that can be a verdict, and `unknown`.
pub(super) struct Algorithms {
    verdicts: Vec<Verdict>,
    /// The probability of each before any evidence.
    pub prior: Vec<f64>,
    /// For each, the positions of its classes in the model. `unknown` has all that are not considered.
    classes: Vec<Vec<usize>>,
    /// The position of the model's own class `unknown`.
    unknown_class: Option<usize>,
}

impl Algorithms {
    pub fn of(classifier: &Classifier) -> Self {
        let (names, prior): (Vec<_>, _) = classifier.weights().into_iter().unzip();
        let unknown = Verdict::Unknown.as_str();
        let classes_of = |name: &String| {
            let belongs = |class| class == name || name == unknown && !names.contains(class);
            let classes = classifier.classes();
            (0..classes.len())
                .filter(|&at| belongs(&classes[at]))
                .collect()
        };
        let classes = names.iter().map(classes_of).collect();
        let verdict = |name| {
            if name == unknown {
                Verdict::Unknown
            } else {
                Verdict::Named(name)
            }
        };
        Self {
            verdicts: names.into_iter().map(verdict).collect(),
            prior,
            classes,
            unknown_class: classifier.classes().iter().position(|it| it == unknown),
        }
    }

    /// From the model's classes to these algorithms. One with several classes gets their mean.
    pub fn log_likelihoods(&self, by_class: &[f64]) -> Vec<f64> {
        let best = by_class.iter().copied().fold(f64::MIN, f64::max);
        let likelihood = |&at: &usize| {
            // `unknown` is many algorithms in one class, so it is often a sender's second best. In
            // a group of many algorithms, that second place for all would outscore their true mix.
            let is_second_best = Some(at) == self.unknown_class && by_class[at] < best;
            if is_second_best {
                0.0
            } else {
                (by_class[at] - best).exp()
            }
        };
        let mean = |classes: &Vec<usize>| {
            let sum: f64 = classes.iter().map(likelihood).sum();
            (sum / classes.len() as f64).ln()
        };
        self.classes.iter().map(mean).collect()
    }
}

/// The senders that got one verdict.
struct Count {
    verdict: Verdict,
    flows: u64,
    bytes: u64,
}

/// One group's verdicts and likelihoods.
#[derive(Default)]
pub(super) struct Tally {
    counts: Vec<Count>,
    pub mixture: Mixture,
}

impl Tally {
    pub fn count(&mut self, verdict: Verdict, flows: u64, bytes: u64) {
        match self
            .counts
            .iter_mut()
            .find(|count| count.verdict == verdict)
        {
            Some(count) => {
                count.flows += flows;
                count.bytes = count.bytes.saturating_add(bytes);
            }
            None => self.counts.push(Count {
                verdict,
                flows,
                bytes,
            }),
        }
    }

    /// Algorithms by their flows, then `unknown` and `undetermined`. An algorithm has a row if it
    /// was some sender's verdict, or is estimated to run on at least one.
    pub fn rows(mut self, algorithms: &Algorithms) -> Vec<CensusRow> {
        let flows_with_evidence = self.mixture.senders();
        let bytes_with_evidence = self.mixture.bytes();
        let shares: Vec<Shares> = std::mem::take(&mut self.mixture).shares(&algorithms.prior);
        for (verdict, share) in algorithms.verdicts.iter().zip(&shares) {
            if share.flows.mean * flows_with_evidence as f64 >= 1.0 {
                self.count(verdict.clone(), 0, 0);
            }
        }
        self.counts.sort_by_key(|count| {
            let is_named = matches!(count.verdict, Verdict::Named(_));
            (
                Reverse(is_named.then_some(count.flows)),
                count.verdict.clone(),
            )
        });
        let all_flows: u64 = self.counts.iter().map(|count| count.flows).sum();
        let all_bytes: f64 = self.counts.iter().map(|count| count.bytes as f64).sum();
        let row = |count: Count| {
            let position = algorithms
                .verdicts
                .iter()
                .position(|it| *it == count.verdict);
            let share = position.and_then(|at| shares.get(at));
            // Senders with evidence go to the algorithms by the estimate, and the rest stay undetermined.
            let of_all = |estimate: Option<f64>, with_evidence: f64, all: f64| {
                let part = estimate.map_or(all - with_evidence, |share| share * with_evidence);
                (all > 0.0).then(|| part / all)
            };
            CensusRow {
                verdict: count.verdict.to_string(),
                flows: Some(count.flows),
                bytes: count.bytes,
                flow_share: of_all(
                    share.map(|it| it.flows.mean),
                    flows_with_evidence as f64,
                    all_flows as f64,
                ),
                byte_share: of_all(
                    share.map(|it| it.bytes.mean),
                    bytes_with_evidence,
                    all_bytes,
                ),
                weight: position.map(|at| algorithms.prior[at]),
                flows_with_evidence: Some(flows_with_evidence),
                estimated_flow_share: share.map(|share| share.flows),
                estimated_byte_share: share.map(|share| share.bytes),
                ..CensusRow::default()
            }
        };
        self.counts.into_iter().map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Prior;

    /// Ten senders without a verdict, which only the class `name` explains.
    fn rows_of_undetermined(name: &str, prior: Prior) -> Vec<CensusRow> {
        let classifier = Classifier::built_in().among(prior).unwrap();
        let algorithms = Algorithms::of(&classifier);
        let fit = |class: &String| if class == name { 0.0 } else { -30.0 };
        let by_class: Vec<_> = classifier.classes().iter().map(fit).collect();
        let mut tally = Tally::default();
        for _ in 0..10 {
            let log_likelihoods = algorithms.log_likelihoods(&by_class);
            tally.mixture.add(&log_likelihoods, 1000, &algorithms.prior);
            tally.count(Verdict::Undetermined, 1, 1000);
        }
        // Senders that show nothing.
        tally.count(Verdict::Undetermined, 90, 90_000);
        tally.rows(&algorithms)
    }

    #[test]
    fn senders_without_a_verdict_count_by_their_evidence_alone() {
        let rows = rows_of_undetermined("veno", Prior::Internet);
        let [veno, undetermined] = &rows[..] else {
            panic!("{rows:?}")
        };
        assert_eq!((veno.verdict.as_str(), veno.flows), ("veno", Some(0)));
        assert_eq!(veno.flows_with_evidence, Some(10));
        assert!(veno.estimated_flow_share.unwrap().low > 0.99);
        assert!((veno.flow_share.unwrap() - 0.1).abs() < 1e-3);
        assert_eq!(undetermined.flow_share, Some(0.9));
        assert_eq!(undetermined.estimated_flow_share, None);
    }

    #[test]
    fn unknown_gains_nothing_by_being_every_senders_second_best() {
        let classifier = Classifier::built_in();
        let (classes, algorithms) = (classifier.classes(), Algorithms::of(&classifier));
        let mut tally = Tally::default();
        for name in classes.iter().filter(|name| *name != "unknown") {
            let fit = |class: &String| match class.as_str() {
                "unknown" => -1.0,
                class if class == name => 0.0,
                _ => -30.0,
            };
            let by_class: Vec<_> = classes.iter().map(fit).collect();
            let log_likelihoods = algorithms.log_likelihoods(&by_class);
            tally.mixture.add(&log_likelihoods, 1000, &algorithms.prior);
            tally.count(Verdict::Named(name.clone()), 1, 1000);
        }
        for row in tally.rows(&algorithms) {
            let estimate = row.estimated_flow_share.unwrap().mean;
            assert!(
                (estimate - 1.0 / (classes.len() - 1) as f64).abs() < 1e-3,
                "{row:?}"
            );
        }
    }

    #[test]
    fn an_algorithm_that_is_not_considered_counts_as_unknown() {
        let rows = rows_of_undetermined("veno", Prior::Among(vec!["reno".into()]));
        assert_eq!(rows[0].verdict, "unknown");
        assert!(rows[0].estimated_flow_share.unwrap().low > 0.99);
    }
}
