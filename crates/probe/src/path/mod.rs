//! Connections that pass through a bottleneck in this process, and their capture.

mod bottleneck;
mod ends;
mod link;
mod packet;
mod recording;
mod relay;
mod stamped;
mod tap;
pub(crate) mod tcp;
pub(crate) mod udp;
mod wire;

pub use bottleneck::Bottleneck;
pub(crate) use bottleneck::{MIN_MSS, PathSettings, SAFE_MSS};
pub use ends::Ends;
pub(crate) use link::LinkReport;
pub(crate) use recording::Recording;
pub(crate) use wire::{Wire, WireOptions};
