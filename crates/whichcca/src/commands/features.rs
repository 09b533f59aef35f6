//! `whichcca features`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Features {}

impl Features {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("features is not built yet")
    }
}
