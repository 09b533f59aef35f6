//! Which steps of a sender can show its algorithm, and what hid it in the others.

use whichcca_cause::{Diagnosis, Finding, Side};
use whichcca_flow::{CaptureFault, Direction, Limit, Step};

use super::Assessment;
use crate::units::count;

/// The first round trips of a flow already tell BBR from the rest.
pub(super) const MIN_STEPS: usize = 3;
/// The steps that a model needs if it has no `undetermined` class, and so cannot decline by itself.
pub(super) const MIN_STEPS_WITHOUT_UNDETERMINED: usize = 10;
/// Arrival times show the algorithm only while the sender keeps the path busy, here in this share of its steps.
const BUSY_WHEN_BLIND: f64 = 0.7;

/// Why a sender gets no name, in words.
pub(super) enum Obstacle {
    /// The transfer ended first.
    TooShort(String),
    Other(String),
}

impl Obstacle {
    pub fn explain(self, assessment: &mut Assessment) {
        assessment.is_too_short = matches!(self, Self::TooShort(_));
        assessment.reason = match self {
            Self::TooShort(length) => format!("too short: {length}; capture a longer transfer"),
            Self::Other(reason) => reason,
        };
    }
}

pub(super) struct Visibility {
    /// For each step, whether the network was the limit and the capture is whole.
    pub telling: Vec<bool>,
    /// The number of such steps.
    pub count: usize,
    /// Whether the window cannot be rebuilt, which leaves arrival times.
    pub is_blind: bool,
    finding: Finding,
}

impl Visibility {
    pub fn of(sender: &Direction, diagnosis: &Diagnosis) -> Self {
        let may_be_full = sender
            .limits
            .is_some_and(|limits| limits.receiver.is_none());
        let Diagnosis { held, finding, .. } = diagnosis;
        let is_telling = |(step, &held): (&Step, &bool)| {
            let is_held =
                held || step.limit != Limit::Network || may_be_full && step.fills_window();
            !is_held && !step.missing
        };
        let telling: Vec<_> = sender.steps.iter().zip(held).map(is_telling).collect();
        Self {
            count: telling.iter().filter(|&&telling| telling).count(),
            telling,
            finding: *finding,
            is_blind: sender
                .steps
                .last()
                .is_some_and(|step| sender.hides_queue(step)),
        }
    }

    /// Whether there are `least` telling steps to judge by.
    pub fn has(&self, least: usize) -> bool {
        let is_busy = self.count as f64 >= self.telling.len() as f64 * BUSY_WHEN_BLIND;
        self.count >= least && (is_busy || !self.is_blind)
    }

    /// Whether something hid the algorithm in most steps.
    pub fn is_mostly_hidden(&self) -> bool {
        2 * self.count < self.telling.len()
    }

    /// What hid the algorithm, and what capture would help.
    pub fn obstacle(&self, sender: &Direction, least: usize) -> Obstacle {
        if sender.data_span.is_none() {
            return Obstacle::Other("no data was captured in this direction".into());
        }
        let rounds = sender.steps.len();
        let because = |what: &str, help: &str| {
            Obstacle::Other(format!("{what}, which hides the algorithm; capture {help}"))
        };
        let missing = sender.steps.iter().filter(|step| step.missing).count();
        if 2 * missing >= rounds
            && let Some(fault) = sender.faults.iter().find(|fault| {
                matches!(fault, CaptureFault::MissingData | CaptureFault::MissingAcks)
            })
        {
            return because(&fault.sentence(sender), "every packet of both directions");
        }
        if rounds < least {
            let trips = count(rounds as u64 + 1, "round trip");
            return Obstacle::TooShort(format!("{trips}, and over {least} are needed"));
        }
        match (self.finding.side, self.finding.reason()) {
            // Without QUIC's secrets, a window shows but not whose it is.
            (side, Some(sentence)) if side.map_or(sender.is_opaque(), |it| it != Side::Network) => {
                because(&sentence, "a transfer that only the network holds back")
            }
            (None, _) if sender.acks_seen && !sender.is_opaque() => because(
                "the receive window may have been full",
                "from the handshake on, which gives its scale",
            ),
            _ => Obstacle::Other(format!(
                "the network was the limit in only {} of {rounds} round trips; capture a longer, unbroken transfer",
                self.count
            )),
        }
    }
}
