//! `whichcca watch`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Watch {}

impl Watch {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("watch is not built yet")
    }
}
