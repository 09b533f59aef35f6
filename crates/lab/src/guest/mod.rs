//! The program that runs inside the guest as its only user process, in virtual time.
//!
//! Sleeping costs nothing here, and packets little. System calls, page faults and new processes
//! cost most, so the network, its tools and the taps are made once for all of a boot's transfers.

mod applications;
mod cause;
mod network;
mod queues;
mod sockets;
mod taps;
mod testbed;
mod transfer;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::mount::{MsFlags, mount};
use nix::sys::reboot::{RebootMode, reboot};

use crate::stack::{Job, Report};

/// Where the guest looks for the host's `ip` and `tc`.
pub(crate) const PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

/// This file appears once the guest has built its network.
pub(crate) fn ready_path(job: &Path) -> PathBuf {
    job.with_extension("ready")
}

/// This file appears once transfer number `index` of the job has ended.
pub(crate) fn report_path(job: &Path, index: usize) -> PathBuf {
    job.with_extension(index.to_string())
}

/// Does the job in this file, then switches the guest off.
pub fn main(job: &Path) -> Result<()> {
    // Mounting and switching off must never happen to a real machine.
    ensure!(
        std::process::id() == 1,
        "this command is for the lab's guest alone"
    );
    mount(
        Some("proc"),
        "/proc",
        Some("proc"),
        MsFlags::empty(),
        None::<&str>,
    )?;
    ensure!(
        fs::read_to_string("/proc/cpuinfo")?.contains("User Mode Linux"),
        "this is not the lab's guest"
    );
    if let Err(error) = work(job) {
        eprintln!("{error:#}");
    }
    match reboot(RebootMode::RB_POWER_OFF)? {}
}

fn work(job_path: &Path) -> Result<()> {
    let job: Job = serde_json::from_slice(&fs::read(job_path)?)?;
    let folder = job.folder.as_path();
    mount(
        Some("sysfs"),
        "/sys",
        Some("sysfs"),
        MsFlags::empty(),
        None::<&str>,
    )?;
    mount(
        Some("none"),
        folder,
        Some("hostfs"),
        MsFlags::MS_NOATIME,
        Some(folder),
    )
    .context("cannot mount the dataset's folder")?;
    let mut testbed = testbed::Testbed::new(&job)?;
    fs::write(ready_path(job_path), "")?;
    for (index, transfer) in job.transfers.iter().enumerate() {
        let report: Report = testbed
            .run(transfer, index)
            .map_err(|error| format!("{error:#}"));
        let unfinished = job_path.with_extension("part");
        fs::write(&unfinished, serde_json::to_vec(&report)?)?;
        fs::rename(unfinished, report_path(job_path, index))?;
        if report.is_err() {
            break;
        }
    }
    Ok(())
}
