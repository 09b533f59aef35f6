//! The stretches of congestion avoidance between congestion signals, each fitted with a line.
//!
//! Stacks differ most in recovery, and in the slow start that may follow it. Where the window
//! resumes after both, and how it grows from there, is the algorithm's own.

use std::ops::Range;

use whichcca_flow::{Limit, Step, seconds};

/// Fewer steps than this give no slope.
const MIN_STEPS: usize = 3;
/// A window that moves by more than this share in a round, and by more than [`NOISE`] segments,
/// is still in slow start or in recovery.
const SETTLED: f32 = 0.15;
/// Delayed ACKs move the flight by this many segments either way.
const NOISE: f32 = 1.5;
/// Two rounds in a row that each multiply the window by this much are slow start, wherever they come.
const SURGE: f32 = 1.25;
/// Cubic's C in segments per second cubed, and its Reno-friendly growth in segments a round
/// (RFC 9438, sections 5.1 and 4.3).
pub(super) const CUBIC_C: f32 = 0.4;
const CUBIC_ALPHA: f32 = 0.53;

/// One stretch of congestion avoidance. Windows are in segments.
#[derive(Clone, Debug)]
pub(crate) struct Climb {
    /// The positions of its steps.
    pub steps: Range<usize>,
    /// The window before the loss or mark that led to it, if one did.
    pub peak: Option<f32>,
    /// The window at its start.
    pub level: f32,
    /// The same by the line through its last two thirds, which slow start cannot have bent.
    pub line_level: f32,
    /// Segments gained each round, over all of it.
    pub slope: f32,
    /// The slope of its second half less that of its first.
    pub bend: f32,
    /// The root mean square of the window's distance from the line.
    pub scatter: f32,
    /// The segments that each ACK delivered.
    pub segments_per_ack: f32,
}

impl Climb {
    /// The share of the window that was kept at the signal before it.
    pub fn kept(&self) -> Option<f32> {
        self.peak.map(|peak| self.level / peak)
    }

    /// What Cubic would have gained by `step`, without and with fast convergence.
    pub fn cubic_gains(&self, steps: &[Step], step: &Step) -> [f32; 2] {
        let first = &steps[self.steps.start];
        let time = seconds(step.start - first.start) as f32 + step.rtt;
        [1.0, 0.85].map(|share| {
            let deficit = (self.peak.unwrap_or(0.0) * share - self.level).max(0.0);
            let curve = CUBIC_C * (time - (deficit / CUBIC_C).cbrt()).powi(3) + deficit;
            curve.max(CUBIC_ALPHA * rounds(first, step))
        })
    }
}

/// Round trips from one step to a later one, as a step of 1 ms can hold several.
pub(super) fn rounds(from: &Step, to: &Step) -> f32 {
    let steps = to.index.wrapping_sub(from.index) as f32;
    steps * (1e-3 / to.rtt.max(super::trace::MIN_TIME)).max(1.0)
}

/// The least-squares line through the flights of two or more steps: its value at the first, its
/// slope for each step, and the scatter about it.
fn line(steps: &[Step]) -> [f32; 3] {
    let count = steps.len() as f64;
    let middle = (count - 1.0) / 2.0;
    let (mut sum, mut moment, mut squares) = (0.0, 0.0, 0.0);
    for (position, step) in steps.iter().enumerate() {
        let flight = f64::from(step.flight);
        sum += flight;
        moment += flight * (position as f64 - middle);
        squares += flight * flight;
    }
    let slope = moment / (count * (count * count - 1.0) / 12.0);
    let unexplained = (squares - sum * sum / count - slope * moment).max(0.0);
    [
        sum / count - slope * middle,
        slope,
        (unexplained / count).sqrt(),
    ]
    .map(|value| value as f32)
}

fn is_calm(step: &Step) -> bool {
    step.limit == Limit::Network
        && step.recovering < 0.5
        && !(step.loss || step.ecn_echo || step.timeout || step.missing)
}

/// The climbs among `steps`, in order.
pub(super) fn climbs(steps: &[Step], segment_size: f32) -> Vec<Climb> {
    let (mut climbs, mut end, mut peak) = (Vec::new(), 0, None);
    let surges = |pair: &[Step]| {
        pair[1].flight > (SURGE * pair[0].flight).max(pair[0].flight + NOISE * segment_size)
    };
    let avoids = |at: usize| {
        let around = at.checked_sub(1).and_then(|from| steps.get(from..=at + 1));
        is_calm(&steps[at]) && !around.is_some_and(|three| three.windows(2).all(surges))
    };
    let flagged: Vec<_> = steps
        .iter()
        .enumerate()
        .map(|(at, step)| (step, avoids(at)))
        .collect();
    for flags in flagged.chunk_by(|a, b| a.1 == b.1 && a.0.precedes(b.0)) {
        let start = end;
        end += flags.len();
        let run = &steps[start..end];
        if !flags[0].1 {
            let signal = run.iter().position(|step| step.loss || step.ecn_echo);
            let before = signal.and_then(|signal| (start + signal).checked_sub(1));
            let highest = |before: usize| steps[before].flight.max(steps[before + 1].flight);
            peak = before
                .map(|before| (highest(before) / segment_size).max(1.0))
                .or(peak);
            continue;
        }
        let is_moving = |pair: &[Step]| {
            let change = (pair[1].flight - pair[0].flight).abs();
            change > (SETTLED * pair[0].flight).max(NOISE * segment_size)
        };
        // Slow start from one or two segments moves by less than the noise.
        let restarts = start > 0 && steps[start - 1].timeout;
        let skipped = run.windows(2).enumerate();
        let skipped = skipped
            .take_while(|&(at, pair)| is_moving(pair) || restarts && at < 2)
            .count();
        let run = &run[skipped..];
        if run.len() < MIN_STEPS {
            continue;
        }
        let per_round = segment_size * rounds(&run[0], &run[1]);
        let [_, slope, scatter] = line(run);
        let (early, late) = (&run[..run.len().div_ceil(2)], &run[run.len() / 2..]);
        let [tail_level, tail_slope, _] = line(&run[run.len() / 3..]);
        let delivered: f32 = run.iter().map(|step| step.delivered).sum();
        let acks: f32 = run.iter().map(|step| step.acks as f32).sum();
        climbs.push(Climb {
            steps: start + skipped..end,
            peak: peak.take(),
            line_level: (tail_level - tail_slope * (run.len() / 3) as f32) / segment_size,
            level: (line(&run[..run.len().min(4)])[0] / segment_size).max(1.0),
            slope: slope / per_round,
            bend: (line(late)[1] - line(early)[1]) / per_round,
            scatter: scatter / segment_size,
            segments_per_ack: (delivered / segment_size / acks.max(1.0)).max(1.0),
        });
    }
    climbs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_climb_starts_where_recovery_and_the_slow_start_after_it_end() {
        let flights = [38., 39., 40., 35., 6., 12., 20., 20.5, 21., 21.5, 22.];
        let step = |(index, flight): (usize, &f32)| {
            let mut step = Step::default();
            (step.index, step.flight, step.rtt) = (index as u32, flight * 1000.0, 0.05);
            step.loss = index == 3;
            step
        };
        let steps: Vec<_> = flights.iter().enumerate().map(step).collect();
        let [before, after] = &climbs(&steps, 1000.0)[..] else {
            panic!("there are two climbs");
        };
        assert_eq!((before.slope, before.kept()), (1.0, None));
        assert_eq!(
            (after.steps.clone(), after.slope, after.kept()),
            (6..11, 0.5, Some(0.5))
        );
    }
}
