//! `whichcca train`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Train {}

impl Train {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("train is not built yet")
    }
}
