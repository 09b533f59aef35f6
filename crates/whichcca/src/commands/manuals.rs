//! `whichcca completions` and `whichcca man`, from the definitions of the flags.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;

use crate::outcome::Outcome;
use crate::output::Destination;

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, mut cli: clap::Command) -> anyhow::Result<Outcome> {
        // The generator panics if a write fails, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "whichcca", &mut script);
        Destination::stdout().write_all(&script)?;
        Ok(Outcome::Complete)
    }
}

#[derive(clap::Args)]
pub struct Man {
    /// Write whichcca.1, whichcca-flows.1 and the rest into this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Man {
    pub fn run(self, cli: clap::Command) -> anyhow::Result<Outcome> {
        match self.output {
            None => clap_mangen::Man::new(cli).render(&mut Destination::stdout())?,
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(cli, &folder))
                .with_context(|| format!("cannot write to {}", folder.display()))?,
        }
        Ok(Outcome::Complete)
    }
}
