//! What any packet may change of a connection: its clock, and whether it has closed.

use whichcca_capture::{Flags, Nanos};

use super::Packet;
use super::clock::Clock;

#[derive(Clone, Copy)]
pub(super) struct State {
    pub clock: Clock,
    finished: [bool; 2],
    reset: bool,
}

impl State {
    pub fn new(start: Nanos) -> Self {
        Self {
            clock: Clock::new(start),
            finished: [false; 2],
            reset: false,
        }
    }

    /// Also moves the packet's time onto the connection's clock.
    #[inline]
    pub fn note(&mut self, packet: &mut Packet) {
        self.clock.correct(packet);
        if packet.has(Flags::FIN | Flags::RST) || self.reset {
            self.finished[packet.side()] |= packet.has(Flags::FIN);
            // Data after a reset shows that the ends ignored it.
            self.reset = packet.has(Flags::RST) || self.reset && packet.payload == 0;
        }
    }

    /// Whether an ordinary packet that comes in order, after no long pause, only advances the clock.
    #[inline(always)]
    pub fn is_calm(&self) -> bool {
        self.clock.is_plain() && !self.reset
    }

    pub fn is_closed(&self) -> bool {
        self.reset || self.finished == [true; 2]
    }
}
