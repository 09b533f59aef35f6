//! Runs the network over a flow's windows, and pools what it says by its own attention.

use std::cell::RefCell;
use std::ops::Range;

use whichcca_gru::{Output, Scratch, softmax};

use super::Classifier;
use crate::features::Series;
use crate::statistics::{best, mean};

/// The first look reads the first and the last window, and every this-many-th between them.
const FIRST_LOOK_STRIDE: usize = 8;
/// If each of those gives one class this probability, the rest would change nothing.
const SETTLED: f64 = 0.99;
/// At most this many windows are read, evenly spread.
const MAX_WINDOWS: usize = 32;

/// The steps of a known algorithm nearly all agree. A stranger resembles one algorithm here and
/// another there, so `unknown` is at least this many times the dissent as likely as the best class,
/// up to the second figure.
const STRANGENESS: (f64, f64) = (4.0, 0.25);
/// The dissent is measured on at most this many steps, evenly spread.
const POLLED_STEPS: usize = 128;

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// What the model made of a flow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    /// For each of [`Classifier::classes`], the logarithm of how well it explains the flow, up to a constant.
    pub log_likelihoods: Vec<f64>,
    /// The position of each step that was read, and its share of the attention.
    pub attention: Vec<(usize, f32)>,
}

/// The network's output for the steps that were read, in order.
#[derive(Default)]
pub(crate) struct Reading {
    pub(super) positions: Vec<usize>,
    scores: Vec<f32>,
    /// Steps by classes.
    logits: Vec<f32>,
}

impl Reading {
    pub(super) fn step(&self, index: usize) -> &[f32] {
        let classes = self.logits.len() / self.scores.len();
        &self.logits[index * classes..][..classes]
    }

    /// The attention-weighted mean of some steps' logits.
    pub(crate) fn pool(&self, range: Range<usize>) -> Vec<f32> {
        let mut pooled = vec![0.0; self.step(0).len()];
        for (index, weight) in range.clone().zip(softmax(&self.scores[range])) {
            pooled
                .iter_mut()
                .zip(self.step(index))
                .for_each(|(sum, logit)| *sum += weight * logit);
        }
        pooled
    }

    pub(crate) fn len(&self) -> usize {
        self.scores.len()
    }

    /// How much less sure single steps are, on average, of the class that their pooled logits favour.
    fn dissent(&self, pooled: &[f32]) -> f64 {
        let class = best(pooled);
        let spread = (0..self.len()).step_by(self.len().div_ceil(POLLED_STEPS));
        let steps = mean(spread.map(|index| softmax(self.step(index))[class]));
        f64::from(softmax(pooled)[class]) - steps.unwrap_or(0.0)
    }

    pub(super) fn whole(&self, classifier: &Classifier) -> Evidence {
        let pooled = self.pool(0..self.len());
        let mut log_likelihoods = classifier.log_likelihoods(&pooled, self.len());
        if let Some(unknown) = classifier.unknown() {
            let strange =
                (STRANGENESS.0 * self.dissent(&pooled)).clamp(f64::MIN_POSITIVE, STRANGENESS.1);
            log_likelihoods[unknown] = log_likelihoods[unknown]
                .max(log_likelihoods[best(&log_likelihoods)] + strange.ln());
        }
        Evidence {
            log_likelihoods,
            attention: self
                .positions
                .iter()
                .copied()
                .zip(softmax(&self.scores))
                .collect(),
        }
    }
}

impl Classifier {
    pub(super) fn log_likelihoods(&self, logits: &[f32], steps: usize) -> Vec<f64> {
        let gain = self.manifest.gain(steps);
        let shares = logits.iter().zip(&self.manifest.class_shares);
        shares
            .map(|(&logit, share)| f64::from(logit) * gain - share.ln())
            .collect()
    }

    /// `None` if there are no steps, or the network's weights are so large that it overflows.
    pub(crate) fn read(&self, series: &Series<'_>, in_full: bool) -> Option<Reading> {
        let windows = windows(series, self.manifest.window);
        let last = windows.len().checked_sub(1)?;
        let (first_look, rest): (Vec<_>, Vec<_>) = (0..=last)
            .partition(|&index| in_full || index % FIRST_LOOK_STRIDE == 0 || index == last);
        let mut outputs = self.run(series, &windows, &first_look)?;
        if !rest.is_empty() && !self.are_settled(&outputs) {
            outputs.extend(self.run(series, &windows, &rest)?);
            outputs.sort_by_key(|(window, _)| window.start);
        }
        let mut reading = Reading::default();
        for (window, output) in outputs {
            reading.positions.extend(window);
            reading.scores.extend(output.scores);
            reading.logits.extend(output.step_logits);
        }
        reading
            .scores
            .iter()
            .chain(&reading.logits)
            .all(|value| value.abs() < 1e30)
            .then_some(reading)
    }

    fn run(
        &self,
        series: &Series<'_>,
        windows: &[Range<usize>],
        chosen: &[usize],
    ) -> Option<Vec<(Range<usize>, Output)>> {
        let windows = chosen.iter().map(|&index| windows[index].clone());
        let inputs: Vec<_> = windows
            .clone()
            .map(|window| series.inputs(window))
            .collect();
        let sequences: Vec<_> = inputs.iter().map(Vec::as_slice).collect();
        let outputs = SCRATCH
            .with_borrow_mut(|scratch| self.model().infer(&sequences, scratch))
            .ok()?;
        Some(windows.zip(outputs).collect())
    }

    fn are_settled(&self, outputs: &[(Range<usize>, Output)]) -> bool {
        let class = outputs[0].1.class();
        outputs.iter().all(|(_, output)| {
            self.posterior(&self.log_likelihoods(&output.logits, 1))[class] >= SETTLED
        })
    }
}

/// Cuts each unbroken run of steps into equal windows of at most `longest`.
fn windows(series: &Series<'_>, longest: usize) -> Vec<Range<usize>> {
    let mut windows = Vec::new();
    let mut start = 0;
    for end in (1..=series.len()).filter(|&end| end == series.len() || series.follows_gap(end)) {
        let (length, count) = (end - start, (end - start).div_ceil(longest));
        windows.extend(
            (0..count)
                .map(|part| start + part * length / count..start + (part + 1) * length / count),
        );
        start = end;
    }
    match windows.len() {
        ..=MAX_WINDOWS => windows,
        all => (0..MAX_WINDOWS)
            .map(|kept| windows[kept * (all - 1) / (MAX_WINDOWS - 1)].clone())
            .collect(),
    }
}
