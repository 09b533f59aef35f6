//! `whichcca flows`.

use whichcca_identify::rows;

use crate::capture_args::{CaptureArgs, LookupArgs};
use crate::outcome::Outcome;
use crate::output::labels::Extras;
use crate::output::units::count;
use crate::output::{Format, ListingArgs, views};

#[derive(clap::Args)]
pub struct Flows {
    #[command(flatten)]
    input: CaptureArgs,
    #[command(flatten)]
    lookups: LookupArgs,
    #[command(flatten)]
    listing: ListingArgs,
}

impl Flows {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let batch = self.input.batch(self.lookups.lookups()?)?;
        self.listing.list(
            &batch,
            rows::Flows,
            Format::Table,
            |_| views::flows(Extras::of(&batch.lookups, &batch.filter)),
            |_, listed| {
                let legend = "Rate, RTT and loss are those of the busier direction; \
                --format json has every measure of both.";
                let mut footer = vec![count(listed as u64, "connection") + "."];
                footer.extend((listed > 0).then(|| legend.into()));
                footer
            },
        )
    }
}
