//! Flow control, as a receive window.
//!
//! A receiver raises its limit in leaps, each time to one window past what its application has
//! read. So the window is measured at each leap, and is full when the credit is used up.

use crate::quic::events::{Answer, Sent};
use crate::steps::{Delivery, WINDOW_FULL};

#[derive(Clone, Debug, Default)]
pub(super) struct Credit {
    /// The limit that the sender knows of; 0 if the capture does not show it.
    limit: i64,
    /// How far that limit lay past the data acknowledged when it came.
    window: u32,
    /// Whether the last data left the sender with next to no credit.
    pub was_spent: bool,
}

impl Credit {
    /// Takes an answer that reached the sender after it had sent `last`.
    #[inline]
    pub fn on_answer(&mut self, answer: &Answer, last: &Sent, delivery: &mut Delivery) {
        if answer.credit != self.limit {
            let window = answer.credit - last.credit_used + (last.end - answer.acked);
            self.limit = answer.credit;
            self.window = window.clamp(1, u32::MAX.into()) as u32;
        }
        if self.limit > 0 {
            delivery.rwnd_low = delivery.rwnd_low.min(self.window);
            delivery.rwnd_high = delivery.rwnd_high.max(self.window);
        }
    }

    /// The window in bytes, or 0 if it is not known.
    pub fn window(&self) -> u32 {
        if self.limit > 0 { self.window } else { 0 }
    }

    /// Gives how much of the window was in use with `sent`, and the window. A sender that went past
    /// the limit had one that the capture does not show.
    #[inline]
    pub fn on_sent(&mut self, sent: &Sent, segment_size: u32) -> Option<(f32, u32)> {
        let left = self.limit - sent.credit_used;
        let wanted = (i64::from(self.window) - left + i64::from(segment_size)).max(0) as f32;
        let is_known = self.limit > 0 && left >= 0;
        self.was_spent = is_known && wanted >= WINDOW_FULL * self.window as f32;
        is_known.then_some((wanted, self.window))
    }
}
