//! Names what held a sender's rate down, and what to change.
//!
//! [`diagnose`] reads one sender's steps. It first finds the steps that a host held back (`hosts`),
//! and then asks what the network did in the rest (`network`). [`diagnose_parallel`] adds what only
//! several streams between two hosts show together. All of it takes linear time.
//!
//! Thresholds were fitted on the lab's `scenarios/causes.toml`, and checked against the real
//! captures that `docs/causes.md` lists.

mod cause;
mod diagnosis;
mod explanation;
mod hosts;
mod network;
mod parallel;
mod path;
mod statistics;

pub use cause::{Cause, Side};
pub use diagnosis::{Diagnosis, Finding, Stretch, diagnose, limit_sentence};
pub use explanation::Explanation;
pub use network::Policer;
pub use parallel::{Parallel, diagnose_parallel};
