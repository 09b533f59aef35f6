//! One life of a guest: starts it, reads its reports, and ends it.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use whichcca_table::Temporary;

use super::Run;
use crate::guest::{ready_path, report_path};
use crate::stack::{Job, OnReport, Stack};
use crate::{Transfer, kernel};

/// The stack `linux`, which boots a guest for each job.
pub(super) struct Linux<'a> {
    /// A folder within the dataset that holds the guests' program, jobs and reports during a run.
    path: PathBuf,
    run: &'a Run,
    _removed_on_interrupt: Temporary,
}

/// A guest's group of processes. Dropping it kills them all, as a stuck guest spins for ever.
struct Guest(Child);

impl Drop for Guest {
    fn drop(&mut self) {
        // Either fails only if the guest is gone already.
        let _ = killpg(Pid::from_raw(self.0.id() as i32), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

/// Real time after which a transfer counts as stuck: some fifty times what it should take.
fn time_limit(transfer: &Transfer) -> Duration {
    let c = &transfer.conditions;
    let mut packets = c.packets_per_second() * c.duration_s;
    if c.size_mb > 0.0 {
        packets = packets.min(c.size_mb * 1e6 / f64::from(c.mss) * f64::from(1 + c.rivals));
    }
    Duration::from_secs_f64(60.0 + packets * 500e-6)
}

/// The one core that a worker's guests run on. A guest's kernel and its processes take turns, which
/// costs far less on one core than across two.
fn core_of(worker: usize) -> Result<CpuSet> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    let cores: Vec<_> = (0..CpuSet::count())
        .filter(|&core| allowed.is_set(core) == Ok(true))
        .collect();
    let mut one = CpuSet::new();
    one.set(cores[(std::process::id() as usize + worker) % cores.len()])?;
    Ok(one)
}

impl<'a> Linux<'a> {
    pub(super) fn create(dataset: &Path, run: &'a Run) -> Result<Self> {
        ensure!(
            dataset
                .to_str()
                .is_some_and(|path| !path.contains(['"', ',', '\n'])),
            "the guest cannot be given a path with a quote, a comma or bytes that are not UTF-8: {}",
            dataset.display()
        );
        let path = dataset.join(".running");
        if path.exists() {
            fs::remove_dir_all(&path)?;
        }
        fs::create_dir(&path)?;
        let _removed_on_interrupt = Temporary::register(&path);
        // A copy, so that an upgrade or a rebuild cannot change the program under a run.
        fs::copy(&run.program, path.join("init")).context("cannot copy the guest's program")?;
        Ok(Self {
            path,
            run,
            _removed_on_interrupt,
        })
    }
}

impl Stack for Linux<'_> {
    /// The guest stops at the first failure, since its state is then unknown.
    fn run(&self, worker: usize, job: &Job, each: OnReport<'_>) -> Result<usize> {
        let scratch = tempfile::tempdir_in(&self.path)?;
        let (job_path, console) = (
            scratch.path().join("job.json"),
            scratch.path().join("console"),
        );
        fs::write(&job_path, serde_json::to_vec(job)?)?;
        let kernel = kernel::cache_path(&job.transfers[0].conditions.kernel)?;
        let mut guest = self.start(worker, &kernel, &job_path, File::create(&console)?)?;

        for (index, transfer) in job.transfers.iter().enumerate() {
            let deadline = Instant::now() + time_limit(transfer);
            let report = loop {
                let ended = guest.0.try_wait()?.is_some();
                if let Ok(report) = fs::read(report_path(&job_path, index)) {
                    break serde_json::from_slice(&report)?;
                }
                if ended || Instant::now() > deadline {
                    let fate = if ended { "stopped" } else { "got stuck" };
                    let reason = format!("the guest {fate}; its last words:\n{}", tail(&console)?);
                    if !ready_path(&job_path).exists() {
                        bail!("cannot start {}: {reason}", kernel.display());
                    }
                    break Err(reason);
                }
                thread::sleep(Duration::from_millis(50));
            };
            let failed = report.is_err();
            each(transfer, report)?;
            if failed {
                return Ok(index + 1);
            }
        }
        Ok(job.transfers.len())
    }
}

impl Linux<'_> {
    fn start(&self, worker: usize, kernel: &Path, job: &Path, console: File) -> Result<Guest> {
        let mut command = Command::new(kernel);
        command
            .args([
                "mem=768M",
                "time-travel=inf-cpu",
                "rootfstype=hostfs",
                "ro",
                "quiet",
            ])
            // The kernel appends `root=` and `console=` if they are absent, after our arguments.
            .args([
                "root=/dev/root",
                "console=tty0",
                "con=null",
                "con0=null,fd:1",
                "uml_dir=.",
            ])
            .arg(format!("init=\"{}\"", self.path.join("init").display()))
            .arg("--")
            .args(&self.run.arguments)
            .arg(format!("\"{}\"", job.display()))
            .current_dir(&self.path)
            .stdin(Stdio::null())
            .stdout(console.try_clone()?)
            .stderr(console)
            .process_group(0);
        let core = core_of(worker)?;
        let confine = move || {
            sched_setaffinity(Pid::from_raw(0), &core)?;
            // Ctrl-C does not reach the guest's process group, so it must die with its parent.
            Ok(set_pdeathsig(Signal::SIGTERM)?)
        };
        #[allow(
            unsafe_code,
            reason = "the parent-death signal can only be set in the child"
        )]
        // SAFETY: the closure makes two system calls and allocates nothing.
        unsafe {
            command.pre_exec(confine)
        };
        Ok(Guest(command.spawn().with_context(|| {
            format!("cannot run {}", kernel.display())
        })?))
    }
}

impl Drop for Linux<'_> {
    fn drop(&mut self) {
        // What cannot be removed now, the next run removes.
        let _ = fs::remove_dir_all(&self.path);
    }
}

fn tail(console: &Path) -> Result<String> {
    let bytes = fs::read(console)?;
    Ok(String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(2000)..]).into_owned())
}
