//! What was measured, in words.

use whichcca_flow::{Direction, Limit};

use crate::statistics::median;
use crate::units::{rate, rough, size, time};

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
