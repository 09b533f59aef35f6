//! The built-in model's input: the sender's view, one step for each round trip.

mod formulas;
mod trace;

pub use formulas::{FEATURES, Feature};
pub use trace::Trace;
