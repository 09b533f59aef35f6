//! Whether a sender's TSecr fields really echo the receiver's timestamps. Old stacks let the echo
//! stick, and firewalls shift one field and not the other.

use crate::tcp::seq::ticks_between;
use crate::{Basis, Direction, Vantage};

/// After sticking this often, the echoes are ignored for good.
const MAX_STALLS: u8 = 3;

#[derive(Clone, Debug, Default)]
pub(super) struct Echoes {
    /// While the echo is stuck: the receiver's TSval then, which a live echo will reach.
    stuck_until: Option<u32>,
    stalls: u8,
    /// Data packets whose echo was not believed.
    pub refused: u64,
}

impl Echoes {
    /// Whether `tsecr` can be an echo, given the newest TSval that the receiver was seen to send.
    #[cold]
    pub fn admit(&mut self, tsecr: u32, receiver_tsval: Option<u32>) -> bool {
        let was_sent = receiver_tsval.is_none_or(|newest| ticks_between(tsecr, newest) >= 0);
        let is_live = |until| self.stalls < MAX_STALLS && ticks_between(until, tsecr) >= 0;
        if was_sent && self.stuck_until.is_none_or(is_live) {
            self.stuck_until = None;
            return true;
        }
        self.refused += 1;
        false
    }

    /// Away from the sender, the steps without echoes lack a queue that those before them showed,
    /// which would read as a cut of the window.
    pub fn mark_blind_steps(&self, direction: &mut Direction) {
        if self.stalls > 0 && direction.vantage != Some(Vantage::Sender) {
            let steps = direction.steps.iter_mut();
            for step in steps.skip_while(|step| step.basis != Basis::Timestamps) {
                step.missing |= step.basis != Basis::Timestamps;
            }
        }
    }

    pub fn on_stuck(&mut self, receiver_tsval: u32) {
        self.stuck_until = Some(receiver_tsval);
        self.stalls = self.stalls.saturating_add(1);
    }
}
