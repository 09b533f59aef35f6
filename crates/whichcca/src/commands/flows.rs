//! `whichcca flows`.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct Flows {}

impl Flows {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!("flows is not built yet")
    }
}
