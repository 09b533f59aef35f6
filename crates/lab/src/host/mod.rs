//! Runs transfers on their stacks, one to a core, and gathers them into a dataset.

mod boot;

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use crate::dataset::{Dataset, Recording};
use crate::scenario::{KernelName, StackName};
use crate::stack::{Job, Outside, Own, Stack};
use crate::{Transfer, guest, kernel};

/// A boot costs about as much as a few transfers. More to a boot would save little, and would
/// leave a stopped run less balanced.
const TRANSFERS_PER_BOOT: usize = 200;

/// What to run, and where to put it.
pub struct Run {
    /// The dataset's folder.
    pub folder: PathBuf,
    /// What to record.
    pub recording: Recording,
    /// How many transfers run at once.
    pub jobs: usize,
    /// The source of kernels that are not cached yet; by default Debian's.
    pub kernel_source: Option<PathBuf>,
    /// The program that the guest starts with: this one, or another that calls [`guest::main`].
    pub program: PathBuf,
    /// The arguments that make `program` call [`guest::main`]. The job's path is added to them.
    pub arguments: Vec<String>,
}

/// What a run reports as it goes.
pub enum Event<'a> {
    /// A kernel is about to be built.
    Building(&'a KernelName),
    /// Guests are about to start; this many transfers are in the dataset already.
    Starting(usize),
    /// A transfer joined the dataset.
    Done,
    /// A transfer failed, for this reason. The next run tries it again.
    Lost(&'a Transfer, &'a str),
}

/// What the workers share.
struct Shared {
    waiting: VecDeque<Transfer>,
    dataset: Dataset,
    lost: usize,
}

impl Run {
    /// Runs those transfers that the dataset lacks, and returns how many were lost.
    pub fn run(
        &self,
        transfers: Vec<Transfer>,
        on_event: impl Fn(Event<'_>) + Sync,
    ) -> Result<usize> {
        let dataset = Dataset::open(&self.folder, &self.recording)
            .and_then(|dataset| dataset.check(&transfers).map(|()| dataset))
            .with_context(|| format!("cannot use {} as the dataset", self.folder.display()))?;
        let total = transfers.len();
        let waiting: VecDeque<_> = transfers
            .into_iter()
            .filter(|t| !dataset.contains(t))
            .collect();
        for name in waiting
            .iter()
            .filter(|t| t.stack.is_linux())
            .map(|t| &t.conditions.kernel)
            .collect::<BTreeSet<_>>()
        {
            check_guest_tools()?;
            kernel::cached(name, self.kernel_source.as_deref(), || {
                on_event(Event::Building(name))
            })?;
        }
        let folder = self.folder.canonicalize()?;
        for suite in waiting.iter().map(|t| &t.suite).collect::<BTreeSet<_>>() {
            fs::create_dir_all(folder.join(suite))?;
        }
        let linux = boot::Linux::create(&folder, self)?;
        let outside = Outside::beside(&self.program);
        on_event(Event::Starting(total - waiting.len()));

        let shared = Mutex::new(Shared {
            waiting,
            dataset,
            lost: 0,
        });
        let lock = || shared.lock().expect("a worker panicked");
        let work = |worker| -> Result<()> {
            loop {
                let transfers = take_batch(&mut lock().waiting, self.jobs);
                if transfers.is_empty() {
                    return Ok(());
                }
                let job = Job {
                    folder: folder.clone(),
                    recording: self.recording.clone(),
                    transfers,
                };
                let stack: &dyn Stack = match job.transfers[0].stack {
                    StackName::Linux => &linux,
                    StackName::Own => &Own,
                    StackName::Outside(_) => &outside,
                };
                let tried = stack.run(worker, &job, &mut |transfer, report| {
                    let mut shared = lock();
                    match report {
                        Ok(outcome) => {
                            shared.dataset.add(transfer, &outcome)?;
                            on_event(Event::Done);
                        }
                        Err(reason) => {
                            shared.lost += 1;
                            on_event(Event::Lost(transfer, &reason));
                        }
                    }
                    Ok(())
                });
                let waiting = &mut lock().waiting;
                let tried = tried.inspect_err(|_| waiting.clear())?;
                for untried in job.transfers.into_iter().skip(tried).rev() {
                    waiting.push_front(untried);
                }
            }
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.jobs)
                .map(|worker| scope.spawn(move || work(worker)))
                .collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().expect("a worker panicked"))
        })?;
        Ok(lock().lost)
    }
}

fn check_guest_tools() -> Result<()> {
    let installed = |tool| {
        guest::PATH
            .split(':')
            .any(|bin| PathBuf::from(bin).join(tool).exists())
    };
    ensure!(
        installed("ip") && installed("tc"),
        "ip and tc are missing; on Debian: apt install iproute2"
    );
    Ok(())
}

/// Takes the earliest transfers that share the first one's stack and kernel. Batches shrink towards
/// the end of a run, so that the guests finish together.
fn take_batch(waiting: &mut VecDeque<Transfer>, jobs: usize) -> Vec<Transfer> {
    let size = waiting.len().div_ceil(jobs).clamp(8, TRANSFERS_PER_BOOT);
    let (mut batch, mut passed) = (Vec::<Transfer>::new(), Vec::new());
    while batch.len() < size
        && let Some(next) = waiting.pop_front()
    {
        let fits = batch.first().is_none_or(|first| {
            first.stack == next.stack && first.conditions.kernel == next.conditions.kernel
        });
        if fits {
            batch.push(next)
        } else {
            passed.push(next)
        }
    }
    passed
        .into_iter()
        .rev()
        .for_each(|transfer| waiting.push_front(transfer));
    batch
}
