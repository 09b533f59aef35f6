//! The one place that decides how many threads read and judge captures.

use std::num::NonZeroUsize;

/// A smaller capture is done before another thread would pay for its start.
pub const LARGE_BYTES: u64 = 1 << 20;

/// How the cores are shared among some captures.
#[derive(Clone, Copy, Debug)]
pub struct Threads {
    jobs: Option<NonZeroUsize>,
    captures: usize,
}

impl Threads {
    /// For so many `captures`, on `jobs` cores or else on all.
    pub fn new(jobs: Option<NonZeroUsize>, captures: usize) -> Self {
        Self { jobs, captures }
    }

    /// The cores to use. Counting them reads several files, which a lone small capture is spared.
    pub fn cores(self) -> usize {
        let all = || std::thread::available_parallelism().ok();
        self.jobs.or_else(all).map_or(1, NonZeroUsize::get)
    }

    /// The captures to read at once.
    pub fn workers(self) -> usize {
        self.cores().min(self.captures)
    }

    /// Whether each capture may have more threads than its own, to read ahead or to judge.
    pub fn has_spare_cores(self) -> bool {
        match self.captures {
            1 => self.jobs != Some(NonZeroUsize::MIN),
            _ => self.workers() * 2 <= self.cores(),
        }
    }
}
