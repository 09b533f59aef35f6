//! `whichcca report`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Report {}

impl Report {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("report is not built yet")
    }
}
