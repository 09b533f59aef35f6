//! Round trips, and what is measured in each. Nothing here knows a transport's headers.

mod builder;
mod cuts;
mod interval;
mod limits;
mod reactions;
mod rtt;
mod samples;
mod step;

pub(crate) use builder::{Delivery, MIN_STEP, RUN, StepBuilder};
pub use cuts::{Cut, cuts};
pub(crate) use interval::Intervals;
pub use interval::{INTERVAL, Interval};
pub(crate) use limits::LimitTimes;
pub(crate) use rtt::{HandshakeTimes, REACTION, RttEstimator};
pub(crate) use step::WINDOW_FULL;
pub use step::{Basis, Limit, Step};
