//! The stacks that need other libraries, and so live in a program of their own.

use std::io::{BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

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

/// Kills the program when dropped, so that it cannot write to the dataset after the run has ended.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Either fails only if the program is gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Stack for Outside {
    /// A crash loses the transfer that was running, and leaves the later ones untried.
    fn run(&self, _: usize, job: &Job, each: OnReport<'_>) -> Result<usize> {
        let mut input = tempfile::tempfile()?;
        input.write_all(&serde_json::to_vec(job)?)?;
        input.rewind()?;
        let mut program = Command::new(&self.0)
            .stdin(input)
            .stdout(Stdio::piped())
            .spawn()
            .map(Running)
            .with_context(|| {
                format!("cannot run {PROGRAM}; docs/stacks.md says how to build it")
            })?;
        let mut lines = BufReader::new(program.0.stdout.take().context("no pipe")?).split(b'\n');
        for (index, transfer) in job.transfers.iter().enumerate() {
            let crash = match lines.next().transpose()? {
                Some(line) => match serde_json::from_slice(&line) {
                    Ok(report) => {
                        each(transfer, report)?;
                        continue;
                    }
                    // A C library may print a failed assertion to standard output.
                    Err(_) => format!("{PROGRAM} printed: {}", String::from_utf8_lossy(&line)),
                },
                None => format!("{PROGRAM} ended with {}", program.0.wait()?),
            };
            each(transfer, Err(crash))?;
            return Ok(index + 1);
        }
        program.0.wait()?;
        Ok(job.transfers.len())
    }
}
