//! QUIC: from the datagrams of one connection to what each end sent, and knew when it sent it.
//!
//! With the TLS secrets, `decrypted` reads what was sent and acknowledged from the frames. Without
//! them, `opaque` infers it from sizes and times. Both write the same events, which `sender` adds
//! up into steps. Events are processed in blocks, because many are only understood in hindsight.
//!
//! A record is what the capture holds as one packet: a datagram, or several that offload joined.

mod clock;
mod copies;
mod counts;
mod decrypted;
mod events;
mod handshake;
mod key_search;
mod opaque;
mod segment_size;
mod sender;
mod spin;
mod tracking;

pub(crate) use tracking::Tracking;

/// Pairs have the client's item first, and a packet's side is that of its sender.
pub(crate) const CLIENT: usize = 0;
pub(crate) const SERVER: usize = 1;
