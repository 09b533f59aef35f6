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

/// A send buffer that never limits the window. The application keeps to a smaller one if asked.
pub fn send_buffer_bytes(conditions: &Conditions) -> usize {
    const MAX_BYTES: usize = 1 << 28;
    let bucket = conditions.burst_bytes() / conditions.packet_bytes();
    let path_segments = conditions.bdp_segments * conditions.rate_swing
        + f64::from(conditions.buffer_packets() + bucket);
    // Slow start overshoots the path twofold, and each round of recovery adds up to a window.
    (8 * path_segments as usize * conditions.mss as usize).min(MAX_BYTES)
}

/// The size of a full data packet from its IPv4 header on.
pub fn mtu(conditions: &Conditions) -> u16 {
    (20 + 20 + conditions.option_bytes() + conditions.mss) as u16
}
