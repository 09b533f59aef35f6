//! `whichcca evaluate`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Evaluate {}

impl Evaluate {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("evaluate is not built yet")
    }
}
