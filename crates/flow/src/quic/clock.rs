//! A connection's own clock, which runs on where the capture's clock was set back.

use whichcca_capture::{MAX_TIME, Nanos};

use crate::time::JITTER;
use crate::{CaptureFault, Direction};

/// This many steps back are taken for packets out of order, and not for a clock that was set.
const TOO_MANY_STEPS_BACK: u32 = 4;
/// The clock stops after two years, so that sums of its spans cannot overflow.
const MAX_SPAN: Nanos = 1 << 56;

#[derive(Clone, Debug)]
pub(super) struct Clock {
    /// The time of the last datagram, which never runs backwards.
    pub last: Nanos,
    stops_at: Nanos,
    /// What is added to the capture's times: the sum of the steps back.
    shift: Nanos,
    steps_back: u32,
}

impl Clock {
    pub fn new(start: Nanos) -> Self {
        Self {
            last: 0,
            stops_at: start.saturating_add(MAX_SPAN).min(MAX_TIME),
            shift: 0,
            steps_back: 0,
        }
    }

    /// Moves on to a datagram that was stamped at `captured`, and gives its time on this clock.
    #[inline]
    pub fn advance(&mut self, captured: Nanos) -> Nanos {
        let time = captured.saturating_add(self.shift).min(self.stops_at);
        if time + JITTER < self.last {
            self.shift = self.shift.saturating_add(self.last - time);
            self.steps_back = self.steps_back.saturating_add(1);
        }
        self.last = self.last.max(time);
        self.last
    }

    /// The capture's time at the last datagram.
    pub fn captured_last(&self) -> Nanos {
        self.last - self.shift
    }

    /// Names the clock's faults in `direction`, and withdraws the measures that disorder spoils.
    pub fn report(&self, direction: &mut Direction) {
        match self.steps_back {
            0 => {}
            1..TOO_MANY_STEPS_BACK => direction.faults.insert(CaptureFault::WrongTimes),
            _ => direction.mark_disordered(),
        }
    }
}
