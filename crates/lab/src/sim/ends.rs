//! The two ends of a connection, whichever transport they speak.

use anyhow::Result;

use super::Endpoint;
use super::frame::Frame;
use super::packet::Packet;
use super::receiver::Receiver;
use super::time::Nanos;

/// One of a connection's two ends. The sender is the end that sends the data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Sender = 0,
    Receiver = 1,
}

/// A sender and its receiver, as the event loop sees them.
pub(super) trait Ends {
    /// See [`Endpoint::receive`].
    fn receive(&mut self, side: Side, now: Nanos, frame: &Frame);
    /// See [`Endpoint::transmit`].
    fn transmit(&mut self, side: Side, now: Nanos, out: &mut Vec<Frame>);
    /// See [`Endpoint::next_wake`].
    fn next_wake(&self, side: Side) -> Option<Nanos>;
    /// The bytes that have reached the receiver in order.
    fn received(&self) -> u64;
    /// See [`Endpoint::check`].
    fn check(&self) -> Result<()>;
}

/// A TCP sender, and the simulator's receiver.
pub(super) struct TcpEnds {
    sender: Box<dyn Endpoint>,
    receiver: Receiver,
    outgoing: Vec<Packet>,
}

impl TcpEnds {
    pub fn new(sender: Box<dyn Endpoint>, receiver: Receiver) -> Self {
        Self {
            sender,
            receiver,
            outgoing: Vec::new(),
        }
    }
}

impl Ends for TcpEnds {
    fn receive(&mut self, side: Side, now: Nanos, frame: &Frame) {
        match (side, frame) {
            (Side::Sender, Frame::Tcp(packet)) => self.sender.receive(now, packet),
            (Side::Receiver, Frame::Tcp(packet)) => self.receiver.receive(now, packet),
            (_, Frame::Udp(_)) => {}
        }
    }

    fn transmit(&mut self, side: Side, now: Nanos, out: &mut Vec<Frame>) {
        match side {
            Side::Sender => self.sender.transmit(now, &mut self.outgoing),
            Side::Receiver => self.receiver.transmit(now, &mut self.outgoing),
        }
        out.extend(self.outgoing.drain(..).map(Frame::Tcp));
    }

    fn next_wake(&self, side: Side) -> Option<Nanos> {
        match side {
            Side::Sender => self.sender.next_wake(),
            Side::Receiver => self.receiver.next_wake(),
        }
    }

    fn received(&self) -> u64 {
        self.receiver.received()
    }

    fn check(&self) -> Result<()> {
        self.sender.check()
    }
}
