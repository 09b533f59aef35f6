//! Whether a sender paces.
//!
//! A full bottleneck spaces packets evenly whoever sends them, so pacing shows only before it: at
//! the sender, in packets that do not follow an ACK, and anywhere in the first rounds of slow start.

use whichcca_flow::{Direction, Limit, Step, Vantage};

/// A round with fewer packets says nothing of their spacing.
const MIN_PACKETS: u32 = 4;
/// Without pacing, at least this share of a round's packets leaves right after an ACK.
const ACK_CLOCKED_SHARE: f32 = 0.8;
/// A packet train that takes at most this share of its round was not paced.
const MAX_UNPACED_SHARE: f32 = 0.25;
/// Linux paces slow start at 2 to 2.9 times the window in an RTT, which takes this share or more.
const MIN_PACED_SHARE: f32 = 0.4;
/// If the first round's packets take at most this share of it, the bottleneck is too fast to be
/// what spreads the second round's.
const MAX_BURST_SHARE: f32 = 0.08;
/// The limit on the sum of (gap / round)² over all gaps of an even packet train but the longest.
const MAX_UNEVENNESS: f32 = 0.06;
/// In seconds. A step lasts at least 1 ms, so on a shorter path it holds several rounds.
const MIN_RTT: f32 = 2e-3;

pub(super) fn is_paced(sender: &Direction) -> Option<bool> {
    let at_sender = sender.acks_seen && sender.vantage == Some(Vantage::Sender);
    let usable = || {
        sender
            .steps
            .iter()
            .skip(1)
            .filter(|step| is_network_limited_without_loss(step))
    };
    let by_timer = usable()
        .filter(|step| step.clocked < ACK_CLOCKED_SHARE)
        .count();
    if at_sender && by_timer >= 3 && by_timer * 2 > usable().count() {
        return Some(true);
    }
    let (first, second) = first_rounds(sender)?;
    let spread_by_sender = match at_sender {
        true => second.clocked < ACK_CLOCKED_SHARE,
        false => {
            busy_share(first) <= MAX_BURST_SHARE
                && second.duration <= first.duration * 1.25
                && is_even(second)
        }
    };
    match busy_share(second) {
        ..=MAX_UNPACED_SHARE => Some(false),
        MIN_PACED_SHARE.. if spread_by_sender => Some(true),
        _ => None,
    }
}

fn is_network_limited_without_loss(step: &Step) -> bool {
    step.packets >= MIN_PACKETS && step.limit == Limit::Network && step.recovering == 0.0
}

/// The share of a round outside its longest gap.
fn busy_share(step: &Step) -> f32 {
    1.0 - step.gap / step.duration
}

/// Whether a round is one train, and not the few clumps of a link that sends in slots.
fn is_even(step: &Step) -> bool {
    step.burstiness / step.packets as f32 - (1.0 - busy_share(step)).powi(2) <= MAX_UNEVENNESS
}

/// The first full round, which a TLS handshake may precede, and the next if slow start doubled it.
fn first_rounds(sender: &Direction) -> Option<(&Step, &Step)> {
    sender.syn?;
    let pairs = sender.steps.iter().zip(sender.steps.iter().skip(1));
    pairs
        .take(4)
        .find(|(first, _)| first.packets >= MIN_PACKETS)
        .filter(|(first, second)| {
            first.rtt >= MIN_RTT
                && is_network_limited_without_loss(second)
                && (1.4..=2.5).contains(&(second.sent / first.sent))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on two rounds at the receiver that are busy for these shares of their time.
    fn at_receiver(shares: [f32; 2]) -> Option<bool> {
        let step = |(share, packets): (f32, u32)| {
            let mut step = Step::default();
            (step.duration, step.rtt, step.gap) = (1.0, 1.0, 1.0 - share);
            (step.packets, step.sent) = (packets, packets as f32);
            step
        };
        let mut sender = Direction::default();
        sender.syn = Some(Default::default());
        sender.steps = shares.into_iter().zip([10, 20]).map(step).collect();
        is_paced(&sender)
    }

    #[test]
    fn the_second_round_shows_pacing_unless_the_bottleneck_spread_it() {
        assert_eq!(at_receiver([0.03, 0.5]), Some(true));
        assert_eq!(at_receiver([0.03, 0.06]), Some(false));
        assert_eq!(at_receiver([0.25, 0.5]), None);
    }
}
