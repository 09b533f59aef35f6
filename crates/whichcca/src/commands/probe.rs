//! `whichcca probe`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Probe {}

impl Probe {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("probe is not built yet")
    }
}
