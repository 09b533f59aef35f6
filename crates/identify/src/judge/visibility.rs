//! Whether a capture can show a sender's algorithm at all.

use whichcca_flow::{Direction, Limit, Step};

use super::reason::limit_sentence;

/// A verdict needs this many steps in which the network was the limit.
pub(super) const MIN_STEPS: usize = 10;
/// Fewer still add to a host's other flows.
const MIN_STEPS_TO_COMBINE: usize = 3;
/// A sender that the network held for less than this share of its steps shows its algorithm only
/// if it also met congestion this many times. Slow start alone looks the same in all.
const MOSTLY_HIDDEN: (f64, usize) = (0.15, 3);

/// The steps in which the network was the limit, and so the algorithm showed.
pub(super) fn telling_steps(sender: &Direction) -> impl Iterator<Item = &Step> {
    let may_be_full = sender
        .limits
        .is_some_and(|limits| limits.receiver.is_none());
    sender
        .steps
        .iter()
        .filter(move |step| step.limit == Limit::Network && !(may_be_full && step.fills_window()))
}

fn is_mostly_hidden(sender: &Direction) -> bool {
    let signals = telling_steps(sender)
        .filter(|step| step.loss || step.ecn_echo)
        .count();
    (telling_steps(sender).count() as f64) < sender.steps.len() as f64 * MOSTLY_HIDDEN.0
        && signals < MOSTLY_HIDDEN.1
}

pub(super) fn shows_anything(sender: &Direction) -> bool {
    telling_steps(sender).count() >= MIN_STEPS_TO_COMBINE && !is_mostly_hidden(sender)
}

/// Why no verdict is possible, and what capture would help.
pub(super) fn obstacle(sender: &Direction) -> Option<String> {
    let telling = telling_steps(sender).count();
    if telling >= MIN_STEPS && !is_mostly_hidden(sender) {
        return None;
    }
    if sender.data_span.is_none() {
        return Some("no data was captured in this direction".into());
    }
    let rounds = sender.steps.len();
    let because =
        |what: &str, help: &str| format!("{what}, which hides the algorithm; capture {help}");
    let limit = sender.limits.and_then(|limits| limits.main());
    Some(match (limit, limit_sentence(sender)) {
        _ if rounds < MIN_STEPS => {
            let trips = if rounds == 0 { "trip" } else { "trips" };
            format!(
                "too short: {} round {trips}, and over {MIN_STEPS} are needed; capture a longer transfer",
                rounds + 1
            )
        }
        (Some(Limit::Receiver), Some(sentence)) => {
            because(&sentence, "with a larger receive buffer")
        }
        (Some(Limit::Application), Some(sentence)) => {
            because(&sentence, "a transfer that sends as fast as it can")
        }
        (None, _) => because(
            "the receive window may have been full",
            "from the handshake on, which gives its scale",
        ),
        _ => format!(
            "the network was the limit in only {telling} of {rounds} round trips; capture a longer, unbroken transfer"
        ),
    })
}
