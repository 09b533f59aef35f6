//! Decides when to report a sender whose connection is still open.

use whichcca_capture::Nanos;
use whichcca_cause::Cause;

use super::update::Event;
use crate::rows::SenderRow;
use crate::{Patience, Settling};

/// A cause is reported once every poll for this long has found it. The recovery after slow start
/// can pass for several causes.
const MIN_TROUBLE_DURATION: Nanos = 2_000_000_000;

/// What has been reported of one sender.
pub(super) struct Announcer {
    settling: Settling,
    /// The verdict last announced, and each algorithm that the sender changed to.
    announced: Vec<String>,
    trouble: Trouble,
}

impl Default for Announcer {
    fn default() -> Self {
        Self {
            settling: Settling::new(Patience::TO_ANNOUNCE),
            announced: Vec::new(),
            trouble: Trouble::default(),
        }
    }
}

impl Announcer {
    /// The events to report, given the sender's row at `time`.
    pub fn events(&mut self, row: &SenderRow, time: Nanos) -> impl Iterator<Item = Event> + use<> {
        // Every transfer begins in slow start, and an application may well have nothing to send.
        let is_trouble = |cause: &Cause| {
            ![Cause::SlowStart, Cause::Application].contains(cause)
                && row.finding.advice().is_some()
        };
        let is_news = self
            .trouble
            .is_news(row.finding.cause.filter(is_trouble), time);
        self.verdict_news(row)
            .into_iter()
            .chain(is_news.then_some(Event::Trouble))
    }

    fn verdict_news(&mut self, row: &SenderRow) -> Option<Event> {
        let age = row.measures.as_ref()?.duration()?;
        let settled = self.settling.look(&row.decision, &row.changes, age)?;
        match std::mem::replace(&mut self.announced, settled.to_vec()) {
            before if before.is_empty() => Some(Event::First),
            before => (before != settled).then_some(Event::Revised),
        }
    }
}

#[derive(Default)]
struct Trouble {
    /// The cause at the last poll, and the time since which every poll has found that cause.
    current: Option<(Cause, Nanos)>,
    reported: Option<Cause>,
}

impl Trouble {
    fn is_news(&mut self, cause: Option<Cause>, time: Nanos) -> bool {
        let lasting = self.current.filter(|&(current, _)| Some(current) == cause);
        self.current = lasting.or(cause.map(|cause| (cause, time)));
        lasting.is_some_and(|(cause, since)| {
            time - since >= MIN_TROUBLE_DURATION && self.reported.replace(cause) != Some(cause)
        })
    }
}

#[cfg(test)]
mod tests {
    use whichcca_flow::Direction;

    use super::*;
    use crate::{Assessment, Verdict};

    #[test]
    fn a_cause_is_reported_once_it_has_lasted_and_again_only_when_it_differs() {
        let (window, policer) = (Some(Cause::ReceiveWindow), Some(Cause::Policer));
        let looks = [
            window, window, None, window, window, window, window, policer, policer, policer,
        ];
        let mut trouble = Trouble::default();
        let news = (0..)
            .zip(looks)
            .filter(|&(second, cause)| trouble.is_news(cause, second * 1_000_000_000));
        assert_eq!(Vec::from_iter(news), [(5, window), (9, policer)]);
    }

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
            let mut assessment = Assessment::default();
            assessment.decision.verdict = Verdict::Named(name.into());
            assessment.decision.probabilities = vec![(name.into(), probability)];
            let mut sender = Direction::default();
            (sender.packets, sender.data_span) = (1, Some((0, second * 1_000_000_000)));
            let mut row = SenderRow::bare("".into(), None, assessment);
            row.measures = Some(sender);
            assert_eq!(announcer.verdict_news(&row), event, "at {second} s");
        }
    }
}
