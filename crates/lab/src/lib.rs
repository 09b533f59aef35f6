//! Makes labelled captures with real TCP and QUIC stacks in virtual time.
//!
//! A [`Scenario`] yields [`Transfer`]s, and `host` runs each on its stack into a [`dataset`].
//! For Linux it boots User-Mode Linux kernels from `kernel`, in which `guest` builds a network.
//! Any other stack sends over the simulated path in `sim`. Running transfers needs x86-64 Linux.

pub mod dataset;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub mod guest;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub mod host;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub mod kernel;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod own;
pub mod scenario;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub mod sim;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod stack;

pub use scenario::{Scenario, Transfer};
