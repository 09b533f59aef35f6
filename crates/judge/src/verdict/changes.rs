//! A change of algorithm within a connection.

use std::ops::Range;

use whichcca_table::{Item, Value};

use super::Classifier;
use super::decision::SURE;
use super::evidence::StepOutputs;
use crate::features::Series;
use crate::statistics::best;

/// One step counts against a class by at most this much log-probability.
const STEP_PENALTY: f32 = 4.0;
/// What a change must gain in log-probability, summed over steps. Neighbouring steps say much the
/// same, so the sum overstates the evidence, and a change that passes is only a candidate.
const CHANGE_PENALTY: f32 = 40.0;
/// A stretch gets a verdict of its own only if it has this many steps and lasts this many seconds.
const MIN_STRETCH_STEPS: usize = 16;
const MIN_STRETCH_S: f64 = 2.0;
/// Two stretches differ if each gives the other's algorithm at most this probability.
const RULED_OUT: f64 = 0.003;

/// The start of another algorithm.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Seconds from the sender's first data.
    pub time_s: f64,
    /// The algorithm from then on.
    pub verdict: String,
}

impl Item for Change {
    fn fields(&self, visit: &mut dyn FnMut(&Value<'_>)) {
        visit(&self.time_s.into());
        visit(&self.verdict.as_str().into());
    }
}

struct Stretch {
    range: Range<usize>,
    posterior: Vec<f64>,
    class: usize,
}

/// The steps of the flow's first stretch and the changes after it, if there are any.
pub(super) fn find(
    classifier: &Classifier,
    series: &Series<'_>,
    outputs: &StepOutputs,
) -> Option<(Range<usize>, Vec<Change>)> {
    let stretch = |range: Range<usize>| {
        let log_likelihoods = classifier
            .classes
            .fold(&outputs.fit(classifier, range.clone()));
        let posterior = classifier.posterior(&log_likelihoods);
        Stretch {
            class: best(&posterior),
            range,
            posterior,
        }
    };
    let time = |index: usize| series.time(outputs.positions[index]);
    let stands = |stretch: &Stretch| {
        let Range { start, end } = stretch.range;
        end - start >= MIN_STRETCH_STEPS
            && time(end - 1) - time(start) >= MIN_STRETCH_S
            && stretch.posterior[stretch.class] >= SURE
            && classifier
                .prior()
                .considers(&classifier.classes()[stretch.class])
    };
    let proposed = propose(outputs);
    if proposed.len() < 2 {
        return None;
    }
    // A stretch that cannot stand alone, or is much like the one before, joins that one.
    let mut stretches: Vec<Stretch> = Vec::new();
    for next in proposed.into_iter().map(stretch) {
        let apart = |last: &Stretch| {
            stands(last)
                && stands(&next)
                && next.posterior[last.class].max(last.posterior[next.class]) <= RULED_OUT
        };
        match stretches.last_mut() {
            Some(last) if !apart(last) => *last = stretch(last.range.start..next.range.end),
            _ => stretches.push(next),
        }
    }
    stretches.dedup_by_key(|stretch| stretch.class);
    let change = |stretch: &Stretch| Change {
        time_s: time(stretch.range.start),
        verdict: classifier.classes()[stretch.class].clone(),
    };
    let changes: Vec<_> = stretches[1..].iter().map(change).collect();
    (!changes.is_empty() && stretches.iter().all(stands))
        .then(|| (stretches.swap_remove(0).range, changes))
}

/// The stretches of the best path through the steps' logits (Viterbi).
fn propose(outputs: &StepOutputs) -> Vec<Range<usize>> {
    let classes = outputs.step(0).len();
    let mut totals = vec![0.0; classes];
    // For each class, the step at which its best path last changed class.
    let mut starts = vec![0; classes];
    // For each step, where the last stretch of the best path before that step began.
    let mut leading_start = Vec::with_capacity(outputs.len());
    for index in 0..outputs.len() {
        let leader = best(&totals);
        let lead: f32 = totals[leader];
        leading_start.push(starts[leader]);
        let logits = outputs.step(index);
        let top = logits[best(logits)];
        for ((total, start), logit) in totals.iter_mut().zip(&mut starts).zip(logits) {
            if *total < lead - CHANGE_PENALTY {
                (*total, *start) = (lead - CHANGE_PENALTY, index);
            }
            *total += (logit - top).max(-STEP_PENALTY);
        }
    }
    let mut stretches = vec![starts[best(&totals)]..outputs.len(); 1];
    while let Some(end) = stretches
        .last()
        .map(|last| last.start)
        .filter(|&start| start > 0)
    {
        stretches.push(leading_start[end]..end);
    }
    stretches.reverse();
    stretches
}
