//! The built-in model's input: the sender's view, one step for each round trip.

mod climbs;
mod dips;
mod formulas;
mod trace;

pub(crate) use climbs::Climb;
pub use formulas::{FEATURES, Feature};
pub use trace::Trace;
