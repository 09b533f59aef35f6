//! Makes labelled TCP captures with real Linux TCP in virtual time.
//!
//! A [`Scenario`] yields [`Transfer`]s. `host` boots User-Mode Linux kernels from `kernel`, in
//! which `guest` builds a network, runs each transfer and captures it. The result is a
//! [`dataset`]. Those three modules need x86-64 Linux.

pub mod dataset;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub mod guest;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub mod host;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub mod kernel;
pub mod scenario;

pub use scenario::{Scenario, Transfer};
