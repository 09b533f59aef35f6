//! `whichcca features`.

use std::num::NonZeroU16;

use anyhow::ensure;
use whichcca_identify::features::paper;
use whichcca_identify::rows::{Lookups, PaperFeatures, Query, RoundFeatures};

use crate::capture_args::CaptureArgs;
use crate::commands::reading::{Reading, paper_options};
use crate::outcome::{Outcome, Usage};
use crate::output::{Format, ListingArgs, views};

#[derive(clap::Args)]
pub struct Features {
    /// The paper's columns for each 100 ms, or the built-in model's for each round trip
    #[arg(long, default_value = "paper")]
    set: Set,
    /// What Max_Winc and rtt_ms mean: the rebuilt flight and the whole RTT, or the advertised
    /// window and ack_rtt as tshark gives them [default: rebuilt]
    #[arg(long)]
    reading: Option<Reading>,
    /// The rows that Smoothed averages [default: 5]
    #[arg(long, value_name = "N")]
    smoothing: Option<NonZeroU16>,
    /// List smaller senders too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    input: CaptureArgs,
    #[command(flatten)]
    listing: ListingArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Set {
    Paper,
    Rounds,
}

impl Features {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let all = self.all;
        if let Set::Rounds = self.set {
            ensure!(
                self.reading.is_none() && self.smoothing.is_none(),
                Usage("--reading and --smoothing are for --set paper".into())
            );
            return self.list(RoundFeatures { all });
        }
        let options = paper_options(paper::Options::default(), self.reading, self.smoothing);
        self.list(PaperFeatures { options, all })
    }

    fn list<Q: Query<Row: 'static>>(&self, query: Q) -> anyhow::Result<Outcome> {
        let (batch, columns) = (self.input.batch(Lookups::default())?, query.columns());
        let view = |_| views::plain(columns.clone());
        (self.listing).list(&batch, query, Format::Csv, view, |_, _| Vec::new())
    }
}
