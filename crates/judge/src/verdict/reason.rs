//! What was measured, in words.

use whichcca_flow::{Cut, Direction, Limit, Step, cuts};

use super::visibility::{is_blind, telling_steps};
use super::{Assessment, Verdict};
use crate::statistics::median;
use crate::units::{rate, rough, size, time};

/// A flight this small, in segments, with no loss, is BBR's ProbeRTT (4 segments, or a little more with offload).
const DRAINED: f32 = 6.0;

/// Why a sender was as fast as it was, in one sentence.
pub fn limit_sentence(sender: &Direction) -> Option<String> {
    let limits = sender.limits?;
    let limit = limits.main()?;
    let under = || sender.steps.iter().filter(|step| step.limit == limit);
    Some(match limit {
        Limit::Receiver => {
            let window = median(under().map(|step| step.window))?;
            let rtt = median(under().map(|step| step.rtt_mean))?;
            let allowed = window * 8.0 / rtt.max(1e-6);
            let achieved = under().map(|step| step.sent * 8.0).sum::<f32>()
                / under().map(|step| step.duration).sum::<f32>();
            if achieved < allowed / 3.0 {
                format!(
                    "the receiver read slowly, and its window let {} through",
                    rate(achieved)
                )
            } else {
                format!(
                    "a {} receive window at {} allows {}",
                    size(window as u64),
                    time(rtt),
                    rate(allowed)
                )
            }
        }
        Limit::Application => format!(
            "the sender had nothing to send for {:.0} % of the time",
            limits.application * 100.0
        ),
        Limit::Network => {
            let mut sentence = format!("the path carried {}", rate(sender.goodput()? as f32));
            if let Some(rtt) = sender.rtt {
                sentence += &format!(
                    " at {}, with {} of queueing",
                    time(rtt.min as f32),
                    time((rtt.median - rtt.min) as f32)
                );
            }
            match sender.loss().filter(|&loss| loss > 0.0) {
                Some(loss) => sentence + &format!(" and {} % loss", rough(loss as f32 * 100.0)),
                None => sentence + " and no loss",
            }
        }
    })
}

pub(super) fn explain(sender: &Direction, assessment: &Assessment) -> String {
    let until = assessment
        .changes
        .first()
        .zip(sender.steps.first())
        .map(|(change, first)| first.start + (change.time_s * 1e9) as i64);
    let steps = &sender.steps[..sender
        .steps
        .partition_point(|step| until.is_none_or(|until| step.start < until))];
    let segment = sender.segment_size.unwrap_or(1) as f32;
    let blind = is_blind(sender);
    let facts = if blind {
        arrivals(sender, steps)
    } else {
        behaviour(steps, segment)
    }
    .join("; ");
    let rounds = telling_steps(sender);
    match assessment.decision.verdict {
        Verdict::Named(_) => facts,
        Verdict::Unknown => format!("fits no algorithm considered: {facts}"),
        Verdict::Undetermined if blind => {
            format!("{facts}; capture both directions near the sender")
        }
        Verdict::Undetermined => format!(
            "{rounds} round trips fit several algorithms: {facts}; capture a longer transfer"
        ),
    }
}

/// What is left when the window cannot be rebuilt.
fn arrivals(sender: &Direction, steps: &[Step]) -> Vec<String> {
    let why = if sender.acks_seen {
        "no timestamps"
    } else {
        "no ACKs captured"
    };
    let losses: Vec<_> = steps
        .iter()
        .filter(|step| step.loss)
        .map(|step| step.start)
        .collect();
    let period = median(
        losses
            .windows(2)
            .map(|pair| (pair[1] - pair[0]) as f32 * 1e-9),
    );
    let seen = match period {
        Some(period) => format!("{} losses about {} apart", losses.len(), time(period)),
        None => count(losses.len(), "loss", "losses"),
    };
    vec![format!("{why}, so judged from arrival times"), seen]
}

fn behaviour(steps: &[Step], segment: f32) -> Vec<String> {
    let mut facts = Vec::new();
    let all = cuts(steps);
    let clean: Vec<_> = all.iter().filter(|cut| cut.clean).collect();
    let signals = |number| {
        if steps.iter().any(|step| step.ecn_echo) {
            count(number, "signal", "signals")
        } else {
            count(number, "loss", "losses")
        }
    };
    // The window is lowest as recovery ends, which can be a step before or after the first calm one.
    let kept = |cut: &Cut| {
        let around = steps[cut.over - 1..]
            .iter()
            .take(3)
            .filter(|step| step.flight_seen && !step.loss && step.limit == Limit::Network);
        around.map(|step| step.flight).fold(cut.after, f32::min) / cut.before
    };
    facts.push(match median(clean.iter().map(|cut| kept(cut))) {
        Some(ratio) if ratio > 0.95 => format!("window kept at {}", signals(clean.len())),
        Some(ratio) => format!("window cut to {ratio:.2} at {}", signals(clean.len())),
        None => count(
            steps.iter().filter(|step| step.loss).count(),
            "loss",
            "losses",
        ),
    });
    let calm =
        |step: &Step| step.limit == Limit::Network && step.recovering == 0.0 && step.flight_seen;
    let runs = steps.chunks_exact(8).filter(|run| run.iter().all(calm));
    let growth = median(runs.map(|run| (run[7].flight - run[0].flight) / segment / 7.0));
    let usual = median(steps.iter().map(|step| step.flight / segment)).unwrap_or(0.0);
    facts.push(match growth {
        Some(growth) if growth >= 0.1 => format!("grows by {growth:.1} segments a round"),
        _ => format!("window around {usual:.0} segments"),
    });
    let lowest = steps.iter().map(|step| step.rtt).fold(f32::MAX, f32::min);
    let queued = median(
        steps
            .iter()
            .map(|step| step.flight / segment * (1.0 - lowest / step.rtt.max(1e-9))),
    );
    facts.extend(
        queued
            .filter(|_| clean.len() < 2)
            .map(|queued| format!("{queued:.0} queued")),
    );
    let drained = |step: &Step| calm(step) && step.flight / segment <= DRAINED.min(usual / 4.0);
    let drains = steps
        .windows(2)
        .filter(|pair| calm(&pair[0]) && !drained(&pair[0]) && drained(&pair[1]))
        .count();
    facts.extend((drains > 0).then(|| {
        format!(
            "{} to a few segments without loss",
            count(drains, "dip", "dips")
        )
    }));
    facts
}

fn count(number: usize, one: &str, many: &str) -> String {
    match number {
        0 => format!("no {one}"),
        1 => format!("1 {one}"),
        _ => format!("{number} {many}"),
    }
}
