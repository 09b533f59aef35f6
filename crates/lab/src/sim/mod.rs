//! A packet-level simulator of the lab's path, for senders that run outside the guest kernel.
//!
//! It has the path, the rivals, the receiver and the taps. The sender is any [`Endpoint`]: a real
//! TCP that sends packets, hears the ACKs and keeps its own timers. A QUIC server brings its own
//! client.

mod agenda;
mod application;
mod datagram;
mod ends;
mod frame;
mod ip;
mod packet;
mod path;
mod queue;
mod quic;
mod receiver;
mod tap;
mod time;
mod transfer;
mod world;

use anyhow::Result;
pub use application::Application;
pub use datagram::Datagram;
pub use ip::{Address, Ecn, QUIC_SENDER, RECEIVER, SENDER};
pub use packet::{Packet, flags, stream_offset};
pub use quic::{QuicClient, QuicServer, QuicState};
pub use time::{MICROSECOND, MILLISECOND, Nanos, SECOND, from_seconds, to_seconds};
pub(crate) use transfer::run_job;
pub use transfer::{run, serve};

/// One end of a connection that carries packets of type `P`. It has no clock: the simulator
/// passes the time in.
pub trait Endpoint<P = Packet> {
    /// Takes a packet from the other end. [`Self::transmit`] is called next.
    fn receive(&mut self, now: Nanos, packet: &P);
    /// Runs the timers that are due, and appends the packets that may be sent now.
    fn transmit(&mut self, now: Nanos, out: &mut Vec<P>);
    /// When [`Self::transmit`] is to be called if no packet comes first.
    fn next_wake(&self) -> Option<Nanos>;
    /// Called when the transfer is over. An error leaves it out of the dataset.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// The ends of a connection that a stack provides.
pub enum Peers {
    /// A sender, for the simulator's receiver.
    Tcp(Box<dyn Endpoint>),
    /// A server that sends, and its client.
    Quic(Box<dyn QuicServer>, Box<dyn QuicClient>),
}
