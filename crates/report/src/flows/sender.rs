//! One sender's row and plot.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde_json::json;
use whichcca_cause::diagnose;
use whichcca_identify::flow::{Connection, Direction, Settings};
use whichcca_identify::rows::{Analysis, RowCollector, SenderRow, Senders, diagnose_senders};
use whichcca_table::{Column, Value};

use super::plot::Plot;
use crate::chart::rounded;

/// A sender's card lists no less probable algorithm.
const MIN_LISTED_PROBABILITY: f64 = 0.001;
const MAX_LISTED_ALGORITHMS: usize = 5;
/// The fields of `identify` that the page shows.
const SHOWN: [&str; 27] = [
    "file",
    "src",
    "sport",
    "dst",
    "dport",
    "verdict",
    "confidence",
    "also_possible",
    "family",
    "family_confidence",
    "variant",
    "changes",
    "reason",
    "bytes",
    "duration_s",
    "throughput_mbps",
    "rtt_min_ms",
    "rtt_median_ms",
    "loss_percent",
    "limited_by",
    "cause",
    "advice",
    "wireshark_filter",
    "name",
    "asn",
    "as_name",
    "decryption",
];
/// The page's own fields, which follow [`SHOWN`].
const OWN: [&str; 6] = [
    "limit_reason",
    "vantage",
    "loss_events",
    "timeouts",
    "odds",
    "faults",
];

static COLUMNS: LazyLock<Vec<Column<SenderRow>>> = LazyLock::new(|| {
    let mut columns = SenderRow::columns();
    columns.retain(|column| SHOWN.contains(&&*column.name));
    columns
});

/// The names of the cells of [`Sender::row`].
pub(super) fn fields() -> Vec<&'static str> {
    COLUMNS
        .iter()
        .map(|column| &*column.name)
        .chain(OWN)
        .collect()
}

/// What a page says about one sender.
pub struct Sender {
    pub(super) verdict: String,
    pub(super) bytes: u64,
    /// Whether its server's name is known.
    pub(super) is_named: bool,
    /// A JSON array, with a cell for each of [`fields`].
    pub(super) row: String,
    pub(super) plot: Option<Plot>,
}

/// The senders that `identify` lists, each with its plot.
pub struct Plotted(pub Senders);

impl Analysis for Plotted {
    type Row = Sender;

    /// Keeps every step of four minutes at a gigabit.
    fn settings(&self) -> Settings {
        let mut settings = self.0.settings();
        (settings.max_steps, settings.max_bytes) = (1 << 18, 1 << 30);
        settings
    }

    fn connection(&self, connection: Connection, collector: &mut RowCollector<'_, Sender>) {
        self.connections(vec![connection], collector);
    }

    /// Parallel streams are diagnosed together, as they are for `identify`.
    fn connections(&self, connections: Vec<Connection>, collector: &mut RowCollector<'_, Sender>) {
        let (classifier, max_steps) = (&self.0.classifier, self.0.settings().max_steps);
        let mut listed = Vec::new();
        for connection in &connections {
            for (from, to, sent) in collector.senders(connection, self.0.all) {
                // The row rests on the steps that `identify` keeps, so that the two agree.
                listed.push((connection, [from, to], sent, sent.thinned(max_steps)));
            }
        }
        let one_ways = listed
            .iter()
            .map(|(_, [from, to], _, judged)| (*from, *to, &**judged));
        let diagnoses = diagnose_senders(&one_ways.collect::<Vec<_>>());
        let judged: Vec<_> = listed.iter().map(|(.., judged)| &**judged).collect();
        let assessments = classifier.judge_diagnosed(&judged, &diagnoses, Default::default());
        let answers = diagnoses.into_iter().zip(assessments);
        for ((connection, [from, to], sent, judged), (diagnosis, assessment)) in
            listed.into_iter().zip(answers)
        {
            let stretches = match judged {
                Cow::Borrowed(_) => diagnosis.stretches,
                Cow::Owned(_) => diagnose(sent).stretches,
            };
            let series = classifier.features().series(&judged);
            let plot = Plot::new(sent, &stretches, &assessment, &series);
            let (file, one_way) = (collector.file.clone(), (from, to, &*judged));
            let mut row =
                SenderRow::with_finding(file, connection, one_way, assessment, diagnosis.finding);
            row.labels = collector.labels(connection, from);
            collector.rows.push(Sender {
                verdict: row.decision.verdict.to_string(),
                bytes: sent.bytes,
                is_named: row.labels.name().is_some(),
                row: cells(&row, sent),
                plot,
            });
        }
    }
}

fn cells(row: &SenderRow, sent: &Direction) -> String {
    let probable = (row.decision.probabilities.iter())
        .filter(|(_, probability)| *probability >= MIN_LISTED_PROBABILITY)
        .take(MAX_LISTED_ALGORITHMS);
    let own: [_; OWN.len()] = [
        json!(row.limit),
        json!(sent.vantage.map(|vantage| vantage.name())),
        json!((!sent.is_opaque()).then_some(sent.loss_events)),
        json!((!sent.is_opaque()).then_some(sent.timeouts)),
        probable
            .map(|(name, probability)| json!([name, rounded(*probability, 1e-4)]))
            .collect(),
        sent.faults
            .iter()
            .map(|fault| json!([fault.name(), fault.sentence(sent)]))
            .collect(),
    ];
    let shared = COLUMNS.iter().map(|column| cell(&column.get(row)));
    serde_json::Value::from_iter(shared.chain(own)).to_string()
}

/// A nested value becomes one flat list of its fields.
fn cell(value: &Value<'_>) -> serde_json::Value {
    let mut fields = Vec::new();
    match *value {
        Value::Int(int) => json!(int),
        Value::Float(float) => json!(rounded(float, float.abs() * 1e-4)),
        _ if value.each_field(&mut |field| fields.push(cell(field))) => json!(fields),
        _ => json!(value.as_text(&mut String::new())),
    }
}
