//! The labelled sender of a dataset's item.

use std::ops::ControlFlow;

use rayon::prelude::*;
use whichcca_flow::{Connection, Direction, seconds};

use whichcca_dataset::Label;
use whichcca_error::{Error, Result};
use whichcca_judge::features::{FeatureSet, Series, paper};
use whichcca_scan::{KeylogFile, Scanner, Secrets, Source};

/// What a label is about.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A sender in a capture.
    Flow {
        /// Its measures and steps.
        sender: Box<Direction>,
        /// Seconds from the connection's first packet to this sender's first data.
        delay: f64,
    },
    /// A saved table.
    Table(Vec<paper::Row>),
}

impl Subject {
    /// Reads an item's file on the calling thread.
    pub fn load(item: &Label, features: FeatureSet) -> Result<Self> {
        if whichcca_table::is_table(&item.path) {
            return Self::load_table(item, features);
        }
        let scanner = Scanner {
            settings: features.settings(),
            read_ahead: false,
            secrets: secrets(item)?,
            ..Scanner::default()
        };
        let mut largest = LargestSender::new(item);
        let scan = scanner.scan(Source::Path(&item.path), |connection| {
            largest.offer(connection);
            ControlFlow::Continue(())
        });
        scan.errors
            .into_iter()
            .next()
            .map_or_else(|| largest.finish(), Err)
    }

    fn load_table(item: &Label, features: FeatureSet) -> Result<Self> {
        if features == FeatureSet::Rounds {
            return Err(Error::dataset(
                &item.path,
                "a table has only the paper's features: use a capture, or a model from `train --preset paper`",
            ));
        }
        let size = |table: &paper::Table| table.rows.iter().map(|row| row.size).sum::<f64>();
        let port = item.sender_port.map(f64::from);
        let tables = paper::read(&item.path)?.into_iter();
        tables
            .filter(|table| {
                port.zip(table.flow[2].parse().ok())
                    .is_none_or(|(wanted, port): (f64, f64)| wanted == port)
            })
            .max_by(|a, b| size(a).total_cmp(&size(b)))
            .map(|table| Self::Table(table.rows))
            .ok_or_else(|| no_sender(item))
    }

    /// Its steps.
    pub fn series(&self, features: FeatureSet) -> Series<'_> {
        match self {
            Self::Flow { sender, .. } => features.series(sender),
            Self::Table(rows) => Series::Paper(rows.into()),
        }
    }

    /// Whether steps were thinned out before this one.
    pub(crate) fn follows_gap(&self, step: usize) -> bool {
        let Self::Flow { sender, .. } = self else {
            return false;
        };
        matches!(sender.steps.get(step - 1..=step), Some([before, step]) if !before.precedes(step))
    }

    /// Seconds from the connection's first packet, by which labels time a change, to the first step.
    pub fn delay(&self) -> f64 {
        match self {
            Self::Flow { delay, .. } => *delay,
            Self::Table(_) => 0.0,
        }
    }
}

/// The secrets in the key log that an item's label names, or else those inside its capture.
pub(crate) fn secrets(item: &Label) -> Result<Secrets> {
    let file = item.keylog.as_deref().map(KeylogFile::open).transpose()?;
    Ok(file.map_or(Secrets::Embedded, |file| file.secrets()))
}

/// Finds an item's sender among the connections of its capture.
pub(crate) struct LargestSender<'a> {
    item: &'a Label,
    best: Option<(Direction, i64)>,
}

impl<'a> LargestSender<'a> {
    pub fn new(item: &'a Label) -> Self {
        Self { item, best: None }
    }

    pub fn offer(&mut self, connection: Connection) {
        for (port, sender) in [
            (connection.client.port, connection.c2s),
            (connection.server.port, connection.s2c),
        ] {
            let most = self.best.as_ref().map_or(0, |(best, _)| best.payload_bytes);
            if self.item.sender_port.is_none_or(|wanted| wanted == port)
                && sender.payload_bytes > most
            {
                self.best = Some((sender, connection.start));
            }
        }
    }

    pub fn finish(self) -> Result<Subject> {
        let (mut sender, start) = self.best.ok_or_else(|| no_sender(self.item))?;
        sender.steps.shrink_to_fit();
        let delay = sender
            .data_span
            .map_or(0.0, |(first, _)| seconds(first - start));
        Ok(Subject::Flow {
            sender: Box::new(sender),
            delay,
        })
    }
}

fn no_sender(item: &Label) -> Error {
    let from = item
        .sender_port
        .map_or_else(String::new, |port| format!(" from port {port}"));
    Error::dataset(&item.path, format!("it has no TCP or QUIC data{from}"))
}

/// Runs `load` on every item, on all cores. Gives the results with their items' positions, and the errors.
pub(crate) fn load_each<T: Send>(
    items: &[Label],
    on_item: &(dyn Fn() + Sync),
    load: impl Fn(usize, &Label) -> Result<T> + Sync,
) -> (Vec<(usize, T)>, Vec<Error>) {
    items
        .par_iter()
        .enumerate()
        .with_max_len(4)
        .partition_map(|(position, item)| {
            let loaded = load(position, item);
            on_item();
            loaded.map_or_else(rayon::iter::Either::Right, |value| {
                rayon::iter::Either::Left((position, value))
            })
        })
}
