//! The tables of `features`: one row for each step of each bulk sender.

use std::ops::ControlFlow;
use std::sync::Arc;

use whichcca_capture::Endpoint;
use whichcca_flow::{Connection, Interval, Settings};
use whichcca_table::Column;
use whichcca_table::Kind::{Float, Int};

use super::measures::columns;
use super::senders::identity;
use super::{Analysis, Batch, Event, Query, RowCollector, Sink, Totals};
use crate::features::rounds::FEATURES;
use crate::features::{FeatureSet, paper};

/// One step of a sender.
#[derive(Clone, Debug)]
pub struct FeatureRow<T> {
    /// The capture's path as given, the sender and the receiver.
    pub flow: Arc<(Arc<str>, [Endpoint; 2])>,
    /// The step's values.
    pub step: T,
}

impl<T: 'static> FeatureRow<T> {
    fn columns(of_step: Vec<Column<T>>) -> Vec<Column<Self>> {
        let mut columns = identity(|row: &Self| (&row.flow.0, Some(&row.flow.1)));
        let within = |column: &Column<T>| column.within("", |row: &Self| Some(&row.step));
        columns.extend(of_step.iter().map(within));
        columns
    }
}

impl<T> RowCollector<'_, FeatureRow<T>> {
    fn add_steps(&mut self, ends: [Endpoint; 2], steps: impl IntoIterator<Item = T>) {
        let flow = Arc::new((self.file.clone(), ends));
        self.rows.extend(steps.into_iter().map(|step| FeatureRow {
            flow: flow.clone(),
            step,
        }));
    }
}

/// The paper's table.
#[derive(Clone, Copy, Debug, Default)]
pub struct PaperFeatures {
    /// How it is made.
    pub options: paper::Options,
    /// Whether to list smaller senders too.
    pub all: bool,
}

/// The paper's rows are handed on this many at a time.
const PAPER_ROWS: usize = 4_096;

/// A sender's intervals become rows only as they are written, because a long silence has no
/// intervals and very many rows.
impl Analysis for PaperFeatures {
    type Row = FeatureRow<Vec<Interval>>;

    fn settings(&self) -> Settings {
        FeatureSet::Paper(self.options).settings()
    }

    fn connection(&self, connection: Connection, collector: &mut RowCollector<'_, Self::Row>) {
        for (src, dst, sender) in collector.senders(&connection, self.all) {
            collector.add_steps([src, dst], [sender.intervals.clone()]);
        }
    }
}

impl Query for PaperFeatures {
    type Row = FeatureRow<paper::Row>;

    fn columns(&self) -> Vec<Column<Self::Row>> {
        FeatureRow::columns(columns! { row: paper::Row;
            time: Float(1) "Seconds from the sender's first data packet to the start of these 100 ms." = row.time;
            size: Int "Payload bytes sent, with retransmissions." = row.size as u64;
            Max_Winc: Int "The largest rebuilt flight in bytes, or in the tshark reading the largest advertised window." = row.max_window as u64;
            Mbps: Float "`size` in Mbit/s." = row.mbps;
            Smoothed: Float "pandas' `Mbps.rolling(n).mean()`; null in the first n - 1 rows." = row.smoothed;
            rtt_ms: Float "The mean RTT, or in the tshark reading the mean `ack_rtt`; null without a sample." = row.rtt_ms;
        })
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, Self::Row>) -> Option<Totals> {
        batch.run(self, &mut |event| {
            let senders = match event.into_rows() {
                Ok(senders) => senders,
                Err(other) => return sink(other),
            };
            let mut rows = senders.iter().flat_map(|sender| {
                paper::rows_of(&sender.step, self.options).map(|step| FeatureRow {
                    flow: sender.flow.clone(),
                    step,
                })
            });
            loop {
                let chunk: Vec<_> = rows.by_ref().take(PAPER_ROWS).collect();
                let is_last = chunk.len() < PAPER_ROWS;
                sink(Event::Rows(chunk))?;
                if is_last {
                    return ControlFlow::Continue(());
                }
            }
        })
    }
}

/// The built-in model's input.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundFeatures {
    /// Whether to list smaller senders too.
    pub all: bool,
}

/// One round trip of a sender.
#[derive(Clone, Debug)]
pub struct Round {
    /// Its number in the flow.
    pub index: u32,
    /// Seconds from the first round.
    pub time_s: f64,
    /// The value of each of [`FEATURES`].
    pub inputs: Vec<f32>,
}

impl Analysis for RoundFeatures {
    type Row = FeatureRow<Round>;

    fn connection(&self, connection: Connection, collector: &mut RowCollector<'_, Self::Row>) {
        for (src, dst, sender) in collector.senders(&connection, self.all) {
            let series = FeatureSet::Rounds.series(sender);
            let rounds = sender.steps.iter().enumerate().map(|(at, step)| Round {
                index: step.index,
                time_s: series.time(at),
                inputs: series.inputs(at..at + 1),
            });
            collector.add_steps([src, dst], rounds);
        }
    }
}

impl Query for RoundFeatures {
    type Row = FeatureRow<Round>;

    fn columns(&self) -> Vec<Column<Self::Row>> {
        let mut columns = columns! { round: Round;
            round: Int "The step's number. It jumps where a long flow's steps were thinned." = round.index;
            time_s: Float "Seconds from the sender's first step." = round.time_s;
        };
        columns.extend(FEATURES.iter().enumerate().map(|(at, feature)| {
            Column::new(feature.name, Float, feature.doc, move |round: &Round| {
                round.inputs[at].into()
            })
        }));
        FeatureRow::columns(columns)
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, Self::Row>) -> Option<Totals> {
        batch.run(self, sink)
    }
}
