//! Makes labelled captures from a server of your own, over ssh. Linux only.
//!
//! A [`Collector`] switches the server's algorithm, downloads a URL, and adds the capture to a
//! dataset once the server has confirmed that the connection used that algorithm.
#![cfg(target_os = "linux")]

mod collector;
mod dataset;
mod server;
mod shell;
mod sockets;

pub use collector::{Collected, Collector};
pub use server::{Algorithm, Switch};
pub use shell::Ssh;
