//! Stands in for the commands that need Linux.

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct LinuxOnly {
    #[arg(hide = true, allow_hyphen_values = true)]
    _arguments: Vec<std::ffi::OsString>,
}

impl LinuxOnly {
    pub fn run(self) -> anyhow::Result<Outcome> {
        anyhow::bail!(
            "this command needs Linux; elsewhere, capture with tcpdump and give whichcca the file"
        )
    }
}

pub use {LinuxOnly as Collect, LinuxOnly as Probe};
