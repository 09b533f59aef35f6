//! `whichcca probe`.

mod census;
mod view;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish};
use whichcca_probe::{
    Bottleneck, FailureKind, Header, Options, ProbeSettings, Prober, SiteRow, Transport, Url,
};
use whichcca_table::AtomicFile;

use self::census::CensusArgs;
use super::quantity;
use super::trust_args::TrustArgs;
use crate::interrupt;
use crate::model_args::ModelArgs;
use crate::outcome::{Outcome, warn};
use crate::output::{Format, OutputArgs, units, views};

#[derive(clap::Args)]
#[command(
    override_usage = "whichcca probe [OPTIONS] <URL>\n       whichcca probe [OPTIONS] --list <FILE>",
    after_help = "Needs root, or CAP_NET_RAW and CAP_NET_ADMIN (with --direct, only the first; with --http3, neither). It changes none of this host's network settings."
)]
pub struct Probe {
    /// A site, a page or a resource, over HTTP or HTTPS
    #[arg(required_unless_present = "list", conflicts_with_all = ["list", "jobs", "max_rate"])]
    url: Option<Url>,
    /// Stop a site after this long
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = quantity::seconds)]
    max_time: Duration,
    /// Stop a site after this much
    #[arg(long, value_name = "SIZE", default_value = "50MB", value_parser = quantity::bytes)]
    max_bytes: u64,
    /// Save the headers of the judged connections as a pcap file
    #[arg(short = 'w', long, value_name = "FILE", conflicts_with = "list")]
    save: Option<PathBuf>,
    /// Send this with each request, in place of any default of its name; can be repeated
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<Header>,
    /// Download over QUIC, which needs no privileges
    #[arg(long)]
    http3: bool,
    #[command(flatten)]
    trust: TrustArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    census: CensusArgs,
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
    /// The bottleneck's rate [default: by the data that the site has, up to 2.15 Mbit/s at 60 ms, or 5.5 with --http3]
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
        let settings = ProbeSettings {
            options: Options {
                trust: self.trust.trust(),
                headers: self.header.clone(),
                max_time: self.max_time,
                max_bytes: self.max_bytes,
            },
            transport: if self.http3 {
                Transport::Quic
            } else {
                Transport::Tcp
            },
            bottleneck: self.path.bottleneck(),
            classifier: self.model.classifier()?,
        };
        match &self.url {
            Some(url) => self.probe_one(url, settings),
            None => self.census.run(settings, &self.output),
        }
    }

    fn probe_one(&self, url: &Url, settings: ProbeSettings) -> anyhow::Result<Outcome> {
        let interrupted = interrupt::flag()?;
        let mut output = (self.output).open(Format::Table, [], &SiteRow::columns(), view::sites)?;
        let saved = self.save.as_ref().map(|path| {
            AtomicFile::create(path).with_context(|| format!("cannot write to {}", path.display()))
        });
        let saved = saved.transpose()?;
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let shown = spinner.clone();
        let probed = Prober::new(settings, 1)?.probe(url, &interrupted, move |row| {
            let bytes = row.measures.as_ref().map_or(0, |it| it.bytes);
            let verdict = views::verdict(&row.decision).0;
            shown.set_message(format!("{}, so far {verdict}", units::size(bytes)));
        })?;
        spinner.finish_and_clear();
        if let Some(mut file) = saved.filter(|_| !probed.capture.is_empty()) {
            let written = file.write_all(&probed.capture).and_then(|()| file.commit());
            written.context("cannot save the capture")?;
        }
        if probed.missed_packets > 0 {
            let missed = units::count(probed.missed_packets, "packet");
            warn(format_args!("the capture lacks {missed}"));
        }
        output.write(&probed.row)?;
        output.finish(&[])?;
        match probed.row.failure {
            Some(failure) if failure.kind != FailureKind::TooSmall => {
                Err(failure).context(url.clone())
            }
            _ => Ok(Outcome::Complete),
        }
    }
}
