//! The table of `identify`: one row for each sender.

use std::sync::Arc;

use whichcca_capture::Endpoint;
use whichcca_cause::{Finding, diagnose};
use whichcca_flow::{CaptureFault, Connection, Direction, Settings};
use whichcca_judge::JudgeOptions;
use whichcca_table::Kind::{self, Bool, Float, FloatMap, Int, Text, TextList, Time};
use whichcca_table::{Column, Value};

use super::causes::{self, diagnose_senders};
use super::measures::{captured, columns, decryption, measures, shown};
use super::{
    Analysis, Batch, Label, Labels, OneWay, Query, RowCollector, Sink, Totals, WiresharkFilter,
};
use crate::features::paper;
use crate::{Assessment, Change, Classifier, Decision, Result};

/// The length of [`SenderRow::window`].
pub const WINDOW_POINTS: usize = 24;
/// The measures of `flows` that `identify` repeats, after `bytes`.
const MEASURES: [&str; 8] = [
    "duration_s",
    "throughput_mbps",
    "rtt_min_ms",
    "rtt_median_ms",
    "retransmissions",
    "loss_percent",
    "loss_events",
    "vantage",
];

/// Names the algorithm of each bulk sender.
#[derive(Clone, Debug)]
pub struct Senders {
    /// The model and its weights.
    pub classifier: Classifier,
    /// Whether to list smaller senders too.
    pub all: bool,
}

/// One direction of a connection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SenderRow {
    /// The capture's path as given.
    pub file: Arc<str>,
    /// The sender and the receiver. A saved table may lack them.
    pub ends: Option<[Endpoint; 2]>,
    /// The measures, without steps. `None` if no packet of this direction was captured.
    pub measures: Option<Direction>,
    /// The verdict and its probabilities.
    pub decision: Decision,
    /// For each of [`Classifier::classes`], how well it explains the sender. `None` if nothing shows.
    pub log_likelihoods: Option<Vec<f64>>,
    /// When the algorithm changed, and to what.
    pub changes: Vec<Change>,
    /// The evidence, or why there is none.
    pub reason: String,
    /// Why the sender was as fast as it was.
    pub limit: Option<String>,
    /// What held its rate down, and what to change.
    pub finding: Finding,
    /// The window in bytes at evenly spread steps of the sender, if it had a few.
    pub window: Option<[f32; WINDOW_POINTS]>,
    /// What was wrong with the capture of this sender.
    pub capture_faults: Vec<&'static str>,
    /// Selects the connection in Wireshark. A saved table has none.
    pub wireshark_filter: Option<WiresharkFilter>,
    /// The names and autonomous systems of the sender and the receiver.
    pub labels: Labels,
    /// [`Connection::id`].
    pub(crate) connection: Option<u64>,
    /// [`Assessment::is_too_short`].
    ended_early: bool,
}

impl SenderRow {
    /// The row of a sender that has been judged.
    pub fn new(
        file: Arc<str>,
        connection: &Connection,
        one_way: OneWay<'_>,
        assessment: Assessment,
    ) -> Self {
        let finding = diagnose(one_way.2).finding;
        Self::with_finding(file, connection, one_way, assessment, finding)
    }

    /// The row of a judged sender, with a finding of [`diagnose_senders`], which knows of parallel streams.
    pub fn with_finding(
        file: Arc<str>,
        connection: &Connection,
        (src, dst, sender): OneWay<'_>,
        assessment: Assessment,
        finding: Finding,
    ) -> Self {
        Self {
            measures: captured(sender).map(Direction::without_steps),
            limit: finding.reason(),
            finding,
            window: outline(&sender.steps, |step| step.flight),
            capture_faults: sender.faults.iter().map(CaptureFault::name).collect(),
            wireshark_filter: Some(WiresharkFilter::new(connection)),
            connection: Some(connection.id),
            ..Self::bare(file, Some([src, dst]), assessment)
        }
    }

    /// A row without measures.
    pub fn bare(file: Arc<str>, ends: Option<[Endpoint; 2]>, assessment: Assessment) -> Self {
        Self {
            file,
            ends,
            measures: None,
            decision: assessment.decision,
            log_likelihoods: assessment.evidence.map(|it| it.log_likelihoods),
            changes: assessment.changes,
            reason: assessment.reason,
            limit: None,
            finding: Finding::default(),
            window: None,
            capture_faults: Vec::new(),
            wireshark_filter: None,
            labels: Labels::default(),
            connection: None,
            ended_early: assessment.is_too_short,
        }
    }

    /// The sender's own label.
    pub fn sender_label(&self) -> &Label {
        &self.labels.0[0]
    }

    /// Whether the transfer ended before anything of its algorithm showed.
    pub fn is_too_short(&self) -> bool {
        self.decision.family.is_none() && self.ended_early
    }

    /// The columns of `identify`.
    pub fn columns() -> Vec<Column<Self>> {
        let measures = measures();
        let measure = |name: &str| {
            let named = measures.iter().find(|column| column.name == name);
            named.map(|column| column.within("", |row: &Self| row.measures.as_ref()))
        };
        let mut columns = identity(|row: &Self| (&row.file, row.ends.as_ref()));
        columns.extend(measure("bytes"));
        columns.extend(decision(|row: &Self| &row.decision));
        let found = |column: &Column<Finding>| column.within("", |row: &Self| Some(&row.finding));
        columns.extend(causes::sides().first().map(found));
        const CHANGES: Kind = Kind::Records(&[("time_s", Float), ("verdict", Text)]);
        columns.extend(columns! { row: Self;
            changes: CHANGES(3) "Each change of algorithm: `time_s` from the first data, and the new `verdict`." = &row.changes;
            reason: Text "The evidence, or why there is none and what capture would help." = &row.reason;
            limit_reason: Text "`limited_by` and `cause` in a sentence." = row.limit.as_ref();
            start: Time "The time of the first data packet, in UTC." = row.measures.as_ref().and_then(|it| it.data_span).map(|span| Value::Time(span.0));
        });
        columns.extend(MEASURES.into_iter().filter_map(measure));
        columns.extend(columns! { row: Self;
            one_sided: Bool "Whether the capture has the data without the ACKs." = row.measures.as_ref().map(|it| !it.acks_seen);
        });
        columns.extend(family(|row: &Self| &row.decision));
        columns.extend(columns! { row: Self;
            transport: Text "`tcp` or `quic`." = row.measures.as_ref().map(|it| it.transport().name());
            capture_faults: TextList "[What was wrong with the capture](flows.md#captures-that-differ-from-the-wire) of this sender, repaired or not; usually empty." = &row.capture_faults;
            wireshark_filter: Text "A display filter for the connection's packets, by its addresses, ports and time." = row.wireshark_filter.as_ref().map(shown);
        });
        columns.extend(causes::causes().iter().map(found));
        columns.extend(columns! { row: Self;
            advice: Text "What to change, on which machine, with the figure; null if nothing is wrong." = row.finding.advice();
        });
        let of_both = |it: &Column<Labels>| it.within("", |row: &Self| Some(&row.labels));
        columns.extend(Labels::name_column().iter().map(of_both));
        let of_sender = |it: &Column<Label>| it.within("", |row: &Self| Some(row.sender_label()));
        columns.extend(Label::system_columns().iter().map(of_sender));
        columns.extend(decryption(|row: &Self| row.measures.as_ref()));
        columns
    }
}

/// A row's file, and its sender and receiver if they are known.
type Owner<'a> = (&'a Arc<str>, Option<&'a [Endpoint; 2]>);

/// The columns that say whose row it is.
pub(super) fn identity<R: 'static>(of: fn(&R) -> Owner<'_>) -> Vec<Column<R>> {
    columns! { row: R;
        file: Text "The capture's path as given." = &**of(row).0;
        src: Text "The sender." = of(row).1.map(|[src, _]| shown(&src.address));
        sport: Int "Its port." = of(row).1.map(|[src, _]| src.port);
        dst: Text "The receiver." = of(row).1.map(|[_, dst]| shown(&dst.address));
        dport: Int "Its port." = of(row).1.map(|[_, dst]| dst.port);
    }
}

/// The columns of a verdict.
pub(super) fn decision<R: 'static>(of: fn(&R) -> &Decision) -> Vec<Column<R>> {
    columns! { row: R;
        verdict: Text "The algorithm's Linux name; `unknown` if the behaviour fits none; `undetermined` if the capture does not show it." = of(row).verdict.as_str();
        confidence: Float(4) "The probability that a named verdict is right." = of(row).confidence;
        also_possible: TextList "Other algorithms that cannot be ruled out." = &of(row).also_possible;
        probabilities: FloatMap "Algorithm to probability; empty if the model was not run." = &of(row).probabilities;
    }
}

/// The columns of a verdict's family and version.
pub(super) fn family<R: 'static>(of: fn(&R) -> &Decision) -> Vec<Column<R>> {
    columns! { row: R;
        family: Text "`loss_based`, `delay_based` or `model_based`, whenever the evidence settles it; also without a name." = of(row).family.map(|it| it.name());
        family_confidence: Float(4) "The probability that `family` is right." = of(row).family_confidence;
        variant: Text "`bbr1`, or `bbr3` for versions 2 and 3; null if it does not show." = of(row).variant.as_ref();
    }
}

/// The window at [`WINDOW_POINTS`] evenly spread steps.
fn outline<T>(steps: &[T], window: impl Fn(&T) -> f32) -> Option<[f32; WINDOW_POINTS]> {
    // Means would flatten a sawtooth into the look of a steady window.
    let middle = |part: usize| (2 * part + 1) * steps.len() / (2 * WINDOW_POINTS);
    (steps.len() >= 4).then(|| std::array::from_fn(|part| window(&steps[middle(part)])))
}

impl Analysis for Senders {
    type Row = SenderRow;

    fn settings(&self) -> Settings {
        self.classifier.features().settings()
    }

    fn prepare(&self) {
        self.classifier.model();
    }

    fn connection(&self, connection: Connection, collector: &mut RowCollector<'_, SenderRow>) {
        self.connections(vec![connection], collector);
    }

    fn connections(
        &self,
        connections: Vec<Connection>,
        collector: &mut RowCollector<'_, SenderRow>,
    ) {
        let mut listed = Vec::new();
        for connection in &connections {
            let senders = collector.senders(connection, self.all);
            listed.extend(senders.map(|one_way| (connection, one_way)));
        }
        let senders: Vec<_> = listed.iter().map(|(_, (.., sender))| *sender).collect();
        let options = JudgeOptions {
            parallel: collector.has_idle_threads,
        };
        let one_ways: Vec<_> = listed.iter().map(|(_, one_way)| *one_way).collect();
        let diagnoses = diagnose_senders(&one_ways);
        let assessments = self
            .classifier
            .judge_diagnosed(&senders, &diagnoses, options);
        let answers = assessments.into_iter().zip(diagnoses);
        for ((connection, one_way), (assessment, diagnosis)) in listed.into_iter().zip(answers) {
            let file = collector.file.clone();
            let mut row =
                SenderRow::with_finding(file, connection, one_way, assessment, diagnosis.finding);
            row.labels = collector.labels(connection, one_way.0);
            collector.rows.push(row);
        }
    }

    fn table(
        &self,
        ends: Option<[Endpoint; 2]>,
        rows: &[paper::Row],
        collector: &mut RowCollector<'_, SenderRow>,
    ) -> Result<()> {
        collector.rows.push(SenderRow {
            window: outline(rows, |row| row.max_window as f32),
            ..SenderRow::bare(
                collector.file.clone(),
                ends,
                self.classifier.judge_table(rows)?,
            )
        });
        Ok(())
    }
}

impl Query for Senders {
    type Row = SenderRow;

    fn columns(&self) -> Vec<Column<SenderRow>> {
        SenderRow::columns()
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, SenderRow>) -> Option<Totals> {
        batch.run(self, sink)
    }
}
