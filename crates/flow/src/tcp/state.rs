//! What any packet may change of a connection: its clock, and whether it has closed.

use whichcca_capture::{Flags, MAX_TIME, Nanos};

use super::Packet;
use crate::time::SECOND;

#[derive(Clone, Copy, Default)]
pub(crate) struct State {
    /// The time of the last packet, which never runs backwards.
    pub last: Nanos,
    /// Added to packet times once the capture's clock has been set back.
    clock_shift: Nanos,
    finished: [bool; 2],
    reset: bool,
}

impl State {
    pub fn new(start: Nanos) -> Self {
        Self {
            last: start,
            ..Self::default()
        }
    }

    /// Also moves the packet's time, if that would run backwards.
    #[inline]
    pub fn note(&mut self, packet: &mut Packet) {
        if packet.time < self.last || self.clock_shift != 0 {
            packet.time = self.steady_time(packet.time);
        }
        self.last = packet.time;
        if packet.has(Flags::FIN | Flags::RST) || self.reset {
            self.finished[packet.side()] |= packet.has(Flags::FIN);
            // Data after a reset shows that the ends ignored it.
            self.reset = packet.has(Flags::RST) || self.reset && packet.payload == 0;
        }
    }

    /// Whether an ordinary packet that comes in order would change nothing but `last`.
    #[inline(always)]
    pub fn is_calm(&self) -> bool {
        self.clock_shift == 0 && !self.reset
    }

    fn steady_time(&mut self, captured: Nanos) -> Nanos {
        let time = captured.saturating_add(self.clock_shift).min(MAX_TIME);
        if time < self.last - SECOND {
            self.clock_shift = self.last - captured;
        }
        self.last.max(time)
    }

    /// The capture's time at the last packet.
    pub fn captured_last(&self) -> Nanos {
        self.last - self.clock_shift
    }

    pub fn is_closed(&self) -> bool {
        self.reset || self.finished == [true; 2]
    }
}
