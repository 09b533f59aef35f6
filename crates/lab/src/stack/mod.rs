//! The implementations of TCP and QUIC that can send in the lab, behind one trait.

mod outside;

use std::path::PathBuf;

use anyhow::Result;
pub(crate) use outside::Outside;
use serde::{Deserialize, Serialize};

use crate::dataset::{Outcome, Recording};
use crate::{Transfer, own, sim};

/// Transfers to run in a row. They share a stack, and if that is Linux, a kernel.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub folder: PathBuf,
    pub recording: Recording,
    pub transfers: Vec<Transfer>,
}

/// A transfer's outcome, or why it failed.
pub(crate) type Report = Result<Outcome, String>;

/// Takes each transfer's report, once its captures are in place.
pub(crate) type OnReport<'a> = &'a mut dyn FnMut(&Transfer, Report) -> Result<()>;

pub(crate) trait Stack: Sync {
    /// Runs the job's transfers in order on the core numbered `worker`, and returns how many were
    /// tried, which is at least one. An error means that the stack cannot work at all.
    fn run(&self, worker: usize, job: &Job, each: OnReport<'_>) -> Result<usize>;
}

/// The lab's own TCP, in this process.
pub(crate) struct Own;

impl Stack for Own {
    fn run(&self, _: usize, job: &Job, each: OnReport<'_>) -> Result<usize> {
        sim::run_job(job, |it| own::sender(it).map(sim::Peers::Tcp), each)?;
        Ok(job.transfers.len())
    }
}
