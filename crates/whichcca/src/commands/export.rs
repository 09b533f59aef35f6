//! `whichcca export`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Export {}

impl Export {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("export is not built yet")
    }
}
