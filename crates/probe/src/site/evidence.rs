//! What a site's connections say, each by itself and together.

use std::ops::ControlFlow;
use std::sync::Arc;

use whichcca_identify::rows::{Pool, SenderRow};
use whichcca_identify::{Classifier, Evidence, Scanner, Source, Verdict};

use crate::path::{Ends, Recording};

/// The server's side of one connection, judged.
#[derive(Clone)]
pub(super) struct Judged {
    pub row: SenderRow,
    /// `None` if nothing shows, or if the algorithm that the evidence favours lacks its signs.
    evidence: Option<Evidence>,
}

impl Judged {
    /// Judges the capture of the connection between `ends`.
    pub fn of(
        recording: &Recording,
        ends: Ends,
        file: Arc<str>,
        classifier: &Classifier,
    ) -> Option<Self> {
        let (pcap, secrets) = recording.readable();
        let scanner = Scanner {
            secrets,
            settings: classifier.features().settings(),
            read_ahead: false,
            ..Scanner::default()
        };
        let source = Source::Bytes {
            name: &file,
            bytes: &pcap,
        };
        let mut found = None;
        scanner.scan(source, |connection| {
            found = Some(connection);
            ControlFlow::Break(())
        });
        let connection = found?;
        let mut directions = connection.directions().into_iter();
        let one_way = directions.find(|(_, dst, _)| dst.port == ends.client.port())?;
        let assessment = classifier.judge(one_way.2);
        let evidence = assessment.evidence.clone().filter(|evidence| {
            classifier.decide(&evidence.log_likelihoods).verdict == assessment.decision.verdict
        });
        Some(Self {
            row: SenderRow::new(file, &connection, one_way, assessment),
            evidence,
        })
    }

    pub fn seconds(&self) -> f64 {
        let measures = self.row.measures.as_ref();
        measures.and_then(|it| it.duration()).unwrap_or(0.0)
    }

    fn probability_of(&self, verdict: &Verdict) -> f64 {
        let mut probabilities = self.row.decision.probabilities.iter();
        let found = probabilities.find(|(name, _)| name == verdict.as_str());
        found.map_or(0.0, |(_, probability)| *probability)
    }
}

/// The verdict of all `connections`, in the row of the one that shows it best or else the longest.
pub(super) fn pooled(connections: &[Judged], classifier: &Classifier) -> Option<SenderRow> {
    let mut pool = Pool::default();
    for Judged { row, evidence } in connections {
        if let Some(evidence) = evidence {
            pool.add(evidence, &row.decision);
        }
    }
    let mut decision = pool.decide(classifier);
    let merit = |it: &Judged| (it.probability_of(&decision.verdict), it.seconds());
    let by_merit = |a: &&Judged, b: &&Judged| {
        let (a, b) = (merit(a), merit(b));
        a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))
    };
    let mut row = connections.iter().max_by(by_merit)?.row.clone();
    if connections.len() > 1 && pool.flows() > 0 {
        if decision.verdict == row.decision.verdict {
            decision.variant = row.decision.variant.take();
        }
        row.decision = decision;
        row.reason = format!(
            "{} connections pooled; in one, {}",
            connections.len(),
            row.reason
        );
    }
    Some(row)
}
