//! What the application needs of a TCP stack.

use whichcca_lab::scenario::Conditions;
use whichcca_lab::sim::Nanos;

/// A TCP stack that listens for one connection, on a virtual clock. Payload is counted, not kept.
pub trait TcpStack {
    /// Sets the clock, and runs the timers that are due.
    fn advance(&mut self, now: Nanos);
    /// Takes an IPv4 packet from the network.
    fn input(&mut self, packet: &[u8]);
    /// Sends what the stack may. `emit` gets at least the headers of each IPv4 packet.
    fn output(&mut self, emit: &mut dyn FnMut(&[u8]));
    /// When `advance` next has work.
    fn next_timer(&self) -> Option<Nanos>;

    /// Reads what has arrived, and returns the number of bytes.
    fn read(&mut self) -> usize;
    /// Writes up to `bytes`, and returns how many the stack took.
    fn write(&mut self, bytes: usize) -> usize;
    /// Sends a FIN after the data.
    fn close(&mut self);
}

/// The size of a full data packet from its IPv4 header on.
pub fn mtu(conditions: &Conditions) -> u16 {
    (20 + 20 + conditions.option_bytes() + conditions.mss) as u16
}
