//! Estimates how many of a group's senders run each algorithm, from their likelihoods.
//!
//! Counting verdicts is biased: the default weights decide the close cases, and senders without a
//! verdict are lost. Here the group's own mix decides the close cases. A collapsed Gibbs sampler
//! gives each sender algorithm `k` in turn with a probability proportional to
//!
//! ```text
//! likelihood[k] * (other senders now given k + prior[k])
//! ```
//!
//! The prior sums to 1, so it counts as one sender. A group of one thus gets that sender's
//! probabilities, and a large group gets the mix of maximum likelihood.

use fastrand::Rng;

/// Passes over the senders that are discarded, as they still depend on the first guess.
const BURN_IN_PASSES: usize = 150;
/// Passes that are kept. An end of a 95 % interval then rests on ten of them.
const KEPT_PASSES: usize = 400;
/// A group is estimated in batches of this many senders, which bounds its memory.
const BATCH_SENDERS: usize = 10_000;

/// An estimate with its 95 % interval.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The expected value.
    pub mean: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Estimate {
    /// Adds the estimate of one more batch. Summing the intervals' ends errs on the wide side.
    fn add_batch(&mut self, mean: f64, draws: &mut [f64]) {
        draws.sort_by(f64::total_cmp);
        // 2.5 % at each end.
        let tail = draws.len() / 40;
        self.mean += mean;
        self.low += draws[tail].min(mean);
        self.high += draws[draws.len() - 1 - tail].max(mean);
    }

    fn share_of(self, total: f64) -> Self {
        let share = |part: f64| {
            if total > 0.0 {
                (part / total).min(1.0)
            } else {
                0.0
            }
        };
        Self {
            mean: share(self.mean),
            low: share(self.low),
            high: share(self.high),
        }
    }
}

/// One algorithm's share of a group's senders, and of their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shares {
    /// Of the senders.
    pub flows: Estimate,
    /// Of their bytes.
    pub bytes: Estimate,
}

/// The senders of one group. Each `prior` argument has one probability for each algorithm.
#[derive(Default)]
pub(super) struct Mixture {
    /// For each sender of the open batch, each algorithm's likelihood; the largest is 1.
    likelihoods: Vec<f32>,
    /// The bytes of each sender of the open batch.
    bytes: Vec<f64>,
    /// Each algorithm's senders and bytes in the closed batches.
    closed: Vec<Shares>,
    total_senders: u64,
    total_bytes: f64,
}

impl Mixture {
    pub fn add(&mut self, log_likelihoods: &[f64], bytes: u64, prior: &[f64]) {
        let best = log_likelihoods.iter().copied().fold(f64::MIN, f64::max);
        let scaled = log_likelihoods.iter().map(|it| (it - best).exp() as f32);
        self.likelihoods.extend(scaled);
        self.bytes.push(bytes as f64);
        self.total_senders += 1;
        self.total_bytes += bytes as f64;
        if self.open_senders() == BATCH_SENDERS {
            self.close_batch(prior);
        }
    }

    /// All the senders that were added.
    pub fn senders(&self) -> u64 {
        self.total_senders
    }

    /// Their bytes.
    pub fn bytes(&self) -> f64 {
        self.total_bytes
    }

    /// The senders whose likelihoods are in memory.
    pub fn open_senders(&self) -> usize {
        self.bytes.len()
    }

    /// Estimates the open batch, and frees its memory.
    pub fn close_batch(&mut self, prior: &[f64]) {
        if self.bytes.is_empty() {
            return;
        }
        let likelihoods = std::mem::take(&mut self.likelihoods);
        let bytes = std::mem::take(&mut self.bytes);
        let mut sampler = Sampler::new(&likelihoods, &bytes, prior);
        for _ in 0..BURN_IN_PASSES {
            sampler.pass();
        }
        let passes: Vec<_> = (0..KEPT_PASSES).map(|_| sampler.pass()).collect();

        self.closed.resize(prior.len(), Shares::default());
        for (algorithm, part) in self.closed.iter_mut().enumerate() {
            let add = |estimate: &mut Estimate, measure: fn(&Amount) -> f64| {
                let sums = passes.iter().map(|pass| &pass[algorithm]);
                let expected: f64 = sums.clone().map(|sum| measure(&sum.expected)).sum();
                let mut draws: Vec<_> = sums.map(|sum| measure(&sum.drawn)).collect();
                estimate.add_batch(expected / KEPT_PASSES as f64, &mut draws);
            };
            add(&mut part.flows, |amount| amount.senders);
            add(&mut part.bytes, |amount| amount.bytes);
        }
    }

    /// Each algorithm's shares, from 0 to 1. Empty if no sender was added.
    pub fn shares(mut self, prior: &[f64]) -> Vec<Shares> {
        self.close_batch(prior);
        let share = |part: &Shares| Shares {
            flows: part.flows.share_of(self.total_senders as f64),
            bytes: part.bytes.share_of(self.total_bytes),
        };
        self.closed.iter().map(share).collect()
    }
}

#[derive(Clone, Copy, Default)]
struct Amount {
    senders: f64,
    bytes: f64,
}

impl Amount {
    fn add_sender(&mut self, probability: f64, bytes: f64) {
        self.senders += probability;
        self.bytes += probability * bytes;
    }
}

/// What one pass gave an algorithm.
#[derive(Clone, Copy, Default)]
struct PassSum {
    drawn: Amount,
    /// The sum of the draws' probabilities, which scatters less than the sum of the draws.
    expected: Amount,
}

struct Sampler<'a> {
    likelihoods: &'a [f32],
    bytes: &'a [f64],
    prior: &'a [f64],
    /// The algorithm that each sender has now.
    assigned: Vec<usize>,
    /// How many senders have each algorithm.
    counts: Vec<f64>,
    rng: Rng,
}

impl<'a> Sampler<'a> {
    /// Starts from equal weights. From the prior, a rare algorithm would be slow to gain its first sender.
    fn new(likelihoods: &'a [f32], bytes: &'a [f64], prior: &'a [f64]) -> Self {
        let mut rng = Rng::with_seed(0);
        let first_guess = |sender: &[f32]| {
            let odds: Vec<_> = sender.iter().copied().map(f64::from).collect();
            draw(&odds, odds.iter().sum(), &mut rng)
        };
        let assigned: Vec<_> = likelihoods.chunks(prior.len()).map(first_guess).collect();
        let mut counts = vec![0.0; prior.len()];
        for &algorithm in &assigned {
            counts[algorithm] += 1.0;
        }
        Self {
            likelihoods,
            bytes,
            prior,
            assigned,
            counts,
            rng,
        }
    }

    /// Draws each sender's algorithm anew.
    fn pass(&mut self) -> Vec<PassSum> {
        let algorithms = self.prior.len();
        let mut sums = vec![PassSum::default(); algorithms];
        let mut odds = vec![0.0; algorithms];
        let senders = self.likelihoods.chunks(algorithms).zip(self.bytes);
        for ((likelihoods, &bytes), assigned) in senders.zip(&mut self.assigned) {
            self.counts[*assigned] -= 1.0;
            for k in 0..algorithms {
                odds[k] = f64::from(likelihoods[k]) * (self.counts[k] + self.prior[k]);
            }
            let total: f64 = odds.iter().sum();
            *assigned = draw(&odds, total, &mut self.rng);
            self.counts[*assigned] += 1.0;

            sums[*assigned].drawn.add_sender(1.0, bytes);
            for (sum, odds) in sums.iter_mut().zip(&odds) {
                sum.expected.add_sender(odds / total, bytes);
            }
        }
        sums
    }
}

/// A position in `odds`, with a probability proportional to its value. `total` is their sum.
fn draw(odds: &[f64], total: f64, rng: &mut Rng) -> usize {
    let mut rest = rng.f64() * total;
    let is_reached = |odds: &f64| {
        rest -= odds;
        rest < 0.0
    };
    odds.iter().position(is_reached).unwrap_or(odds.len() - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two common algorithms and two rare ones, as in the default weights.
    const PRIOR: [f64; 4] = [0.6, 0.394, 0.003, 0.003];
    /// Row `k` has the probabilities of four observations from algorithm `k`. The third algorithm
    /// often looks like the first, and the fourth like the second.
    const OBSERVATIONS: [[f64; 4]; 4] = [
        [0.80, 0.02, 0.17, 0.01],
        [0.02, 0.85, 0.01, 0.12],
        [0.25, 0.01, 0.73, 0.01],
        [0.01, 0.20, 0.01, 0.78],
    ];

    /// `counts[k]` senders of algorithm `k` in random order, each of which sent `k + 1` MB.
    fn observe(counts: [usize; 4], seed: u64) -> Mixture {
        let mut rng = Rng::with_seed(seed);
        let mut senders: Vec<_> = (0..4).flat_map(|k| vec![k; counts[k]]).collect();
        rng.shuffle(&mut senders);
        let mut mixture = Mixture::default();
        for algorithm in senders {
            let seen = draw(&OBSERVATIONS[algorithm], 1.0, &mut rng);
            let log_likelihoods = OBSERVATIONS.map(|row| row[seen].ln());
            mixture.add(&log_likelihoods, (algorithm as u64 + 1) * 1_000_000, &PRIOR);
        }
        mixture
    }

    #[test]
    fn a_mix_far_from_the_prior_is_found_within_three_points() {
        let shares = observe([300, 0, 1800, 900], 1).shares(&PRIOR);
        for (part, truth) in shares.iter().zip([0.1, 0.0, 0.6, 0.3]) {
            assert!((part.flows.mean - truth).abs() < 0.03, "{shares:?}");
        }
    }

    #[test]
    fn intervals_hold_the_true_share_and_are_not_needlessly_wide() {
        let trials = (0..40).map(|seed| observe([100, 50, 100, 50], seed).shares(&PRIOR)[2].flows);
        let trials: Vec<_> = trials.collect();
        let holds = |it: &&Estimate| (it.low..=it.high).contains(&(1.0 / 3.0));
        assert!(trials.iter().filter(holds).count() >= 35, "{trials:?}");
        assert!(
            trials.iter().all(|it| it.high - it.low < 0.25),
            "{trials:?}"
        );
    }

    #[test]
    fn one_sender_gets_its_own_probabilities() {
        let mut mixture = Mixture::default();
        mixture.add(&[0.0, -100.0, 2f64.ln(), -100.0], 500, &PRIOR);
        let first = mixture.shares(&PRIOR)[0];
        assert!((first.flows.mean - 0.6 / 0.606).abs() < 1e-6, "{first:?}");
        assert!((first.bytes.mean - first.flows.mean).abs() < 1e-9);
    }

    #[test]
    fn senders_that_fit_everything_equally_do_not_pull_towards_the_prior() {
        let mut mixture = observe([0, 0, 500, 0], 2);
        for _ in 0..500 {
            mixture.add(&[0.0; 4], 1, &PRIOR);
        }
        assert!(mixture.shares(&PRIOR)[2].flows.mean > 0.95);
    }

    #[test]
    fn bytes_follow_the_senders_that_sent_them() {
        let mut mixture = Mixture::default();
        mixture.add(&[0.0, -50.0, -50.0, -50.0], 100, &PRIOR);
        mixture.add(&[-50.0, -50.0, -50.0, 0.0], 900, &PRIOR);
        let last = mixture.shares(&PRIOR)[3];
        for (estimate, truth) in [(last.flows, 0.5), (last.bytes, 0.9)] {
            for value in [estimate.low, estimate.mean, estimate.high] {
                assert!((value - truth).abs() < 1e-9, "{last:?}");
            }
        }
    }

    #[test]
    fn a_large_group_keeps_one_batch_in_memory_and_loses_no_sender() {
        let mixture = observe([2400, 0, 9600, 0], 3);
        assert_eq!(mixture.open_senders(), 12_000 - BATCH_SENDERS);
        let shares = mixture.shares(&PRIOR);
        let sum: f64 = shares.iter().map(|part| part.flows.mean).sum();
        assert!((sum - 1.0).abs() < 1e-9);
        assert!((shares[2].flows.mean - 0.8).abs() < 0.03, "{shares:?}");
    }
}
