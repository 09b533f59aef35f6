//! The time and the bytes that one site may take.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, FailureKind};
use crate::{Ending, Options};

/// A capture may always grow to this size. Headers outweigh the payload only in the smallest
/// segments, and a download in those is far shorter.
const MIN_CAPTURE_BYTES: usize = 16 << 20;

/// The byte counter and the stop switch of a running download. Its clones share both.
#[derive(Clone, Debug, Default)]
pub(crate) struct Control {
    bytes: Arc<AtomicU64>,
    pub stop: CancellationToken,
}

impl Control {
    /// The bytes of all bodies so far.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }
}

pub(crate) struct Budget {
    pub control: Control,
    deadline: Instant,
    max_bytes: u64,
}

impl Budget {
    pub fn new(options: &Options, control: Control) -> Self {
        Self {
            control,
            deadline: Instant::now() + options.max_time,
            max_bytes: options.max_bytes,
        }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline - Instant::now()
    }

    pub fn add_time(&mut self, time: Duration) {
        self.deadline += time;
    }

    pub fn take_time(&mut self, time: Duration) {
        self.deadline -= time;
    }

    pub fn count(&self, bytes: usize) {
        let counter = &self.control.bytes;
        counter.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// The most that one connection's capture may hold, however a server floods it.
    pub fn capture_bytes(&self) -> usize {
        MIN_CAPTURE_BYTES.max(self.max_bytes.try_into().unwrap_or(usize::MAX))
    }

    /// Which limit has been reached, if any.
    pub fn ending(&self) -> Option<Ending> {
        if self.control.bytes() >= self.max_bytes {
            Some(Ending::MaxBytes)
        } else if self.time_left().is_zero() {
            Some(Ending::MaxTime)
        } else {
            self.control.stop.is_cancelled().then_some(Ending::Stopped)
        }
    }

    /// Runs `work`, unless the budget ends first.
    pub async fn within<T>(&self, work: impl Future<Output = T>) -> Result<T, Ending> {
        if let Some(ending) = self.ending() {
            return Err(ending);
        }
        tokio::select! {
            biased;
            () = self.control.stop.cancelled() => Err(Ending::Stopped),
            () = sleep_until(self.deadline) => Err(Ending::MaxTime),
            result = work => Ok(result),
        }
    }
}

/// An ending is a failure if it comes before the resource does.
impl From<Ending> for Failure {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::MaxTime => FailureKind::Timeout.because("no answer within the time allowed"),
            Ending::Stopped => FailureKind::Stopped.because("stopped before the server answered"),
            Ending::MaxBytes | Ending::Whole(_) => FailureKind::TooSmall
                .because("--max-bytes is too small: it was spent on looking for a resource"),
        }
    }
}
