//! `whichcca watch`.

mod metrics;
mod output;
mod screen;

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::ensure;
use whichcca_identify::live::{self, Counts, Source};

use self::metrics::Metrics;
use self::output::WatchOutput;
use super::quantity;
use crate::capture_args::{AnonymizeArgs, FilterArgs, LookupArgs, MemoryArgs, SecretsArgs};
use crate::interrupt;
use crate::model_args::ModelArgs;
use crate::outcome::{Outcome, Usage, warn};
use crate::output::labels::Extras;
use crate::output::{OutputArgs, units};
use crate::progress::conclude;

#[derive(clap::Args)]
#[command(
    override_usage = "whichcca watch [OPTIONS] -i <INTERFACE>\n       whichcca watch [OPTIONS] -"
)]
#[command(after_help = "Shows a live table on a terminal, and writes JSON lines otherwise.")]
#[command(group = clap::ArgGroup::new("source").required(true))]
#[command(mut_arg("output", |it| it.help("Append to this file, and start it again after log rotation")))]
pub struct Watch {
    /// Read a capture from standard input, as in `tcpdump -U -w - | whichcca watch -`
    #[arg(group = "source", value_name = "-", value_parser = ["-"], hide_possible_values = true, conflicts_with = "save")]
    stdin: Option<String>,
    /// Capture on this Linux interface, or on `any`; may be repeated. Needs CAP_NET_RAW
    #[arg(short, long, group = "source")]
    interface: Vec<String>,
    /// Save the headers of the TCP and QUIC packets as a pcap file
    #[arg(short = 'w', long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "SECONDS", value_parser = quantity::seconds)]
    duration: Option<Duration>,
    /// Serve Prometheus metrics at /metrics on this IP:PORT; a bare port means loopback
    #[arg(long, value_name = "ADDRESS", value_parser = metrics::parse_address)]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    memory: MemoryArgs,
    #[command(flatten)]
    secrets: SecretsArgs,
    #[command(flatten)]
    lookups: LookupArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    anonymize: AnonymizeArgs,
}

impl Watch {
    pub fn run(mut self) -> anyhow::Result<Outcome> {
        self.interface.sort();
        self.interface.dedup();
        let (classifier, anonymizer) = (self.model.classifier()?, self.anonymize.anonymizer()?);
        let (filter, mut lookups) = (self.filter.filter(), self.lookups.lookups()?);
        lookups.keylog = self.secrets.keylog()?;
        lookups
            .keylog
            .iter()
            .filter_map(|it| it.warning())
            .for_each(warn);
        lookups
            .check(&filter, anonymizer.as_ref())
            .map_err(Usage::of)?;
        if self.save.is_some() {
            ensure!(
                filter.names.is_empty(),
                Usage::of(
                    "-w saves packets before their server's name is known; give --host an address"
                )
            );
            ensure!(
                anonymizer.is_none(),
                Usage::of("-w saves the true addresses, so it cannot go with anonymizing")
            );
            ensure!(
                self.interface.len() < 2,
                Usage::of("-w saves one interface; give one -i, or `-i any`")
            );
        }
        let interrupted = interrupt::flag()?;
        let metrics = self.metrics.map(Metrics::serve).transpose()?;
        let on_terminal = self.output.output.is_none() && io::stdout().is_terminal();
        let mut output =
            WatchOutput::open(&self.output, Extras::of(&lookups, &filter), on_terminal)?;
        let mut watch = live::Watch::start(
            self.sources(lookups.reads_names(&filter) || lookups.keylog.is_some())?,
            classifier,
            filter,
            lookups,
            anonymizer,
            self.memory.max_memory,
        )?;
        match self.stdin {
            Some(_) => warn("watching standard input"),
            None => warn(format_args!("watching {}", self.interface.join(", "))),
        }

        let (start, mut has_warned, mut written) = (Instant::now(), false, Ok(()));
        while written.is_ok() && !watch.is_over() {
            if interrupted.load(Ordering::Relaxed)
                || self.duration.is_some_and(|it| start.elapsed() >= it)
            {
                watch.stop();
            }
            let news = watch.poll();
            let counts: Vec<_> = watch.counts().map(|(_, counts)| counts).collect();
            metrics
                .iter()
                .for_each(|it| it.record(&watch, &news.updates));
            written = news
                .notices
                .iter()
                .try_for_each(|line| output.notify(line))
                .and_then(|()| output.publish(&news.updates))
                .and_then(|()| output.redraw(&watch, &describe_counts(&counts)));
            if counts.iter().any(|it| it.dropped > Some(0)) && !on_terminal && !has_warned {
                warn("the kernel is dropping packets, so verdicts may be late or missing");
                has_warned = true;
            }
        }
        let ending = watch.finish(|updates| {
            if written.is_ok() {
                written = output.publish(&updates);
            }
        });
        written?;
        output.finish()?;
        warn(describe_counts(&ending.counts));
        match ending.error {
            Some(error) => Err(error.into()),
            None => Ok(conclude(&ending.totals)),
        }
    }

    fn sources(&self, hellos: bool) -> io::Result<Vec<Source>> {
        if self.stdin.is_some() {
            return Ok(vec![Source::standard_input()]);
        }
        let open = |name: &String| Source::interface(name, self.save.as_deref(), hellos);
        self.interface.iter().map(open).collect()
    }
}

fn describe_counts(counts: &[Counts]) -> String {
    let dropped: Option<u64> = counts.iter().map(|it| it.dropped).sum();
    let dropped = dropped.map(|dropped| format!(", {dropped} dropped by the kernel"));
    units::count(counts.iter().map(|it| it.packets).sum(), "packet") + &dropped.unwrap_or_default()
}
