//! Who is behind an address: a server's name from TLS, QUIC or DNS, and an autonomous system.
//!
//! A [`Directory`] looks at a capture's payload, and keeps nothing of it but names.

mod asn;
mod directory;
mod dns;
mod history;
mod name;
mod quic_hellos;
mod tcp_hellos;
mod tls;

pub use asn::{AsnDatabase, AutonomousSystem};
pub use directory::{Directory, NameCounts, ServerName};
pub use name::Name;
