//! Gathers a reader's segments into batches for the tracker.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use whichcca_capture::{Endpoint, Segment, Sink};
use whichcca_flow::Batch;

// A thread that reads many small captures would otherwise get fresh pages for each.
thread_local!(static SPARE: Cell<Batch> = Cell::default());

/// Which packets reach the tracker, and until when.
#[derive(Clone, Copy)]
pub(crate) struct Sieve<'a> {
    /// Takes a connection's two ends, in either order.
    pub admits: Option<&'a (dyn Fn(Endpoint, Endpoint) -> bool + Sync)>,
    pub stop: &'a AtomicBool,
}

impl Sieve<'_> {
    #[inline]
    pub fn is_stopped(self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

/// Fills a batch, and hands it on whenever it is full.
pub(crate) struct Filling<'a, 'f> {
    batch: Batch,
    sieve: Sieve<'a>,
    hand_on: &'f mut dyn FnMut(&mut Batch),
}

impl<'a, 'f> Filling<'a, 'f> {
    /// `hand_on` must leave the batch empty.
    pub fn new(sieve: Sieve<'a>, hand_on: &'f mut dyn FnMut(&mut Batch)) -> Self {
        Self {
            batch: SPARE.take(),
            sieve,
            hand_on,
        }
    }

    /// Hands on the last segments.
    pub fn finish(mut self) {
        self.flush();
        SPARE.set(self.batch);
    }

    fn flush(&mut self) {
        if let Some(admits) = self.sieve.admits {
            self.batch.retain(admits);
        }
        (self.hand_on)(&mut self.batch);
    }
}

impl Sink for Filling<'_, '_> {
    #[inline(always)]
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()> {
        if self.batch.push(segment) {
            self.flush();
        }
        self.caught_up()
    }

    #[inline(always)]
    fn try_take(&mut self, segment: &Segment<'_>) -> bool {
        self.batch.try_push(segment)
    }

    fn caught_up(&mut self) -> ControlFlow<()> {
        if self.sieve.is_stopped() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
