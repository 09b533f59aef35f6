//! `whichcca collect`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Collect {}

impl Collect {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("collect is not built yet")
    }
}
