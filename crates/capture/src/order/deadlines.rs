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
    /// `waited` when segments arrived, and the place of the newest. There is one for each tick.
    arrivals: VecDeque<(Duration, Nanos)>,
    /// How many segments had arrived at the last call.
    seen: u64,
}

impl Deadlines {
    /// The longest that the reader may wait between two calls.
    pub const TICK: Duration = Duration::from_millis(100);
    /// A call may come a tick late.
    const PATIENCE: Duration = Duration::from_nanos(MAX_DISORDER as u64).saturating_sub(Self::TICK);

    /// The reader has just waited for input for this long.
    pub fn release_overdue(
        &mut self,
        wait: Duration,
        order: &mut Order,
        sink: &mut impl Sink,
    ) -> ControlFlow<()> {
        if self.seen != order.detained {
            self.seen = order.detained;
            match self.arrivals.back_mut() {
                Some((at, newest)) if self.waited - *at < Self::TICK => *newest = order.newest,
                _ => self.arrivals.push_back((self.waited, order.newest)),
            }
        }
        self.waited += wait;
        let is_overdue = |arrival: &mut (Duration, _)| self.waited - arrival.0 >= Self::PATIENCE;
        while let Some((_, newest)) = self.arrivals.pop_front_if(is_overdue) {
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
