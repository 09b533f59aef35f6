//! Gathers a reader's segments and datagrams into batches for the tracker.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use whichcca_capture::{Datagram, Endpoint, Payload, Segment, Sink};
use whichcca_flow::{Batch, Connection, Evictions, Settings, Tracker};
use whichcca_quic::Keylog;

use crate::Secrets;

// A thread that reads many small captures would otherwise get fresh pages for each.
thread_local!(static SPARE: Cell<Batch> = Cell::default());

/// Which packets reach the tracker, and until when. By default all do, to the capture's end.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    /// Says from a connection's two ends, in either order, whether to track it.
    pub admits: Option<&'a (dyn Fn(Endpoint, Endpoint) -> bool + Sync)>,
    /// Reading ends soon after this is set.
    pub stop: Option<&'a AtomicBool>,
    /// Sees the captured payload of every TCP and UDP packet, admitted or not, in the order of the
    /// file and before the tracker does. It may be called on another thread, and slows the reading.
    pub observe: Option<&'a (dyn Fn(Payload<'_>) + Sync)>,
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
    /// Gathers the secrets inside the capture; `None` if they are ignored.
    embedded: Option<Keylog>,
}

impl<'a, S: BatchSink> Batcher<'a, S> {
    /// Starts with an empty batch.
    pub fn new(selection: Selection<'a>, sink: S) -> Self {
        Self {
            batch: SPARE.take(),
            selection,
            sink,
            embedded: Some(Keylog::default()),
        }
    }

    /// With these secrets for QUIC, in place of [`Secrets::Embedded`].
    pub fn secrets(mut self, secrets: &Secrets) -> Self {
        match secrets {
            Secrets::Embedded => {}
            Secrets::Keylog(keylog) => self.batch.keylogs().push(keylog.clone()),
            Secrets::Ignored => self.embedded = None,
        }
        self
    }

    /// Adds one segment.
    #[inline(always)]
    pub fn push(&mut self, segment: &Segment<'_>) {
        if self.batch.push(segment) {
            self.flush();
        }
    }

    /// Adds one QUIC datagram.
    #[inline]
    pub fn push_datagram(&mut self, datagram: &Datagram<'_>) {
        let admits = self.selection.admits;
        if admits.is_none_or(|admits| admits(datagram.src, datagram.dst))
            && self.batch.push_datagram(datagram)
        {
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
        self.batch.keylogs().clear();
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

    fn take_datagram(&mut self, datagram: &Datagram<'_>) -> ControlFlow<()> {
        self.push_datagram(datagram);
        self.caught_up()
    }

    #[inline(always)]
    fn try_take_datagram(&mut self, datagram: &Datagram<'_>) -> bool {
        self.push_datagram(datagram);
        true
    }

    fn take_secrets(&mut self, text: &[u8]) {
        let Some(embedded) = &self.embedded else {
            return;
        };
        // The batch gets the key log with its first secret, and shares the later ones through it.
        let was_empty = embedded.connections() == 0;
        if embedded.add(text).used > 0 && was_empty {
            self.batch.keylogs().push(embedded.clone());
        }
    }

    #[inline(always)]
    fn observes(&self) -> bool {
        self.selection.observe.is_some()
    }

    fn observe(&mut self, payload: Payload<'_>) {
        if let Some(observe) = self.selection.observe {
            observe(payload);
        }
    }

    fn caught_up(&mut self) -> ControlFlow<()> {
        if self.selection.is_stopped() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
