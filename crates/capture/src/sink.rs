//! Where a reader puts its segments.

use std::ops::ControlFlow;

use crate::Segment;

/// Takes segments faster than a callback can, and hears when the input pauses.
pub trait Sink {
    /// Takes any segment. Reading ends if it breaks.
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()>;

    /// Is first offered most segments. One that it declines goes to [`Self::take`].
    ///
    /// This is compiled into the reader's loop. If it calls nothing and declines before it stores
    /// anything, each field goes straight from the capture's bytes to its place.
    #[inline(always)]
    fn try_take(&mut self, _segment: &Segment<'_>) -> bool {
        false
    }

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
