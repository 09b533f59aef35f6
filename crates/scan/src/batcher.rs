//! Gathers a reader's segments into batches for the tracker.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use whichcca_capture::{Endpoint, Segment, Sink};
use whichcca_flow::{Batch, Connection, Evictions, Settings, Tracker};

// A thread that reads many small captures would otherwise get fresh pages for each.
thread_local!(static SPARE: Cell<Batch> = Cell::default());

/// Which packets reach the tracker, and until when. By default all do, to the capture's end.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    /// Says from a connection's two ends, in either order, whether to track it.
    pub admits: Option<&'a (dyn Fn(Endpoint, Endpoint) -> bool + Sync)>,
    /// Reading ends soon after this is set.
    pub stop: Option<&'a AtomicBool>,
}

impl Selection<'_> {
    #[inline]
    pub(crate) fn is_stopped(self) -> bool {
        self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed))
    }
}

/// Where a [`Batcher`]'s batches go.
pub trait BatchSink {
    /// Takes the segments, and leaves `batch` empty.
    fn take(&mut self, batch: &mut Batch);
}

impl<F: FnMut(&mut Batch)> BatchSink for F {
    fn take(&mut self, batch: &mut Batch) {
        self(batch);
    }
}

/// A tracker, and the function that gets each of its finished connections.
pub struct Tracking<F> {
    tracker: Tracker,
    done: F,
}

impl<F: FnMut(Connection)> Tracking<F> {
    /// Starts with no connections.
    pub fn new(settings: Settings, done: F) -> Self {
        Self {
            tracker: Tracker::new(settings),
            done,
        }
    }

    /// Finishes the connections that are still open.
    pub fn finish(mut self) -> Evictions {
        self.tracker.finish(&mut self.done)
    }
}

impl<F: FnMut(Connection)> BatchSink for Tracking<F> {
    fn take(&mut self, batch: &mut Batch) {
        self.tracker.push_batch(batch, &mut self.done);
    }
}

/// Fills a batch, and hands it on whenever it is full.
pub struct Batcher<'a, S> {
    batch: Batch,
    selection: Selection<'a>,
    sink: S,
}

impl<'a, S: BatchSink> Batcher<'a, S> {
    /// Starts with an empty batch.
    pub fn new(selection: Selection<'a>, sink: S) -> Self {
        Self {
            batch: SPARE.take(),
            selection,
            sink,
        }
    }

    /// Adds one segment.
    #[inline(always)]
    pub fn push(&mut self, segment: &Segment<'_>) {
        if self.batch.push(segment) {
            self.flush();
        }
    }

    /// Hands on the segments so far, as a live capture must whenever its packets pause.
    pub fn flush(&mut self) {
        if let Some(admits) = self.selection.admits {
            self.batch.retain(admits);
        }
        self.sink.take(&mut self.batch);
    }

    /// Hands on the last segments, and gives the sink back.
    pub fn finish(mut self) -> S {
        self.flush();
        SPARE.set(self.batch);
        self.sink
    }
}

impl<S: BatchSink> Sink for Batcher<'_, S> {
    #[inline(always)]
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()> {
        self.push(segment);
        self.caught_up()
    }

    #[inline(always)]
    fn try_take(&mut self, segment: &Segment<'_>) -> bool {
        self.batch.try_push(segment)
    }

    fn caught_up(&mut self) -> ControlFlow<()> {
        if self.selection.is_stopped() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
