//! `whichcca identify`.

use anyhow::ensure;
use whichcca_identify::Prior;
use whichcca_identify::rows::{
    AsnCensus, Census, CensusRow, Hosts, Names, PrefixLengths, Senders, Totals,
};

use crate::capture_args::{CaptureArgs, LookupArgs};
use crate::model_args::ModelArgs;
use crate::outcome::{Outcome, Usage};
use crate::output::labels::{self, Extras};
use crate::output::{Format, ListingArgs, views};

#[derive(clap::Args)]
pub struct Identify {
    /// List smaller senders too
    #[arg(long)]
    all: bool,
    /// A row for each sender of a connection; for each host or server's name, its flows' evidence
    /// combined; or a census of each prefix, of each autonomous system, or of all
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
    lookups: LookupArgs,
    #[command(flatten)]
    listing: ListingArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Flow,
    Host,
    Name,
    Prefix,
    Asn,
    All,
}

impl Identify {
    pub fn run(mut self) -> anyhow::Result<Outcome> {
        let by_prefix = self.by == By::Prefix;
        ensure!(
            by_prefix || self.prefix4.or(self.prefix6).is_none(),
            Usage("--prefix4 and --prefix6 are for --by prefix".into())
        );
        ensure!(
            self.by != By::Asn || self.lookups.asn.is_some(),
            Usage("--by asn needs a database: --asn GeoLite2-ASN.mmdb".into())
        );
        self.lookups.names |= self.by == By::Name;
        let lengths = PrefixLengths::new(self.prefix4, self.prefix6).map_err(Usage::of)?;
        let (classifier, all) = (self.model.classifier()?, self.all);
        let notes = census_footer(classifier.prior());
        let senders = Senders { classifier, all };
        let batch = &self.input.batch(self.lookups.lookups()?)?;
        let (listing, format) = (self.listing, Format::Table);
        let extras = Extras::of(&batch.lookups, &batch.filter);
        let footer = |noun| move |all: &Totals, listed| views::left_out(noun, listed, all.left_out);
        match self.by {
            By::Flow => {
                let view = |screen| views::answers_first(screen, extras, all);
                listing.list(batch, senders, format, view, footer("sender"))
            }
            By::Host => {
                let view = |_| views::hosts(extras);
                listing.list(batch, Hosts(senders), format, view, footer("host"))
            }
            By::Name => {
                let view = |_| views::names(extras);
                listing.list(batch, Names(senders), format, view, footer("host"))
            }
            By::Asn => {
                let view = |_| views::census(Some(labels::system(|row: &CensusRow| &row.label)));
                listing.list(batch, AsnCensus(senders), format, view, |_, _| notes)
            }
            By::Prefix | By::All => {
                let prefixes = by_prefix.then_some(lengths);
                let view = |_| views::census(by_prefix.then(views::prefix));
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
