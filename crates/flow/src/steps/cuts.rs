//! How far the window fell at each congestion signal.

use crate::{Limit, Step};

/// The window before a loss or ECN echo, and once recovery was over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    /// The position of the step in which the signal came.
    pub at: usize,
    /// The position of the first step after recovery.
    pub over: usize,
    /// The flight before, in bytes.
    pub before: f32,
    /// The flight after, in bytes.
    pub after: f32,
    /// Whether one signal alone caused it, with the network as the limit on both sides.
    pub clean: bool,
}

impl Cut {
    /// The share of the window that was kept.
    pub fn ratio(&self) -> f32 {
        self.after / self.before
    }
}

/// The cuts among `steps`, in order. Signals with no calm step between them make one cut.
pub fn cuts(steps: &[Step]) -> Vec<Cut> {
    let calm = |step: &Step| step.recovering < 0.5 && !step.loss && !step.ecn_echo;
    let mut cuts = Vec::new();
    let mut at = 1;
    while at < steps.len() {
        if !(steps[at].loss || steps[at].ecn_echo) {
            at += 1;
            continue;
        }
        let Some(length) = steps[at..].iter().position(calm) else {
            break;
        };
        let over = at + length;
        let span = &steps[at - 1..=over];
        if span.windows(2).all(|pair| pair[0].precedes(&pair[1])) {
            cuts.push(Cut {
                at,
                over,
                before: span[0].flight.max(1.0),
                after: steps[over].flight.max(1.0),
                clean: span.iter().filter(|step| step.loss).count() <= 1
                    && span.iter().all(|step| !step.timeout)
                    && [&span[0], &steps[over]]
                        .iter()
                        .all(|step| step.limit == Limit::Network),
            });
        }
        at = over + 1;
    }
    cuts
}
