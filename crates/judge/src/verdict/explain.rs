//! Holds a proposed name against that algorithm's signs, and puts the outcome into words.

use whichcca_flow::Direction;

use super::signs::{self, Behaviour, Sign};
use super::visibility::{MIN_STEPS, Obstacle, Visibility};
use super::{Assessment, Verdict};
use crate::algorithm::Family;
use crate::features::rounds::Trace;
use crate::units::count;

/// A reason cites at most this many signs.
const CITED: usize = 2;

fn cite(behaviour: &Behaviour<'_>, signs: &[Sign]) -> Vec<String> {
    let mut found: Vec<_> = signs
        .iter()
        .filter_map(|sign| behaviour.describe(sign))
        .take(CITED)
        .collect();
    found.dedup();
    found
}

/// The signs of `name` that show, or else why it cannot be given. Without an entry in the table of
/// signs, it needs none.
fn check(behaviour: &Behaviour<'_>, sender: &Direction, name: &str) -> Result<Vec<String>, String> {
    if let Some(system) = signs::system_without(name, sender) {
        return Err(format!(
            "most like {name}, but the SYN is that of {system}, which lacks it"
        ));
    }
    let Some((signs, least_window)) = signs::needed(name, sender.transport()) else {
        return Ok(cite(behaviour, signs::GENERAL));
    };
    match cite(behaviour, signs) {
        found if found.is_empty() => Err(format!("most like {name}, but none of its signs shows")),
        _ if behaviour.peak_window() <= least_window => Err(format!(
            "most like {name}, which cannot be told from reno at windows of up to {least_window} segments"
        )),
        found => Ok(found),
    }
}

/// Withdraws a name or a family whose signs are absent, and writes the reason.
pub(super) fn explain(
    assessment: &mut Assessment,
    sender: &Direction,
    trace: &Trace<'_>,
    visibility: &Visibility,
) {
    let steps = trace.steps();
    let change = assessment.changes.first().zip(steps.first());
    let until = change.map(|(change, first)| first.start + (change.time_s * 1e9) as i64);
    let before_change = steps.partition_point(|step| until.is_none_or(|until| step.start < until));
    let behaviour = Behaviour {
        trace,
        telling: &visibility.telling[..before_change],
        is_blind: visibility.is_blind,
    };
    let decision = &mut assessment.decision;
    let likeliest = decision.probabilities.first().map_or("", |best| &best.0);
    // Most senders are loss-based, so that family needs only the others to be ruled out.
    let needs_signs = decision
        .family
        .is_some_and(|family| family != Family::LossBased);
    let checked = (decision.confidence.is_some() || needs_signs)
        .then(|| check(&behaviour, sender, likeliest));
    if let Some(Err(_)) = checked {
        decision.withdraw_name();
        if needs_signs {
            (decision.family, decision.family_confidence) = (None, None);
        }
        if let Some(evidence) = &mut assessment.evidence {
            // Nor may the flow vote for that name together with others.
            evidence.log_likelihoods.fill(0.0);
        }
    }

    let blindness = match (visibility.is_blind, sender.acks_seen) {
        (false, _) if sender.is_opaque() => {
            Some("not decrypted, so judged from sizes and times".to_owned())
        }
        (false, _) => None,
        (true, true) if sender.quic.is_some() => {
            Some("the window does not show, so judged from arrival times".to_owned())
        }
        (true, true) => Some("no timestamps, so judged from arrival times".to_owned()),
        (true, false) => Some("no ACKs captured, so judged from arrival times".to_owned()),
    };
    let facts = || cite(&behaviour, signs::GENERAL);
    let help = match (sender.is_opaque(), visibility.is_blind) {
        (true, _) => "give the connection's TLS secrets",
        (false, true) => "capture both directions near the sender",
        (false, false) => "capture a longer transfer",
    };
    let rounds = count(visibility.count as u64 + 1, "round trip");
    let in_slow_start = trace.climbs().is_empty() && steps.iter().all(|step| !step.loss);
    let parts: Vec<String> = match (&decision.verdict, checked) {
        (Verdict::Named(_), Some(Ok(signs))) => signs.into_iter().chain(blindness).collect(),
        (Verdict::Unknown, _) => ["fits no algorithm considered".into()]
            .into_iter()
            .chain(facts())
            .collect(),
        _ if visibility.is_mostly_hidden() => {
            return visibility.obstacle(sender, MIN_STEPS).explain(assessment);
        }
        (_, Some(Err(refusal))) => vec![refusal, help.into()],
        _ if in_slow_start => {
            return Obstacle::TooShort(format!("{rounds}, all in slow start")).explain(assessment);
        }
        _ => {
            let first = format!("{rounds} do not single out one algorithm");
            [first]
                .into_iter()
                .chain(facts())
                .chain(blindness)
                .chain([help.into()])
                .collect()
        }
    };
    assessment.reason = parts.join("; ");
}
