//! QUIC: from the datagrams of one connection to what each end sent, and knew when it sent it.
//!
//! With the TLS secrets, `decrypted` reads what was sent and acknowledged from the frames. Without
//! them, `opaque` infers it from sizes and times. Both write the same record of events, which
//! `sender` adds up into steps. The record is worked off in blocks, because much of it is only
//! understood in hindsight.

mod decrypted;
mod events;
mod handshake;
mod opaque;
mod segment_size;
mod sender;
mod sightings;
mod spin;
mod tracking;
mod unlock;

pub(crate) use tracking::Tracking;

/// Pairs have the client's item first, and a packet's side is that of its sender.
pub(crate) const CLIENT: usize = 0;
pub(crate) const SERVER: usize = 1;
