//! Downloads a URL over a path that shows the server's congestion control. Linux only.
//!
//! A [`Download`] captures the headers of the connection that carries it, and can put a
//! [`Bottleneck`] on that connection alone. The first needs `CAP_NET_RAW`, and the second
//! `CAP_NET_ADMIN` too. Both are made of sockets, so nothing outlives the process.
#![cfg(target_os = "linux")]

mod bottleneck;
mod connection;
mod download;
mod ends;
mod options;
mod packet;
mod relay;
mod tap;
mod transport;
mod trust;
mod worker;

pub use bottleneck::Bottleneck;
pub use download::{Download, Finished, Url};
pub use ends::Ends;
pub use options::{Ending, Options};
pub use trust::Trust;
