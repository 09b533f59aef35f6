//! What is known of each sender, and what has been said of it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use whichcca_identify::flow::Connection;
use whichcca_identify::rows::SenderRow;
use whichcca_identify::{Classifier, Patience, Settling, is_bulk};
use whichcca_table::{Column, Kind};

/// Finished senders that stay on the screen.
const RECENT: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    First,
    Revised,
    Final,
}

/// A line of output.
pub struct Update {
    pub event: Event,
    pub row: SenderRow,
}

impl Update {
    /// `event`, then the columns of `identify`.
    pub fn columns() -> Vec<Column<Self>> {
        let event = Column::new(
            "event",
            Kind::Text,
            "`first`, `revised` or `final`.",
            |it: &Self| {
                let name = match it.event {
                    Event::First => "first",
                    Event::Revised => "revised",
                    Event::Final => "final",
                };
                name.into()
            },
        );
        let senders = SenderRow::columns();
        let rest = senders
            .iter()
            .map(|column| column.within("", |it: &Self| Some(&it.row)));
        std::iter::once(event).chain(rest).collect()
    }
}

struct Open {
    row: SenderRow,
    announcer: Announcer,
}

pub struct Board {
    name: Arc<str>,
    classifier: Classifier,
    /// By connection and direction. An entry lives as long as its connection is in the tracker.
    open: HashMap<(u64, usize), Open>,
    recent: VecDeque<SenderRow>,
}

impl Board {
    pub fn new(name: &str, classifier: Classifier) -> Self {
        Self {
            name: name.into(),
            classifier,
            open: HashMap::new(),
            recent: VecDeque::new(),
        }
    }

    fn judge(&self, connection: &Connection) -> Vec<(usize, SenderRow)> {
        let senders = connection.directions().into_iter().enumerate();
        let row = |(side, (src, dst, sender))| {
            let judged = || {
                SenderRow::new(
                    self.name.clone(),
                    [src, dst],
                    sender,
                    self.classifier.judge(sender),
                )
            };
            is_bulk(sender).then(|| (side, judged()))
        };
        senders.filter_map(row).collect()
    }

    /// Judges an open connection, and gives what is news.
    pub fn revise(&mut self, connection: &Connection) -> Vec<Update> {
        let mut updates = Vec::new();
        for (side, row) in self.judge(connection) {
            let key = (connection.id, side);
            let mut announcer = self
                .open
                .remove(&key)
                .map(|open| open.announcer)
                .unwrap_or_default();
            if let Some(event) = announcer.hear(&row) {
                updates.push(Update {
                    event,
                    row: row.clone(),
                });
            }
            self.open.insert(key, Open { row, announcer });
        }
        updates
    }

    /// Judges a finished connection.
    pub fn close(&mut self, connection: &Connection) -> Vec<Update> {
        for side in 0..2 {
            self.open.remove(&(connection.id, side));
        }
        let rows = self.judge(connection).into_iter().map(|(_, row)| {
            self.recent.truncate(RECENT - 1);
            self.recent.push_front(row.clone());
            Update {
                event: Event::Final,
                row,
            }
        });
        rows.collect()
    }

    /// The open senders, the largest first.
    pub fn open(&self) -> Vec<&SenderRow> {
        let mut open: Vec<_> = self.open.iter().collect();
        open.sort_unstable_by_key(|(key, it)| {
            (
                std::cmp::Reverse(it.row.measures.as_ref().map(|it| it.bytes)),
                **key,
            )
        });
        open.into_iter().map(|(_, it)| &it.row).collect()
    }

    /// The last senders to finish, the latest first.
    pub fn recent(&self) -> impl Iterator<Item = &SenderRow> {
        self.recent.iter()
    }
}

/// Decides when a sender's verdict is news.
struct Announcer {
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
    fn hear(&mut self, row: &SenderRow) -> Option<Event> {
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
    use whichcca_identify::flow::Direction;
    use whichcca_identify::{Assessment, Decision, Verdict};

    use super::*;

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
            let decision = Decision {
                verdict: Verdict::Named(name.into()),
                probabilities: vec![(name.into(), probability)],
                ..Decision::default()
            };
            let assessment = Assessment {
                decision,
                ..Assessment::default()
            };
            let mut sender = Direction::default();
            (sender.packets, sender.data_span) = (1, Some((0, second * 1_000_000_000)));
            let row = SenderRow::new("".into(), Default::default(), &sender, assessment);
            assert_eq!(announcer.hear(&row), event, "at {second} s");
        }
    }
}
