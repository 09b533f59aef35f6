//! Whether a capture can show a sender's algorithm at all.

use whichcca_flow::{Direction, Limit, Step};

use super::reason::limit_sentence;

/// A verdict needs this many steps in which the network was the limit.
pub(super) const MIN_STEPS: usize = 10;
/// Fewer still add to a host's other flows.
const MIN_STEPS_TO_COMBINE: usize = 3;
/// A sender that the network held in fewer of its steps than this is mostly hidden.
const MOSTLY_HIDDEN: f64 = 0.3;
/// Slow start looks the same in all algorithms, so such a sender needs this many steps after it.
const MIN_LATER_STEPS: usize = 8;
/// Arrival times show the algorithm only while the sender keeps the path busy, here in this share of its steps.
const BUSY_WHEN_BLIND: f64 = 0.7;
/// A mostly hidden sender is named only with this confidence.
pub(super) const CONFIDENCE_WHEN_HIDDEN: f64 = 0.9;

fn is_telling(sender: &Direction, step: &Step) -> bool {
    let may_be_full = sender
        .limits
        .is_some_and(|limits| limits.receiver.is_none());
    step.limit == Limit::Network && !(may_be_full && step.fills_window())
}

/// The number of steps in which the network was the limit, and so the algorithm showed.
pub(super) fn telling_steps(sender: &Direction) -> usize {
    sender
        .steps
        .iter()
        .filter(|step| is_telling(sender, step))
        .count()
}

pub(super) fn is_mostly_hidden(sender: &Direction) -> bool {
    (telling_steps(sender) as f64) < sender.steps.len() as f64 * MOSTLY_HIDDEN
}

/// Whether the window cannot be rebuilt, which leaves arrival times.
pub(super) fn is_blind(sender: &Direction) -> bool {
    sender
        .steps
        .last()
        .is_some_and(|step| sender.hides_queue(step))
}

fn has_telling_steps(sender: &Direction, least: usize) -> bool {
    let telling = telling_steps(sender);
    telling >= least
        && !(is_blind(sender) && (telling as f64) < sender.steps.len() as f64 * BUSY_WHEN_BLIND)
}

pub(super) fn is_worth_combining(sender: &Direction) -> bool {
    has_telling_steps(sender, MIN_STEPS_TO_COMBINE) && !is_mostly_hidden(sender)
}

pub(super) fn is_worth_judging(sender: &Direction) -> bool {
    let later = || {
        let after_start = sender
            .steps
            .iter()
            .skip(1)
            .skip_while(|step| is_telling(sender, step) && !step.loss);
        after_start.filter(|step| is_telling(sender, step)).count()
    };
    has_telling_steps(sender, MIN_STEPS)
        && (!is_mostly_hidden(sender) || later() >= MIN_LATER_STEPS)
}

/// What hid the algorithm, and what capture would help.
pub(super) fn obstacle(sender: &Direction) -> String {
    if sender.data_span.is_none() {
        return "no data was captured in this direction".into();
    }
    let rounds = sender.steps.len();
    if rounds < MIN_STEPS {
        let trips = if rounds == 0 { "trip" } else { "trips" };
        return format!(
            "too short: {} round {trips}, and over {MIN_STEPS} are needed; capture a longer transfer",
            rounds + 1
        );
    }
    let because =
        |what: &str, help: &str| format!("{what}, which hides the algorithm; capture {help}");
    match (
        sender.limits.and_then(|limits| limits.main()),
        limit_sentence(sender),
    ) {
        (Some(Limit::Receiver), Some(sentence)) => {
            because(&sentence, "with a larger receive buffer")
        }
        (Some(Limit::Application), Some(sentence)) => {
            because(&sentence, "a transfer that sends as fast as it can")
        }
        (None, _) if sender.acks_seen => because(
            "the receive window may have been full",
            "from the handshake on, which gives its scale",
        ),
        _ => format!(
            "the network was the limit in only {} of {rounds} round trips; capture a longer, unbroken transfer",
            telling_steps(sender)
        ),
    }
}
