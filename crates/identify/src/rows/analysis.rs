//! What is made of each finished connection.

use std::sync::Arc;

use whichcca_capture::Endpoint;
use whichcca_flow::{Connection, Direction, Settings};

use super::{Filter, Totals};
use crate::features::paper;
use crate::{Error, Result, is_bulk};

/// Turns connections into rows, on whichever thread [`Batch::run`](super::Batch::run) chooses.
pub trait Analysis: Sync {
    /// What it makes.
    type Row: Send;

    /// What the tracker must keep.
    fn settings(&self) -> Settings {
        Settings::default()
    }

    /// Gets ready for the first connection, while another thread starts to read.
    fn prepare(&self) {}

    /// Adds the rows of a connection, which has passed the filter and been anonymised.
    fn connection(&self, connection: Connection, harvest: &mut Harvest<'_, Self::Row>);

    /// The same for several in order, where that is faster.
    fn connections(&self, connections: Vec<Connection>, harvest: &mut Harvest<'_, Self::Row>) {
        for connection in connections {
            self.connection(connection, harvest);
        }
    }

    /// Adds the rows of one sender in a saved table of the paper's features.
    fn table(
        &self,
        _ends: Option<[Endpoint; 2]>,
        _rows: &[paper::Row],
        _harvest: &mut Harvest<'_, Self::Row>,
    ) -> Result<()> {
        Err(Error::Setting("a table, where a capture is needed".into()))
    }
}

/// The rows of some connections of one capture.
#[derive(Debug)]
pub struct Harvest<'a, R> {
    /// What rows call the capture.
    pub file: Arc<str>,
    /// The rows so far.
    pub rows: Vec<R>,
    filter: &'a Filter,
    /// Whether the other threads of rayon's current pool have nothing to do.
    pub(super) has_helpers: bool,
    pub(super) totals: Totals,
}

impl<'a, R> Harvest<'a, R> {
    pub(super) fn new(file: Arc<str>, filter: &'a Filter) -> Self {
        Self {
            file,
            rows: Vec::new(),
            filter,
            has_helpers: false,
            totals: Totals::default(),
        }
    }

    /// The sender, receiver and measures of each direction to list: the bulk ones, or with `all`
    /// any that carried data. Those too small are counted.
    pub fn senders<'c>(
        &mut self,
        connection: &'c Connection,
        all: bool,
    ) -> impl Iterator<Item = (Endpoint, Endpoint, &'c Direction)> + use<'c, R> {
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

    /// Whether the filter admits this much payload.
    pub fn admits_size(&self, bytes: u64) -> bool {
        self.filter.admits_size(bytes)
    }
}
