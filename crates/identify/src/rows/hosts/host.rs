//! From flows to the row of the host that sent them.

use std::sync::Arc;

use whichcca_capture::Address;
use whichcca_flow::{Connection, Settings};
use whichcca_judge::Pool;

use super::{HostRow, Stack, stack};
use crate::rows::{Analysis, Label, RowCollector, Senders};
use crate::{Assessment, Evidence, is_bulk};

/// One flow's part in its host's row.
pub(super) struct Flow {
    file: Arc<str>,
    pub src: Address,
    pub label: Label,
    bytes: u64,
    bulk: bool,
    stack: Stack,
    assessment: Option<Box<Assessment>>,
}

/// Judges every flow that carried data.
pub(super) struct Flows<'a>(pub &'a Senders);

impl Analysis for Flows<'_> {
    type Row = Flow;

    fn settings(&self) -> Settings {
        self.0.settings()
    }

    fn connection(&self, connection: Connection, collector: &mut RowCollector<'_, Flow>) {
        let classifier = &self.0.classifier;
        for (src, _, sender) in collector.senders(&connection, true) {
            let [label, _] = collector.labels(&connection, src).0;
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
                label,
                bytes: sender.bytes,
                bulk,
                stack: Stack::of(sender),
                assessment: (bulk || assessment.evidence.is_some()).then(|| assessment.into()),
            });
        }
    }
}

/// The flows of one host so far.
#[derive(Default)]
pub(super) struct Host {
    file: Arc<str>,
    src: Address,
    label: Label,
    /// By how many flows the name in `label` leads the vote.
    name_margin: u32,
    flows: u64,
    pub bytes: u64,
    has_bulk: bool,
    pool: Pool,
    changed_to: Vec<String>,
    votes: stack::Votes,
    /// The payload of the largest bulk flow.
    largest_bytes: u64,
    /// The reason for the verdict of the largest bulk flow.
    largest_reason: String,
}

impl Host {
    pub fn has_bulk_or_evidence(&self) -> bool {
        self.has_bulk || self.pool.flows() > 0
    }

    pub fn add(&mut self, flow: Flow) {
        if self.flows == 0 {
            (self.file, self.src, self.label.system) = (flow.file, flow.src, flow.label.system);
        }
        stack::vote(&mut self.label.name, &mut self.name_margin, flow.label.name);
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
        if flow.bulk && flow.bytes > self.largest_bytes {
            (self.largest_bytes, self.largest_reason) = (flow.bytes, assessment.reason);
        }
    }

    pub fn row(self, senders: &Senders) -> HostRow {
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
        let (used, flows, largest) = (self.pool.flows(), self.flows, self.largest_reason);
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
            src: self.src,
            label: self.label,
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
