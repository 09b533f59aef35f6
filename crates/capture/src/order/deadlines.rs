//! Lets held segments of live input go when they have waited long enough for earlier ones.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::Duration;

use super::{MAX_DISORDER, Order};
use crate::{Nanos, Sink};

/// Only time spent waiting for input counts, so a slow consumer changes no result.
#[derive(Debug, Default)]
pub(crate) struct Deadlines {
    waited: Duration,
    /// At most one for each tick, oldest first.
    arrivals: VecDeque<Arrival>,
    /// [`Order::slow_path_count`] at the last call.
    seen: u64,
}

/// The segments that arrived within one tick.
#[derive(Debug)]
struct Arrival {
    /// [`Deadlines::waited`] when the first arrived.
    waited: Duration,
    /// The latest sort time among them.
    newest: Nanos,
}

impl Deadlines {
    /// The longest that the reader may wait between two calls.
    pub const TICK: Duration = Duration::from_millis(100);
    /// A call may come a tick late.
    const MAX_WAIT: Duration = Duration::from_nanos(MAX_DISORDER as u64).saturating_sub(Self::TICK);

    /// Passes on what is overdue, after the reader has waited for input for `wait`.
    pub fn release_overdue(
        &mut self,
        wait: Duration,
        order: &mut Order,
        sink: &mut impl Sink,
    ) -> ControlFlow<()> {
        if self.seen != order.slow_path_count {
            self.seen = order.slow_path_count;
            match self.arrivals.back_mut() {
                Some(last) if self.waited - last.waited < Self::TICK => last.newest = order.newest,
                _ => self.arrivals.push_back(Arrival {
                    waited: self.waited,
                    newest: order.newest,
                }),
            }
        }
        self.waited += wait;
        let is_overdue = |arrival: &mut Arrival| self.waited - arrival.waited >= Self::MAX_WAIT;
        while let Some(Arrival { newest, .. }) = self.arrivals.pop_front_if(is_overdue) {
            match self.arrivals.is_empty() {
                true => order.flush(sink)?,
                false => order.release_through(newest, sink)?,
            }
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Segment;

    #[test]
    fn each_segment_leaves_within_the_bound_while_others_trickle_in() {
        let (mut order, mut deadlines) = (Order::holding(), Deadlines::default());
        let mut released = 0;
        for tick in 0..100 {
            let mut sink = |_: &Segment<'_>| {
                released += 1;
                ControlFlow::Continue(())
            };
            if tick < 50 {
                // By its own clock, the whole capture lasts under a microsecond.
                let segment = Segment {
                    time: (1 << 60) + tick,
                    ..Segment::default()
                };
                let _ = order.take(&(&segment).into(), &mut sink);
            }
            let _ = deadlines.release_overdue(Deadlines::TICK, &mut order, &mut sink);
            assert_eq!(released, (tick - 12).clamp(0, 50));
        }
    }
}
