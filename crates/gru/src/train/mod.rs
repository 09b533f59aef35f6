//! Training.

mod adam;
mod checkpoint;
mod data;
mod epochs;
mod history;
mod loss;
mod muon;
mod options;
mod schedule;
mod step;

pub use data::{Dataset, Example};
pub use epochs::{Fitted, Progress, evaluate, fit};
pub use history::Epoch;
pub use loss::Score;
pub use options::{FitOptions, Keep, Optimizer};
pub use schedule::Schedule;
pub use step::Trainer;
