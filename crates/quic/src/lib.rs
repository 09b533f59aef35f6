//! QUIC on the wire (RFC 9000, 9001 and 9369): headers, packet protection, frames and TLS secrets.
//!
//! Captures are often cut to a snap length, so everything here takes the bytes that were captured
//! beside the length on the wire, and reads as far as the bytes go. No input can make it panic.
//! Nothing here knows connections or time.
//!
//! ```
//! # let (captured, len): (&[u8], usize) = (&[], 0);
//! let mut hello = whichcca_quic::ClientHello::default();
//! hello.push(captured, len); // for each datagram from the client
//! if let Some(message) = hello.whole() {
//!     println!("a ClientHello of {} bytes", message.len());
//! }
//! ```

mod crypto_stream;
mod cursor;
mod frame;
mod header;
mod hello;
mod keylog;
mod keys;
mod parameters;
mod version;

pub use crypto_stream::{CryptoStream, MAX_CRYPTO_BYTES};
pub use frame::{Ack, Frame, Frames};
pub use header::{
    ConnectionId, LongHeader, LongKind, MIN_INITIAL_DATAGRAM, Packet, Protected, SPIN_BIT,
    has_known_version, is_long, packets, short_packets,
};
pub use hello::ClientHello;
pub use keylog::{ClientRandom, ConnectionSecrets, Keylog, KeylogLines, MAX_KEYLOG_CONNECTIONS};
pub use keys::{Cipher, Keys, Plaintext, Role, Secret, Unmasked};
pub use parameters::TransportParameters;
pub use version::Version;
