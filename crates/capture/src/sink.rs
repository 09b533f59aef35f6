//! Where a reader puts its segments and datagrams.

use std::ops::ControlFlow;

use crate::{Datagram, Payload, Segment};

/// Receives a reader's packets. Unlike a callback, it can use the fast path and take QUIC.
pub trait Sink {
    /// Takes any segment. Reading ends if it breaks.
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()>;

    /// Takes a segment from the fast path, or returns false to have it sent to [`Self::take`].
    ///
    /// This is compiled into the reader's loop. If it calls nothing and declines before it stores
    /// anything, each field goes straight from the capture's bytes to its place.
    #[inline(always)]
    fn try_take(&mut self, _segment: &Segment<'_>) -> bool {
        false
    }

    /// Takes a datagram that seems to be QUIC, in time order among the segments.
    fn take_datagram(&mut self, _datagram: &Datagram<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Takes a datagram from the fast path, or returns false to have it sent to
    /// [`Self::take_datagram`].
    #[inline(always)]
    fn try_take_datagram(&mut self, _datagram: &Datagram<'_>) -> bool {
        false
    }

    /// Takes the TLS secrets in a pcapng file, in the `SSLKEYLOGFILE` format.
    fn take_secrets(&mut self, _keylog: &[u8]) {}

    /// Whether [`Self::observe`] is to be called, which turns the fast path off.
    #[inline(always)]
    fn observes(&self) -> bool {
        false
    }

    /// Sees each TCP and UDP packet with its payload, in the order of the file, before it is taken.
    fn observe(&mut self, _payload: Payload<'_>) {}

    /// Every segment read so far has been passed on, and the next read may have to wait.
    fn caught_up(&mut self) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl<F: FnMut(&Segment<'_>) -> ControlFlow<()>> Sink for F {
    #[inline(always)]
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()> {
        self(segment)
    }
}
