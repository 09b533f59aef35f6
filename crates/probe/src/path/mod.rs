//! Connections that pass through a bottleneck in this process, and their capture.

mod bottleneck;
mod ends;
mod inlet;
mod link;
mod packet;
mod recording;
mod relay;
mod tap;
pub(crate) mod tcp;
pub(crate) mod udp;
mod wire;
mod worker;

pub use bottleneck::Bottleneck;
pub(crate) use bottleneck::{LEAST_MSS, Path, SAFE_MSS};
pub use ends::Ends;
pub(crate) use link::LinkReport;
pub(crate) use recording::Recording;
pub(crate) use wire::{Wire, Wiring};
pub(crate) use worker::Worker;
