//! Rebuilds a TCP sender's view of its connection from any capture point.
//!
//! A [`Tracker`] takes segments and gives [`Connection`]s. Each direction has its measures and
//! its [`Step`]s, one for each round trip. There is no I/O and no clock: time comes from packets.

mod batch;
mod connection;
mod conversation;
mod copies;
mod cuts;
mod handshake;
mod interval;
mod link;
mod packet;
mod queue;
mod route;
mod sender;
mod state;
mod step;
mod thinned;
mod time;
mod tracker;

pub use batch::Batch;
pub use connection::{Connection, Direction, LimitShares, Rtt, Vantage};
pub use cuts::{Cut, cuts};
pub use interval::{INTERVAL, Interval};
pub use step::{Basis, Limit, Step};
pub use time::seconds;
pub use tracker::{Evictions, Settings, Tracker};
