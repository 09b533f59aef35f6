//! Gives each step a cause, and the flow the cause that held for longest.

use std::ops::Range;

use whichcca_flow::Direction;

use crate::hosts::{self, Hold};
use crate::path::Path;
use crate::{Cause, Explanation, Side, network};

/// What held a sender down, step by step and as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    /// The flow as a whole.
    pub finding: Finding,
    /// The runs of steps with one cause, in order. Steps whose cause does not show are left out.
    pub stretches: Vec<Stretch>,
    /// For each step, whether anything but the network held it, so that it says nothing about
    /// the algorithm. A window can hold a sender on a full link, whose cause is still `capacity`.
    pub held: Vec<bool>,
}

/// Consecutive steps with one cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// Positions in [`Direction::steps`].
    pub steps: Range<usize>,
    /// What held them.
    pub cause: Cause,
}

/// What held a sender down for longest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Finding {
    /// Where the limit lay, if the capture shows it.
    pub side: Option<Side>,
    /// The main cause on that side, if the capture shows it.
    pub cause: Option<Cause>,
    /// The figures behind it.
    pub explanation: Option<Explanation>,
    /// The share of the time under each of [`Cause::ALL`].
    pub(crate) shares: [f32; Cause::ALL.len()],
    /// The share of the time under a network whose cause does not show.
    pub(crate) unexplained: f32,
    /// Whether ACKs were captured, without which only the application's pauses show.
    pub(crate) sees_all: bool,
    /// Whether it is QUIC without its secrets, in which the two hosts' windows cannot be told apart.
    pub(crate) is_opaque: bool,
}

impl Finding {
    fn shows(&self, side: Side) -> bool {
        let measured = self.unexplained > 0.0 || self.shares.iter().any(|&share| share > 0.0);
        let is_hidden = self.is_opaque && matches!(side, Side::Receiver | Side::Sender);
        measured && (self.sees_all || side == Side::Application) && !is_hidden
    }

    /// The share of the time under `cause`, from the first data packet to the last whole step.
    pub fn share(&self, cause: Cause) -> Option<f64> {
        self.shows(cause.side())
            .then(|| self.shares[cause as usize].into())
    }

    /// The share of that time under any cause on `side`.
    pub fn side_share(&self, side: Side) -> Option<f64> {
        let causes = Cause::ALL.into_iter().filter(|cause| cause.side() == side);
        let rest = if side == Side::Network {
            self.unexplained
        } else {
            0.0
        };
        let share = causes.map(|cause| self.shares[cause as usize]).sum::<f32>() + rest;
        self.shows(side).then(|| share.min(1.0).into())
    }

    /// Why the sender was as fast as it was, in one sentence.
    pub fn reason(&self) -> Option<String> {
        self.explanation.map(|explanation| explanation.reason())
    }

    /// What to change, on which machine, with the figure. `None` if nothing is wrong.
    pub fn advice(&self) -> Option<String> {
        self.explanation?.advice()
    }

    /// Chooses the side, and then the cause on it, that held for longest.
    fn choose(&mut self) {
        let share = |side: &Side| self.side_share(*side).unwrap_or(0.0);
        let longest = Side::ALL
            .into_iter()
            .rev()
            .max_by(|a, b| share(a).total_cmp(&share(b)));
        self.side = longest.filter(|side| share(side) > if self.sees_all { 0.0 } else { 0.5 });
        let causes = Cause::ALL
            .into_iter()
            .filter(|cause| Some(cause.side()) == self.side);
        let share = |cause: &Cause| self.shares[*cause as usize];
        let longest = causes.max_by(|a, b| share(a).total_cmp(&share(b)));
        self.cause = longest
            .filter(|cause| cause.side() != Side::Network || share(cause) > self.unexplained);
    }
}

/// Finds what held a sender down. [`crate::diagnose_parallel`] knows more about parallel streams.
pub fn diagnose(sender: &Direction) -> Diagnosis {
    // The gaps of a capture that lacks packets would pass for pauses and stalls.
    if 2 * sender.steps.iter().filter(|step| step.missing).count() >= sender.steps.len() {
        return Diagnosis {
            held: vec![false; sender.steps.len()],
            ..Diagnosis::default()
        };
    }
    let path = Path::new(sender);
    let holds = hosts::holds(&path);
    let network = network::examine(&path, &holds);
    conclude(&path, &holds, &network)
}

/// Why a sender was as fast as it was, in one sentence.
pub fn limit_sentence(sender: &Direction) -> Option<String> {
    diagnose(sender).finding.reason()
}

pub(crate) fn conclude(path: &Path<'_>, holds: &[Hold], network: &network::Network) -> Diagnosis {
    let sender = path.sender;
    // Without the handshake, a window that still grows may be recovering from an unseen loss.
    let starts_here = sender.has_handshake() || path.steps[0].flight <= 12.0 * path.segment;
    let cause_at = |at: usize| match holds[at] {
        Hold::By(cause) => Some(cause),
        _ if !sender.acks_seen => None,
        Hold::OnFullLink => Some(Cause::Capacity),
        _ if at < network.met_at => starts_here.then_some(Cause::SlowStart),
        _ => network.cause,
    };
    let mut finding = Finding {
        sees_all: sender.acks_seen,
        ..Finding::default()
    };
    let mut stretches: Vec<Stretch> = Vec::new();
    let total: f32 = path
        .steps
        .iter()
        .filter(|step| !step.missing)
        .map(|step| step.duration)
        .sum();
    for (at, step) in path
        .steps
        .iter()
        .enumerate()
        .filter(|(_, step)| !step.missing)
    {
        let share = step.duration / total.max(f32::MIN_POSITIVE);
        let Some(cause) = cause_at(at) else {
            finding.unexplained += share;
            continue;
        };
        finding.shares[cause as usize] += share;
        match stretches.last_mut() {
            Some(last) if last.cause == cause && last.steps.end == at => last.steps.end += 1,
            _ => stretches.push(Stretch {
                steps: at..at + 1,
                cause,
            }),
        }
    }
    finding.choose();
    finding.explanation = Explanation::measure(path, &finding, &stretches, network);
    finding.is_opaque = sender.is_opaque();
    if finding.is_opaque {
        // Flow control, a send buffer and an application's window all look the same from outside.
        let is_window = |cause| matches!(cause, Cause::SendBuffer | Cause::ApplicationWindow);
        stretches.retain(|stretch| !is_window(stretch.cause));
        if finding.cause.is_some_and(is_window) {
            (finding.side, finding.cause) = (None, None);
        }
    }
    Diagnosis {
        finding,
        stretches,
        held: holds.iter().map(|hold| *hold != Hold::Free).collect(),
    }
}
