//! `whichcca probe`.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish};
use whichcca_identify::rows::{Batch, Capture, Event, Query, SenderRow, Senders};
use whichcca_identify::{Classifier, Patience, Settling, Verdict};
use whichcca_probe::{Bottleneck, Download, Ending, Options, Url};
use whichcca_table::AtomicFile;

use super::quantity;
use super::trust_args::TrustArgs;
use crate::interrupt;
use crate::model_args::ModelArgs;
use crate::outcome::{Outcome, warn};
use crate::output::{Format, OutputArgs, units, views};

const POLL: Duration = Duration::from_millis(50);
const JUDGE_EVERY: Duration = Duration::from_secs(1);
/// Twice what the default path holds. Repeating less would show only the pauses between requests.
const REPEAT_FROM_BYTES: u64 = 300_000;

#[derive(clap::Args)]
#[command(
    after_help = "Needs root, or CAP_NET_RAW and CAP_NET_ADMIN (with --direct, only the first). It changes none of this host's network settings."
)]
pub struct Probe {
    /// A resource of some megabytes, over HTTP or HTTPS
    url: Url,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = quantity::seconds)]
    max_time: Duration,
    /// Stop after this much
    #[arg(long, value_name = "SIZE", default_value = "50MB", value_parser = quantity::bytes)]
    max_bytes: u64,
    /// Save the connection's headers as a pcap file
    #[arg(short = 'w', long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    path: PathArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The path that the server sees")]
struct PathArgs {
    /// Lengthen a shorter round trip to this
    #[arg(long, value_name = "MS", default_value = "60", value_parser = quantity::between(1.0, 1000.0))]
    rtt: f64,
    /// The bottleneck's rate [default: 60 kB a round trip, which is 8 Mbit/s at 60 ms]
    #[arg(long, value_name = "MBPS", value_parser = quantity::between(0.05, 200.0))]
    rate: Option<f64>,
    /// The bottleneck's buffer, in bandwidth-delay products
    #[arg(long, value_name = "BDP", default_value = "1.5", value_parser = quantity::between(0.1, 10.0))]
    buffer: f64,
    /// Impose nothing, and take the path as it is
    #[arg(long, conflicts_with_all = ["rtt", "rate", "buffer"])]
    direct: bool,
}

impl PathArgs {
    fn bottleneck(&self) -> Option<Bottleneck> {
        (!self.direct).then(|| Bottleneck {
            rtt: Duration::from_secs_f64(self.rtt / 1e3),
            rate: self.rate.map(|mbps| mbps * 1e6),
            buffer_bdp: self.buffer,
        })
    }
}

impl Probe {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let classifier = self.model.classifier()?;
        let interrupted = interrupt::flag()?;
        let mut output =
            (self.output).open(Format::Table, [], &SenderRow::columns(), views::senders)?;
        let saved = self.save.as_ref().map(|path| {
            AtomicFile::create(path).with_context(|| format!("cannot write to {}", path.display()))
        });
        let saved = saved.transpose()?;
        let options = Options {
            trust: self.trust.trust(),
            max_time: self.max_time,
            max_bytes: self.max_bytes,
            bottleneck: self.path.bottleneck(),
            repeat_from_bytes: Some(REPEAT_FROM_BYTES),
        };
        let download = Download::start(&self.url, &options)?;
        self.wait_until_settled(&download, &classifier, &interrupted);
        let finished = download.finish()?;
        if let Some(mut file) = saved {
            let written = file
                .write_all(&finished.capture)
                .and_then(|()| file.commit());
            written.context("cannot save the capture")?;
        }
        if finished.dropped > 0 {
            warn(format_args!(
                "the capture lacks {}",
                units::count(finished.dropped, "packet")
            ));
        }
        let mut row = self
            .judge(&finished.capture, &classifier)
            .context("the capture is empty")?;
        if let Ending::Whole(size) = finished.ending
            && row.decision.verdict == Verdict::Undetermined
        {
            row.reason = format!(
                "the resource is too small: {}; choose one of 10 MB, or of {} if the server keeps connections open",
                units::size(size),
                units::size(REPEAT_FROM_BYTES)
            );
        }
        output.write(&row)?;
        output.finish(&[])?;
        Ok(Outcome::Complete)
    }

    fn wait_until_settled(
        &self,
        download: &Download,
        classifier: &Classifier,
        interrupted: &AtomicBool,
    ) {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let (mut judged, mut settling) = (Instant::now(), Settling::new(Patience::TO_STOP));
        while !download.is_over() && !interrupted.load(Ordering::Relaxed) {
            thread::sleep(POLL);
            if judged.elapsed() < JUDGE_EVERY {
                continue;
            }
            judged = Instant::now();
            let capture = download.capture();
            let Some(row) = capture.and_then(|capture| self.judge(&capture, classifier)) else {
                continue;
            };
            spinner.set_message(format!(
                "{}, so far {}",
                units::size(download.bytes()),
                views::verdict(&row.decision).0
            ));
            let age = row.measures.and_then(|it| it.duration()).unwrap_or(0.0);
            if settling.look(&row.decision, &row.changes, age).is_some() {
                return;
            }
        }
    }

    /// The server's row, from the capture of its one connection.
    fn judge(&self, bytes: &[u8], classifier: &Classifier) -> Option<SenderRow> {
        let name = self.url.to_string();
        let batch = Batch::new(vec![Capture::Bytes { name, bytes }], false).ok()?;
        let senders = Senders {
            classifier: classifier.clone(),
            all: true,
        };
        let mut server = None;
        senders.run(&batch, &mut |event| {
            // A connection's rows are the client's and then the server's.
            if let Event::Rows(mut rows) = event {
                server = rows.pop().or(server.take());
            }
            ControlFlow::Continue(())
        });
        server
    }
}
