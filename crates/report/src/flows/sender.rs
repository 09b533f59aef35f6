//! One sender's row and plot.

use serde_json::json;
use whichcca_identify::capture::Endpoint;
use whichcca_identify::flow::{Connection, Direction, Settings};
use whichcca_identify::rows::{Analysis, RowCollector, Senders};
use whichcca_identify::{Assessment, Classifier};

use super::plot::Plot;

/// Less probable algorithms are not listed.
const LEAST_LISTED: f64 = 0.001;

/// What a page says about one sender.
pub struct Sender {
    pub(super) verdict: String,
    pub(super) bytes: u64,
    /// JSON for `assets/overview.js`, safe inside a `script` element.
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
        for (from, to, sent) in collector.senders(&connection, self.0.all) {
            let sender = Sender::new(&collector.file, from, to, sent, &self.0.classifier);
            collector.rows.push(sender);
        }
    }
}

impl Sender {
    fn new(
        file: &str,
        from: Endpoint,
        to: Endpoint,
        sent: &Direction,
        classifier: &Classifier,
    ) -> Self {
        let assessment = classifier.judge_in_full(sent);
        let Assessment {
            decision,
            changes,
            reason,
            ..
        } = &assessment;
        let rounded = |value: f64| format!("{value:.3e}").parse::<f64>().ok();
        let likely = decision
            .probabilities
            .iter()
            .filter(|odds| odds.1 >= LEAST_LISTED)
            .take(5);
        let row = json!([
            file,
            from.to_string(),
            to.to_string(),
            decision.verdict.as_str(),
            decision.confidence.and_then(rounded),
            sent.bytes,
            sent.duration().and_then(rounded),
            sent.goodput().and_then(|rate| rounded(rate / 1e6)),
            sent.rtt.and_then(|rtt| rounded(rtt.min * 1e3)),
            sent.loss().and_then(rounded),
            sent.limits
                .and_then(|limits| limits.main())
                .map(|limit| limit.name()),
            reason,
            decision.also_possible,
            Vec::from_iter(likely.map(|(name, odds)| json!([name, rounded(*odds)]))),
            Vec::from_iter(
                changes
                    .iter()
                    .map(|change| json!([rounded(change.time_s), change.verdict]))
            ),
        ]);
        Self {
            verdict: decision.verdict.to_string(),
            bytes: sent.bytes,
            // Without a `<`, no text can end the element or open a comment.
            row: row.to_string().replace('<', "\\u003c"),
            plot: Plot::new(sent, &assessment, classifier.features()),
        }
    }
}
