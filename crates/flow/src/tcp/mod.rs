//! TCP: from the packets of one connection to what each end sent, and knew when it sent it.

mod clock;
mod copies;
mod duplex;
mod handshake;
mod packet;
mod sender;
mod seq;
mod skew;
mod state;
mod trace;
mod tracking;
mod window_scale;

pub(crate) use packet::Packet;
pub use trace::{AckKind, DataKind, PacketKind, TraceEntry};
pub(crate) use tracking::Tracking;
