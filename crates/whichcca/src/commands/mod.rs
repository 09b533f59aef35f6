//! One file for each command.

pub mod collect;
mod dataset_args;
pub mod evaluate;
pub mod export;
pub mod features;
pub mod flows;
pub mod identify;
pub mod lab;
pub mod manuals;
pub mod probe;
pub mod report;
pub mod train;
pub mod watch;
