//! From a tracked sender to a verdict: the features, the built-in model and the decision rules.
//!
//! It reads no captures. `whichcca-identify` does that, and is the crate for programs to use.

pub mod features;
mod pool;
mod settling;
pub mod statistics;
mod verdict;

pub use pool::{CORRELATION, Pool};
pub use settling::{Patience, Settling};
pub use verdict::{
    Assessment, Change, Classifier, Decision, Evidence, JudgeOptions, Manifest, Prior, Verdict,
    is_bulk,
};
pub use whichcca_algorithm as algorithm;
use whichcca_error::{Error, Result};
pub use whichcca_units as units;
