//! What is made of each finished connection.

use std::collections::HashMap;
use std::sync::Arc;

use whichcca_capture::Endpoint;
use whichcca_flow::{Connection, Direction, Settings};
use whichcca_names::ServerName;

use super::{Anonymizer, Filter, Labels, Lookups, Totals};
use crate::features::paper;
use crate::{Error, Result, is_bulk};

/// One direction of a connection: its sender, its receiver and its measures.
pub type OneWay<'c> = (Endpoint, Endpoint, &'c Direction);

/// The names that were found for some connections, by [`Connection::id`].
pub(crate) type ServerNames = HashMap<u64, ServerName>;

/// Turns connections into rows, on whichever thread [`Batch::run`](super::Batch::run) chooses.
pub trait Analysis: Sync {
    /// The rows that the analysis makes.
    type Row: Send;

    /// What the tracker must keep.
    fn settings(&self) -> Settings {
        Settings::default()
    }

    /// Gets ready for the first connection, while another thread starts to read.
    fn prepare(&self) {}

    /// Adds the rows of a connection, which has passed the filter and been anonymised.
    fn connection(&self, connection: Connection, collector: &mut RowCollector<'_, Self::Row>);

    /// Adds the rows of several connections in order. An analysis overrides this to judge them in
    /// one pass, or to diagnose parallel streams together.
    fn connections(
        &self,
        connections: Vec<Connection>,
        collector: &mut RowCollector<'_, Self::Row>,
    ) {
        for connection in connections {
            self.connection(connection, collector);
        }
    }

    /// Adds the rows of one sender in a saved table of the paper's features.
    fn table(
        &self,
        _ends: Option<[Endpoint; 2]>,
        _rows: &[paper::Row],
        _collector: &mut RowCollector<'_, Self::Row>,
    ) -> Result<()> {
        Err(Error::Setting("a table, where a capture is needed".into()))
    }
}

/// The rows of some connections of one capture.
#[derive(Debug)]
pub struct RowCollector<'a, R> {
    /// What rows call the capture.
    pub file: Arc<str>,
    /// The rows so far.
    pub rows: Vec<R>,
    filter: &'a Filter,
    /// The labels of the client and the server, by [`Connection::id`].
    labels: HashMap<u64, Labels>,
    /// Whether the other threads of rayon's current pool have nothing to do.
    pub(super) has_idle_threads: bool,
    pub(super) totals: Totals,
}

impl<'a, R> RowCollector<'a, R> {
    pub(crate) fn new(file: Arc<str>, filter: &'a Filter) -> Self {
        Self {
            file,
            rows: Vec::new(),
            filter,
            labels: HashMap::new(),
            has_idle_threads: false,
            totals: Totals::default(),
        }
    }

    /// Counts `connections`, labels and anonymises them, and adds what `analysis` makes of them.
    pub(crate) fn add(
        &mut self,
        analysis: &impl Analysis<Row = R>,
        mut connections: Vec<Connection>,
        names: &ServerNames,
        lookups: &Lookups,
        anonymizer: Option<&Anonymizer>,
    ) {
        for connection in &mut connections {
            let (c2s, s2c) = (&connection.c2s, &connection.s2c);
            let one_sided = c2s.packets.min(s2c.packets) == 0 && c2s.bytes.max(s2c.bytes) > 0;
            self.totals.connections += 1;
            self.totals.one_sided += u64::from(one_sided);
            if let Some(quic) = c2s.quic.filter(|_| is_bulk(c2s) || is_bulk(s2c)) {
                *self.totals.decryption.entry(quic.decryption).or_default() += 1;
            }
            let name = names.get(&connection.id).filter(|_| anonymizer.is_none());
            if let Some(labels) = lookups.labels(connection, name) {
                self.labels.insert(connection.id, labels);
            }
            if let Some(anonymizer) = anonymizer {
                [connection.client, connection.server] =
                    anonymizer.ends([connection.client, connection.server]);
            }
        }
        analysis.connections(connections, self);
    }

    /// The sender, receiver and measures of each direction to list: the bulk ones, or with `all`
    /// any that carried data. Smaller senders are counted as left out.
    pub fn senders<'c>(
        &mut self,
        connection: &'c Connection,
        all: bool,
    ) -> impl Iterator<Item = OneWay<'c>> + use<'c, R> {
        let listed = connection.directions().map(|(src, dst, sender)| {
            if sender.bytes == 0 || !self.filter.admits_size(sender.bytes) {
                return None;
            }
            if all || is_bulk(sender) {
                return Some((src, dst, sender));
            }
            self.totals.left_out += 1;
            self.totals.left_out_bytes = self.totals.left_out_bytes.saturating_add(sender.bytes);
            None
        });
        listed.into_iter().flatten()
    }

    /// The labels of a connection's two ends, starting with the end `first`.
    pub fn labels(&self, connection: &Connection, first: Endpoint) -> Labels {
        let mut labels = self.labels.get(&connection.id).cloned().unwrap_or_default();
        if first != connection.client {
            labels.0.reverse();
        }
        labels
    }

    /// Whether the filter admits this much payload.
    pub fn admits_size(&self, bytes: u64) -> bool {
        self.filter.admits_size(bytes)
    }
}
