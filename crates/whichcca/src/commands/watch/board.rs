//! What is known of each sender, and what has been said of it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use whichcca_identify::flow::Connection;
use whichcca_identify::rows::SenderRow;
use whichcca_identify::{Classifier, Verdict, is_bulk};
use whichcca_table::{Column, Kind};

/// A verdict on an open connection is announced only when it is this probable.
const CONFIDENT: f64 = 0.9;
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
    /// The verdict and its changes, as last announced.
    announced: Option<Vec<String>>,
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
            let mut announced = self.open.remove(&key).and_then(|open| open.announced);
            if let Some(event) = announce(&mut announced, &row) {
                updates.push(Update {
                    event,
                    row: row.clone(),
                });
            }
            self.open.insert(key, Open { row, announced });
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

fn announce(announced: &mut Option<Vec<String>>, row: &SenderRow) -> Option<Event> {
    let (_, probability) = row.decision.probabilities.first()?;
    if *probability < CONFIDENT || row.decision.verdict == Verdict::Undetermined {
        return None;
    }
    let mut story = vec![row.decision.verdict.to_string()];
    story.extend(row.changes.iter().map(|change| change.verdict.clone()));
    match announced.replace(story) {
        None => Some(Event::First),
        before => (before != *announced).then_some(Event::Revised),
    }
}

#[cfg(test)]
mod tests {
    use whichcca_identify::{Assessment, Decision};

    use super::*;

    #[test]
    fn a_verdict_is_announced_when_confident_and_again_only_when_it_differs() {
        let mut announced = None;
        let looks = [
            ("reno", 0.8),
            ("cubic", 0.95),
            ("cubic", 0.99),
            ("bbr", 0.7),
            ("cubic", 0.9),
            ("bbr", 0.9),
        ];
        let events = looks.map(|(name, probability)| {
            let decision = Decision {
                verdict: Verdict::Named(name.into()),
                probabilities: vec![(name.into(), probability)],
                ..Decision::default()
            };
            let assessment = Assessment {
                decision,
                ..Assessment::default()
            };
            let row = SenderRow::new(
                "".into(),
                Default::default(),
                &Default::default(),
                assessment,
            );
            announce(&mut announced, &row)
        });
        assert_eq!(
            events,
            [
                None,
                Some(Event::First),
                None,
                None,
                None,
                Some(Event::Revised)
            ]
        );
    }
}
