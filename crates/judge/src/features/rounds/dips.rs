//! Short falls of the window that no congestion signal explains, as in BBR's ProbeRTT.

use std::ops::Range;

use whichcca_flow::{Limit, Step, seconds};

use crate::statistics::median;

/// BBR's later versions dip to half the path's capacity, and its first to four segments. The rest
/// is room for the segments that a stack adds to either.
const DEPTH: f32 = 0.7;
/// ProbeRTT lasts 200 ms and a round trip, and draining the flight before it takes up to two more.
const SHORTEST_S: f32 = 0.15;
const LONGEST_S: f32 = 0.5;
const LONGEST_ROUNDS: usize = 5;
/// Within this many steps after it, the window is this many times as large again. A window that
/// was cut for a loss comes back far more slowly.
const RETURN_STEPS: usize = 3;
const RETURN_RATIO: f32 = 1.5;

/// One dip.
#[derive(Clone, Debug)]
pub(crate) struct Dip {
    /// The positions of its steps.
    pub steps: Range<usize>,
    /// The median flight, in bytes.
    pub flight: f32,
    /// Seconds since the dip before it, or since the flow began, if no steps are missing between.
    pub period: Option<f32>,
}

/// The dips among `steps`, whose median flight is `usual`.
pub(super) fn dips(steps: &[Step], usual: f32) -> Vec<Dip> {
    let is_low = |step: &Step| step.flight <= DEPTH * usual;
    let (mut dips, mut end) = (Vec::<Dip>::new(), 0);
    for run in steps.chunk_by(|a, b| is_low(a) == is_low(b)) {
        let start = end;
        end += run.len();
        if start == 0 || !is_low(&run[0]) {
            continue;
        }
        let length: f32 = run.iter().map(|step| step.duration).sum();
        let flight = median(run.iter().map(|step| step.flight)).unwrap_or(usual);
        let mut after = steps[end..].iter().take(RETURN_STEPS);
        let is_unforced =
            |step: &Step| step.limit == Limit::Network && !(step.timeout || step.missing);
        if length >= SHORTEST_S
            && (length <= LONGEST_S || run.len() <= LONGEST_ROUNDS)
            && run.iter().all(is_unforced)
            && run.iter().any(|step| step.recovering == 0.0)
            && after.any(|step| step.flight >= RETURN_RATIO * flight)
        {
            let from = dips.last().map_or(0, |dip| dip.steps.start);
            let unbroken = run[0].index.wrapping_sub(steps[from].index) as usize == start - from;
            let known = unbroken && (from > 0 || steps[0].index == 0);
            let period = known.then(|| seconds(run[0].start - steps[from].start) as f32);
            dips.push(Dip {
                steps: start..end,
                flight,
                period,
            });
        }
    }
    dips
}
