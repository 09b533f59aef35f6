//! The table of `identify --by host`: one row for each sending address.

mod pacing;
mod stack;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use stack::Stack;
use whichcca_capture::Address;
use whichcca_flow::{Connection, Settings};
use whichcca_judge::Pool;
use whichcca_table::Column;
use whichcca_table::Kind::{Bool, Int, Text, TextList};

use super::measures::{columns, shown};
use super::senders::{decision, family};
use super::{Analysis, Batch, Event, Query, RowCollector, Senders, Sink, Totals};
use crate::{Assessment, Decision, Evidence, is_bulk};

/// With this many hosts in memory, their rows are written and the table begins again.
pub const MAX_HOSTS: usize = 200_000;

/// Names the algorithm of each host, from all its flows in all the captures.
#[derive(Clone, Debug)]
pub struct Hosts(pub Senders);

/// One sending address.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HostRow {
    /// The first capture that it sent in.
    pub file: Arc<str>,
    /// The address.
    pub src: Address,
    /// Its flows that carried data.
    pub flows: u64,
    /// Their payload.
    pub bytes: u64,
    /// Those that counted towards the verdict.
    pub flows_used: u64,
    /// The verdict of them together.
    pub decision: Decision,
    /// Every algorithm that it was seen to run, the verdict first.
    pub algorithms: Vec<String>,
    /// The evidence, or why there is none.
    pub reason: String,
    /// The traits that most of its flows showed.
    pub stack: Stack,
}

/// One flow's part in its host's row.
struct Flow {
    file: Arc<str>,
    src: Address,
    bytes: u64,
    bulk: bool,
    stack: Stack,
    assessment: Option<Box<Assessment>>,
}

struct Flows<'a>(&'a Senders);

impl Analysis for Flows<'_> {
    type Row = Flow;

    fn settings(&self) -> Settings {
        self.0.settings()
    }

    fn connection(&self, connection: Connection, collector: &mut RowCollector<'_, Flow>) {
        let classifier = &self.0.classifier;
        for (src, _, sender) in collector.senders(&connection, true) {
            let bulk = is_bulk(sender);
            let judged = bulk.then(|| classifier.judge(sender));
            let mut assessment = judged.unwrap_or_default();
            let evidence = assessment.evidence.take();
            assessment.evidence =
                evidence
                    .or_else(|| classifier.evidence(sender))
                    .map(|it| Evidence {
                        attention: Vec::new(),
                        ..it
                    });
            collector.rows.push(Flow {
                file: collector.file.clone(),
                src: src.address,
                bytes: sender.bytes,
                bulk,
                stack: Stack::of(sender),
                assessment: (bulk || assessment.evidence.is_some()).then(|| assessment.into()),
            });
        }
    }
}

#[derive(Default)]
struct Host {
    file: Arc<str>,
    flows: u64,
    bytes: u64,
    has_bulk: bool,
    pool: Pool,
    changed_to: Vec<String>,
    votes: stack::Votes,
    /// The size of its largest bulk flow, and the reason for that flow's verdict.
    largest: (u64, String),
}

impl Host {
    fn add(&mut self, flow: Flow) {
        if self.flows == 0 {
            self.file = flow.file;
        }
        self.flows += 1;
        self.bytes = self.bytes.saturating_add(flow.bytes);
        self.has_bulk |= flow.bulk;
        self.votes.add(flow.stack);
        let Some(assessment) = flow.assessment else {
            return;
        };
        if let Some(evidence) = &assessment.evidence {
            self.pool.add(evidence, &assessment.decision);
        }
        for change in assessment.changes {
            if !self.changed_to.contains(&change.verdict) {
                self.changed_to.push(change.verdict);
            }
        }
        if flow.bulk && flow.bytes > self.largest.0 {
            self.largest = (flow.bytes, assessment.reason);
        }
    }

    fn row(self, src: Address, senders: &Senders) -> HostRow {
        let decision = self.pool.decide(&senders.classifier);
        let confident = self.pool.confident();
        let named = decision.confidence.map(|_| decision.verdict.to_string());
        let seen = confident.iter().map(|(name, _)| name.clone());
        let mut algorithms = Vec::new();
        for name in named.into_iter().chain(seen).chain(self.changed_to) {
            if !algorithms.contains(&name) {
                algorithms.push(name);
            }
        }
        let (used, flows, largest) = (self.pool.flows(), self.flows, self.largest.1);
        let reason = match used {
            _ if confident.len() > 1 => {
                let each = confident
                    .iter()
                    .map(|(name, flows)| format!("{name} in {flows}"));
                let each = each.collect::<Vec<_>>().join(", ");
                format!("its {flows} flows show several algorithms: {each}")
            }
            0 if largest.is_empty() => {
                "no flow shows the algorithm; capture longer transfers".into()
            }
            _ if largest.is_empty() => format!("evidence from {used} of {flows} short flows"),
            _ if flows == 1 => largest,
            _ => format!("evidence from {used} of {flows} flows; in the largest, {largest}"),
        };
        HostRow {
            file: self.file,
            src,
            flows,
            bytes: self.bytes,
            flows_used: used,
            decision,
            algorithms,
            reason,
            stack: self.votes.stack(),
        }
    }
}

impl Hosts {
    /// Empties `hosts` into rows, in the order of their addresses.
    fn rows(&self, hosts: &mut BTreeMap<Address, Box<Host>>, totals: &mut Totals) -> Vec<HostRow> {
        let mut rows = Vec::new();
        for (src, host) in std::mem::take(hosts) {
            if self.0.all || host.has_bulk || host.pool.flows() > 0 {
                rows.push(host.row(src, &self.0));
            } else {
                totals.left_out += 1;
                totals.left_out_bytes = totals.left_out_bytes.saturating_add(host.bytes);
            }
        }
        rows
    }
}

impl Query for Hosts {
    type Row = HostRow;

    fn columns(&self) -> Vec<Column<HostRow>> {
        let mut columns = columns! { row: HostRow;
            file: Text "The first capture in which it sent." = &*row.file;
            src: Text "The sender." = shown(&row.src);
            flows: Int "Its flows that carried data, in all the captures." = row.flows;
            flows_used: Int "Those that counted towards the verdict." = row.flows_used;
            bytes: Int "The payload of all its flows, without retransmissions." = row.bytes;
        };
        columns.extend(decision(|row: &HostRow| &row.decision));
        columns.extend(columns! { row: HostRow;
            algorithms: TextList "Every algorithm that it was seen to run, the verdict first." = &row.algorithms;
            reason: Text "The evidence, or why there is none." = &row.reason;
            initial_window: Int "Segments sent before the first ACK." = row.stack.initial_window;
            mss: Int "The MSS option of its SYNs, in bytes." = row.stack.mss;
            window_scale: Int "The window scale option of its SYNs." = row.stack.window_scale;
            option_order: Text "The options of its SYNs in order, such as `mss,sack,ts,nop,ws`." = row.stack.option_order.as_ref().map(shown);
            pacing: Bool "Whether it spreads its segments by a timer; null if the capture does not show it." = row.stack.pacing;
        });
        columns.extend(family(|row: &HostRow| &row.decision));
        columns
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, HostRow>) -> Option<Totals> {
        let mut hosts = BTreeMap::<Address, Box<Host>>::new();
        let mut own = Totals::default();
        let mut totals = batch.run(&Flows(&self.0), &mut |event| {
            let flows = match event.into_rows() {
                Ok(flows) => flows,
                Err(other) => return sink(other),
            };
            for flow in flows {
                hosts.entry(flow.src).or_default().add(flow);
            }
            if hosts.len() < MAX_HOSTS {
                return sink(Event::Tick);
            }
            own.restarts += 1;
            sink(Event::Rows(self.rows(&mut hosts, &mut own)))
        })?;
        let rows = self.rows(&mut hosts, &mut own);
        totals += &own;
        sink(Event::Rows(rows)).is_continue().then_some(totals)
    }
}
