//! The stacks that need other libraries, and so live in a program of their own.

use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::{Job, OnReport, Stack};

const PROGRAM: &str = "whichcca-stacks";

/// A program whose main loop is [`crate::sim::serve`].
pub(crate) struct Outside(PathBuf);

impl Outside {
    /// The program in the folder of `neighbour`, or else on the `PATH`.
    pub fn beside(neighbour: &Path) -> Self {
        let beside = neighbour.with_file_name(PROGRAM);
        Self(if beside.exists() {
            beside
        } else {
            PROGRAM.into()
        })
    }
}

impl Stack for Outside {
    fn run(&self, _: usize, job: &Job, each: OnReport<'_>) -> Result<usize> {
        let mut input = tempfile::tempfile()?;
        std::io::Write::write_all(&mut input, &serde_json::to_vec(job)?)?;
        input.rewind()?;
        let mut child = Command::new(&self.0)
            .stdin(input)
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| {
                format!("cannot run {PROGRAM}; docs/stacks.md says how to build it")
            })?;
        let mut lines = BufReader::new(child.stdout.take().context("no pipe")?).lines();
        for (index, transfer) in job.transfers.iter().enumerate() {
            let Some(line) = lines.next() else {
                each(
                    transfer,
                    Err(format!("{PROGRAM} ended with {}", child.wait()?)),
                )?;
                return Ok(index + 1);
            };
            each(transfer, serde_json::from_str(&line?)?)?;
        }
        child.wait()?;
        Ok(job.transfers.len())
    }
}
