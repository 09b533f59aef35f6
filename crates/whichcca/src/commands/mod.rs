//! One file for each command.

#[cfg(target_os = "linux")]
pub mod collect;
mod dataset_args;
pub mod evaluate;
pub mod export;
pub mod features;
pub mod flows;
pub mod identify;
pub mod lab;
pub mod manuals;
#[cfg(target_os = "linux")]
pub mod probe;
pub mod report;
pub mod train;
pub mod watch;

#[cfg(not(target_os = "linux"))]
pub mod linux_only;
mod quantity;
mod reading;
#[cfg(target_os = "linux")]
mod trust_args;

#[cfg(not(target_os = "linux"))]
pub use {linux_only as collect, linux_only as probe};
