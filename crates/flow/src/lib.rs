//! Rebuilds a TCP or QUIC sender's view of its connection from any capture point.
//!
//! A [`Tracker`] takes segments and datagrams, and gives [`Connection`]s. Each direction has its measures and
//! its [`Step`]s, one for each round trip. There is no I/O and no clock: time comes from packets.
//!
//! `table` sorts packets into connections, `tcp` and `quic` work out what each sender sent and knew,
//! and `steps` adds that up by round trip, for any transport.

mod connection;
mod faults;
mod queue;
mod quic;
mod steps;
mod table;
mod tcp;
mod thinned;
mod time;
mod transport;

pub use connection::{Connection, Direction, LimitShares, Rtt, Vantage};
pub use faults::{CaptureFault, CaptureFaults};
pub use steps::{Basis, Cut, INTERVAL, Interval, Limit, Step, cuts};
pub use table::{Batch, Evictions, Settings, Tracker};
pub use tcp::{AckKind, DataKind, PacketKind, TraceEntry};
pub use time::seconds;
pub use transport::{Decryption, Quic, Transport};
