//! `whichcca identify`.

use anyhow::ensure;
use whichcca_identify::Prior;
use whichcca_identify::rows::{Census, Hosts, PrefixLengths, Senders, Totals};

use crate::capture_args::CaptureArgs;
use crate::model_args::ModelArgs;
use crate::outcome::{Outcome, Usage};
use crate::output::{Format, ListingArgs, views};

#[derive(clap::Args)]
pub struct Identify {
    /// List smaller senders too
    #[arg(long)]
    all: bool,
    /// A row for each sender of a connection; for each host, its flows' evidence combined; or a
    /// census of each prefix, or of all
    #[arg(long, default_value = "flow")]
    by: By,
    /// The length of an IPv4 prefix [default: 24]
    #[arg(long, value_name = "BITS")]
    prefix4: Option<u8>,
    /// The length of an IPv6 prefix [default: 48]
    #[arg(long, value_name = "BITS")]
    prefix6: Option<u8>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    input: CaptureArgs,
    #[command(flatten)]
    listing: ListingArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Flow,
    Host,
    Prefix,
    All,
}

impl Identify {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let by_prefix = self.by == By::Prefix;
        ensure!(
            by_prefix || self.prefix4.or(self.prefix6).is_none(),
            Usage("--prefix4 and --prefix6 are for --by prefix".into())
        );
        let lengths = PrefixLengths::new(self.prefix4, self.prefix6).map_err(Usage::of)?;
        let (classifier, all) = (self.model.classifier()?, self.all);
        let notes = census_footer(classifier.prior());
        let senders = Senders { classifier, all };
        let (batch, listing, format) = (&self.input.batch()?, self.listing, Format::Table);
        let footer = |noun| move |all: &Totals, listed| views::left_out(noun, listed, all.left_out);
        match self.by {
            By::Flow => {
                let view = |screen| views::answers_first(screen, all);
                listing.list(batch, senders, format, view, footer("sender"))
            }
            By::Host => listing.list(batch, Hosts(senders), format, views::hosts, footer("host")),
            By::Prefix | By::All => {
                let prefixes = by_prefix.then_some(lengths);
                let view = |_| views::census(by_prefix);
                listing.list(batch, Census { senders, prefixes }, format, view, |_, _| {
                    notes
                })
            }
        }
    }
}

fn census_footer(prior: &Prior) -> Vec<String> {
    let estimates = "Est.: the share that runs the algorithm (95 % interval), among the senders \
        that show anything. The other columns count verdicts.";
    let among = match prior {
        Prior::Among(names) => Some(format!("Only {} were considered.", names.join(", "))),
        Prior::Internet | Prior::All => None,
    };
    [estimates.to_owned()].into_iter().chain(among).collect()
}
