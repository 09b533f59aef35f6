//! Decides when an open sender is news.

use super::update::Event;
use crate::rows::SenderRow;
use crate::{Patience, Settling};

/// Follows the looks at one sender.
pub(super) struct Announcer {
    settling: Settling,
    /// The verdict last announced, and each algorithm that the sender changed to.
    announced: Vec<String>,
}

impl Default for Announcer {
    fn default() -> Self {
        Self {
            settling: Settling::new(Patience::TO_ANNOUNCE),
            announced: Vec::new(),
        }
    }
}

impl Announcer {
    pub fn hear(&mut self, row: &SenderRow) -> Option<Event> {
        let age = row.measures.as_ref()?.duration()?;
        let settled = self.settling.look(&row.decision, &row.changes, age)?;
        match std::mem::replace(&mut self.announced, settled.to_vec()) {
            before if before.is_empty() => Some(Event::First),
            before => (before != settled).then_some(Event::Revised),
        }
    }
}

#[cfg(test)]
mod tests {
    use whichcca_flow::Direction;

    use super::*;
    use crate::{Assessment, Decision, Verdict};

    #[test]
    fn a_verdict_is_announced_once_it_has_stayed_confident_and_again_only_when_it_differs() {
        let looks = [
            ("reno", 0.95, None),
            ("cubic", 0.95, None),
            ("cubic", 0.99, Some(Event::First)),
            ("cubic", 0.99, None),
            ("bbr", 0.95, None),
            ("bbr", 0.7, None),
            ("bbr", 0.9, None),
            ("bbr", 0.9, Some(Event::Revised)),
        ];
        let mut announcer = Announcer::default();
        for (second, (name, probability, event)) in (1..).zip(looks) {
            let mut decision = Decision::default();
            decision.verdict = Verdict::Named(name.into());
            decision.probabilities = vec![(name.into(), probability)];
            let assessment = Assessment {
                decision,
                ..Assessment::default()
            };
            let mut sender = Direction::default();
            (sender.packets, sender.data_span) = (1, Some((0, second * 1_000_000_000)));
            let mut row = SenderRow::bare("".into(), None, assessment);
            row.measures = Some(sender);
            assert_eq!(announcer.hear(&row), event, "at {second} s");
        }
    }
}
