//! What is known of each sender, and what has been reported of it.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use whichcca_capture::Nanos;

use super::announcer::Announcer;
use super::update::{Event, Update};
use crate::rows::{SenderRow, WiresharkFilter};

/// Finished senders that are remembered.
const RECENT: usize = 20;

/// A source's index, and a connection's id in that source's tracker.
pub(super) type ConnectionKey = (usize, u64);

struct Open {
    row: SenderRow,
    announcer: Announcer,
}

#[derive(Default)]
pub(super) struct Roster {
    /// The listed senders of each connection, for as long as it is in its tracker.
    open: HashMap<ConnectionKey, Vec<Open>>,
    recent: VecDeque<SenderRow>,
}

impl Roster {
    /// Takes the rows of an open connection, and returns the updates to report.
    pub fn revise(&mut self, key: ConnectionKey, rows: Vec<SenderRow>, time: Nanos) -> Vec<Update> {
        let (mut before, mut updates) = (self.open.remove(&key).unwrap_or_default(), Vec::new());
        for mut row in rows {
            row.wireshark_filter = row.wireshark_filter.map(WiresharkFilter::still_open);
            let known = before.extract_if(.., |it| it.row.ends == row.ends).next();
            let mut announcer = known.map(|it| it.announcer).unwrap_or_default();
            let events = announcer.events(&row, time);
            updates.extend(events.map(|event| Update {
                event,
                time,
                row: row.clone(),
            }));
            self.open
                .entry(key)
                .or_default()
                .push(Open { row, announcer });
        }
        updates
    }

    /// Takes the rows of a finished connection.
    pub fn close(&mut self, key: ConnectionKey, rows: Vec<SenderRow>, time: Nanos) -> Vec<Update> {
        self.open.remove(&key);
        let updates = rows.into_iter().map(|row| {
            self.recent.truncate(RECENT - 1);
            self.recent.push_front(row.clone());
            Update {
                event: Event::Final,
                time,
                row,
            }
        });
        updates.collect()
    }

    /// The open senders, the largest first.
    pub fn open(&self) -> Vec<&SenderRow> {
        let senders = self
            .open
            .iter()
            .flat_map(|(key, senders)| senders.iter().map(move |it| (key, &it.row)));
        let mut open: Vec<_> = senders.collect();
        open.sort_by_key(|(key, row)| (Reverse(row.measures.as_ref().map(|it| it.bytes)), **key));
        open.into_iter().map(|(_, row)| row).collect()
    }

    /// The last senders to finish, the latest first.
    pub fn recent(&self) -> impl Iterator<Item = &SenderRow> {
        self.recent.iter()
    }
}
