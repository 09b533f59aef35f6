//! The paper's table: one row for each 100 ms of a sender.

use std::collections::VecDeque;
use std::path::Path;

use serde::{Deserialize, Serialize};
use whichcca_flow::{Direction, INTERVAL, Interval, seconds};
use whichcca_table::Sheet;

use crate::Result;

/// The table's columns. All but `time` are inputs.
pub const COLUMNS: [&str; 6] = ["time", "size", "Max_Winc", "Mbps", "Smoothed", "rtt_ms"];
/// A longer silence, here a minute, gets rows only for its start.
const MAX_EMPTY_ROWS: u64 = 600;

/// What `Max_Winc` and `rtt_ms` are taken to mean, which the paper leaves open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// The largest rebuilt flight and the whole RTT.
    #[default]
    Rebuilt,
    /// The receiver's advertised window and `ack_rtt`, as tshark reports them at the capture point.
    Tshark,
}

/// How the table is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// The meaning of `Max_Winc` and `rtt_ms`.
    pub reading: Reading,
    /// The rows in the moving average; 5 by default.
    pub smoothing: std::num::NonZeroU16,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            reading: Reading::default(),
            smoothing: const { std::num::NonZeroU16::new(5).unwrap() },
        }
    }
}

/// 100 ms of a sender.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// Seconds from the first data packet to the interval's start.
    pub time: f64,
    /// Payload bytes, with retransmissions.
    pub size: f64,
    /// The largest window in bytes; see [`Reading`].
    pub max_window: f64,
    /// `size` as megabits a second.
    pub mbps: f64,
    /// pandas' `Mbps.rolling(n).mean()`, which leaves the first n - 1 rows empty.
    pub smoothed: Option<f64>,
    /// The mean RTT, if the interval has a sample; see [`Reading`].
    pub rtt_ms: Option<f64>,
}

impl Row {
    /// An empty `Smoothed` counts as `Mbps`, and an empty `rtt_ms` as 0.
    pub(crate) fn inputs(&self) -> [f32; 5] {
        let smoothed = self.smoothed.unwrap_or(self.mbps);
        [
            self.size,
            self.max_window,
            self.mbps,
            smoothed,
            self.rtt_ms.unwrap_or(0.0),
        ]
        .map(|value| value.clamp(-1e14, 1e14) as f32)
    }
}

/// The rows of a sender that was tracked with intervals.
pub fn rows(sender: &Direction, options: Options) -> Vec<Row> {
    rows_of(&sender.intervals, options).collect()
}

/// [`rows`] one at a time, as a flow that mostly idles has far more rows than intervals.
pub fn rows_of(intervals: &[Interval], options: Options) -> impl Iterator<Item = Row> {
    let mut next = 0;
    let rows = intervals.iter().flat_map(move |interval| {
        let silence = std::mem::replace(&mut next, interval.index + 1)..interval.index;
        silence
            .take(MAX_EMPTY_ROWS as usize)
            .map(move |index| row(index, &Interval::default(), options.reading))
            .chain([row(interval.index, interval, options.reading)])
    });
    let width = usize::from(options.smoothing.get());
    // Sizes are whole numbers, so this running sum is exact.
    let (mut sizes, mut sum) = (VecDeque::new(), 0.0);
    rows.map(move |mut row| {
        sizes.push_back(row.size);
        sum += row.size;
        if sizes.len() == width {
            row.smoothed = Some(mbps(sum / width as f64));
            sum -= sizes.pop_front().unwrap_or(0.0);
        }
        row
    })
}

fn mbps(size: f64) -> f64 {
    size * 8e3 / INTERVAL as f64
}

fn row(index: u64, interval: &Interval, reading: Reading) -> Row {
    let (window, rtt) = match reading {
        Reading::Rebuilt => (interval.flight, interval.rtt()),
        Reading::Tshark => (interval.window, interval.ack_rtt()),
    };
    Row {
        time: index as f64 * seconds(INTERVAL),
        size: interval.bytes as f64,
        max_window: window as f64,
        mbps: mbps(interval.bytes as f64),
        smoothed: None,
        rtt_ms: rtt.map(|rtt| rtt * 1e3),
    }
}

/// The rows of one sender in a saved table.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The cells under `file`, `src`, `sport`, `dst` and `dport`; empty where the table lacks one.
    pub flow: [String; 5],
    /// In the table's order.
    pub rows: Vec<Row>,
}

/// Reads a table of one or more senders. It needs the five inputs; `time` may be absent.
pub fn read(path: &Path) -> Result<Vec<Table>> {
    let sheet = Sheet::open(path, &COLUMNS[1..])?;
    let [size, window, mbps, smoothed, rtt] =
        [1, 2, 3, 4, 5].map(|column| sheet.field(COLUMNS[column]));
    let (size, window, mbps, smoothed, rtt) = (size?, window?, mbps?, smoothed?, rtt?);
    let time = sheet.optional_field(COLUMNS[0])?;
    let mut identity = [None; 5];
    for (field, name) in identity
        .iter_mut()
        .zip(["file", "src", "sport", "dst", "dport"])
    {
        *field = sheet.optional_field(name)?;
    }
    let mut tables: Vec<Table> = Vec::new();
    let mut places = std::collections::HashMap::new();
    for line in sheet.rows() {
        let flow = identity.map(|field| field.map_or("", |field| line.text(field)));
        // A spreadsheet's sum under the table is no interval.
        let is_sum = |text: &&str| {
            ["total", "sum"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text))
        };
        if flow
            .iter()
            .chain(&time.map(|time| line.text(time)))
            .any(is_sum)
        {
            continue;
        }
        let place = *places.entry(flow).or_insert_with(|| {
            tables.push(Table {
                flow: flow.map(str::to_owned),
                rows: Vec::new(),
            });
            tables.len() - 1
        });
        let rows = &mut tables[place].rows;
        let needed = |field| {
            line.number(field)?
                .ok_or_else(|| line.error(field, "is empty, and a number is needed"))
        };
        // Time is no input, so a date or a clock time there gives way to the row's place.
        let written = time.and_then(|time| line.number(time).ok().flatten());
        rows.push(Row {
            time: written.unwrap_or(rows.len() as f64 * seconds(INTERVAL)),
            size: needed(size)?,
            max_window: line.number(window)?.unwrap_or(0.0),
            mbps: needed(mbps)?,
            smoothed: line.number(smoothed)?,
            rtt_ms: line.number(rtt)?,
        });
    }
    if tables.is_empty() {
        return Err(crate::Error::dataset(path, "the table has no rows"));
    }
    Ok(tables)
}
