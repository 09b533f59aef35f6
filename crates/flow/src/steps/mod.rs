//! Round trips, and what is measured in each. Nothing here knows a transport's headers.

mod builder;
mod cuts;
mod interval;
mod limits;
mod missing;
mod reactions;
mod rtt;
mod samples;
mod step;

pub(crate) use builder::{Delivery, MIN_STEP, RUN, StepBuilder};
pub use cuts::{Cut, cuts};
pub(crate) use interval::Intervals;
pub use interval::{INTERVAL, Interval};
pub(crate) use limits::LimitTimes;
pub(crate) use missing::{MOSTLY, mark_missing_steps};
pub(crate) use rtt::{GUESS, HandshakeTimes, REACTION, RttEstimator, with_slack};
pub(crate) use step::WINDOW_FULL;
pub use step::{Basis, Limit, Step};
