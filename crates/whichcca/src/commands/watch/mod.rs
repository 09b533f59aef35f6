//! `whichcca watch`.
//!
//! One thread feeds packets to the tracker. This one judges copies of its connections, so that the
//! model never holds up the capture.

mod board;
mod feed;
mod outlet;
mod screen;
mod sources;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use board::Board;
use feed::Feed;
use outlet::Outlet;
use whichcca_identify::rows::Totals;

use super::quantity;
use crate::interrupt;
use crate::model_args::ModelArgs;
use crate::outcome::{Outcome, warn};
use crate::output::{OutputArgs, units};
use crate::progress::conclude;

const TICK: Duration = Duration::from_millis(250);
/// After judging, rest this many times as long, so that many flows slow the verdicts and not the capture.
const REST: u32 = 2;

#[derive(clap::Args)]
#[command(
    override_usage = "whichcca watch [OPTIONS] -i <INTERFACE>\n       whichcca watch [OPTIONS] -"
)]
#[command(after_help = "Shows a live table on a terminal, and writes JSON lines otherwise.")]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Watch {
    /// Read a capture from standard input, as in `tcpdump -U -w - | whichcca watch -`
    #[arg(group = "source", value_name = "-", value_parser = ["-"], hide_possible_values = true, conflicts_with = "save")]
    stdin: Option<String>,
    /// Capture on this Linux interface, or on `any`. Needs CAP_NET_RAW
    #[arg(short, long, group = "source")]
    interface: Option<String>,
    /// Save the TCP packets' headers as a pcap file
    #[arg(short = 'w', long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "SECONDS", value_parser = quantity::seconds)]
    duration: Option<Duration>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Watch {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let classifier = self.model.classifier()?;
        let interrupted = interrupt::flag()?;
        let on_terminal = self.output.output.is_none() && io::stdout().is_terminal();
        let mut output = Outlet::open(&self.output, on_terminal)?;

        let source = match &self.interface {
            Some(interface) => sources::interface(interface, self.save.as_deref())?,
            None => sources::standard_input(),
        };
        let mut feed = Feed::start(classifier.features().settings(), source)?;
        let name = self.interface.as_deref().unwrap_or("-");
        warn(format_args!(
            "watching {}",
            self.interface.as_deref().unwrap_or("standard input")
        ));
        let mut board = Board::new(name, classifier);

        let start = Instant::now();
        let (mut rest, mut has_warned) = (TICK, false);
        let mut written = Ok(());
        while written.is_ok() && !feed.is_over() {
            if interrupted.load(Ordering::Relaxed)
                || self.duration.is_some_and(|it| start.elapsed() >= it)
            {
                feed.stop();
            }
            let mut updates = Vec::new();
            feed.receive_for(rest, |connection| updates.extend(board.close(&connection)));
            let busy = Instant::now();
            let look = feed.look();
            updates.extend(
                look.expired
                    .iter()
                    .flat_map(|connection| board.close(connection)),
            );
            updates.extend(
                look.active
                    .iter()
                    .flat_map(|connection| board.revise(connection)),
            );
            rest = (busy.elapsed() * REST).max(TICK);
            written = output
                .publish(&updates)
                .and_then(|()| output.redraw(&board, &counts(look.packets, look.dropped)));
            if look.dropped.is_some_and(|it| it > 0) && !on_terminal && !has_warned {
                warn("the kernel is dropping packets, so verdicts may be late or missing");
                has_warned = true;
            }
        }
        let end = feed.finish(|connection| {
            if written.is_ok() {
                written = output.publish(&board.close(&connection));
            }
        });
        written?;
        output.finish()?;
        warn(counts(end.packets, end.dropped));
        let summary = end.result?;
        Ok(conclude(&Totals {
            summary,
            evictions: end.evictions,
            ..Totals::default()
        }))
    }
}

fn counts(packets: u64, dropped: Option<u64>) -> String {
    let dropped = dropped.map(|dropped| format!(", {dropped} dropped by the kernel"));
    units::count(packets, "TCP packet") + &dropped.unwrap_or_default()
}
