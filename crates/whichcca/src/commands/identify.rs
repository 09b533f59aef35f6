//! `whichcca identify`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Identify {}

impl Identify {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("identify is not built yet")
    }
}
