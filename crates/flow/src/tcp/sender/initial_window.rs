//! The initial window: the segments in flight when the sender first had to wait for an ACK.
//!
//! A request, a greeting or a TLS handshake may come first. Those use too little of the window to
//! show it, or to make it grow.

use whichcca_capture::Nanos;

/// A window of 10 grows in slow start once more than half of it is in use (Linux's
/// `tcp_is_cwnd_limited`), so a larger flight that the application ended spoils the measure.
const MAX_PRELUDE: u32 = 5;
/// The search ends after this many packets.
const MAX_PACKETS: u32 = 512;

/// What the sender knew and had done when it sent a packet of new data.
#[derive(Clone, Copy, Debug)]
pub(super) struct SenderState {
    pub time: Nanos,
    pub snd_una: i64,
    /// Before the packet.
    pub snd_max: i64,
    /// Whether the packet before it ended in a short segment.
    pub drained: bool,
    pub rtt: Nanos,
}

#[derive(Clone, Debug, Default)]
pub(super) struct InitialWindow {
    pub searching: bool,
    pub found: Option<u32>,
    packets: u32,
    /// Segments in flight.
    segments: u32,
    /// How many of those come before the first full one, and where they end.
    leading: u32,
    leading_end: i64,
    /// When the first full segment in flight was sent.
    first_full: Option<Nanos>,
    snd_una: i64,
}

impl InitialWindow {
    pub fn new(from_start: bool) -> Self {
        Self {
            searching: from_start,
            ..Self::default()
        }
    }

    /// Takes a packet of new data that ends at `end`. Tells whether that completes the measure.
    pub fn on_new(&mut self, state: SenderState, end: i64, segment_size: u32) -> bool {
        let size = u64::from(segment_size.max(1));
        let segments = |bytes: i64| (bytes.max(0) as u64).div_ceil(size).min(1 << 20) as u32;
        if state.snd_una > self.snd_una {
            self.snd_una = state.snd_una;
            let waited = |first| state.time - first >= state.rtt / 2;
            if state.snd_una <= self.leading_end && !self.first_full.is_some_and(waited) {
                let left = segments(self.leading_end - state.snd_una).min(self.leading);
                self.segments -= self.leading - left;
                self.leading = left;
            } else if !state.drained {
                (self.searching, self.found) = (false, Some(self.segments));
                return true;
            } else {
                self.searching = self.segments <= MAX_PRELUDE;
                self.segments = segments(state.snd_max - state.snd_una);
                (self.leading, self.leading_end) = (self.segments, state.snd_max);
                self.first_full = None;
            }
        }
        let bytes = end - state.snd_max;
        self.segments += segments(bytes);
        if self.first_full.is_none() && (bytes as u64) < size {
            (self.leading, self.leading_end) = (self.segments, end);
        } else {
            self.first_full.get_or_insert(state.time);
        }
        self.packets += 1;
        self.searching &= self.packets < MAX_PACKETS;
        false
    }
}
