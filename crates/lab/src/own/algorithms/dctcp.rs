//! DCTCP (RFC 8257) and Prague: the window falls in proportion to the share of marked data.

use fastrand::Rng;

use super::{Ack, Algorithm, Cwnd, Signal};
use crate::own::choices::pick;
use crate::sim::{MILLISECOND, Nanos};

/// RFC 8257's g.
const GAIN: f64 = 1.0 / 16.0;
/// On a shorter path, Prague grows as slowly as it would on one this long.
const VIRTUAL_RTT: Nanos = 25 * MILLISECOND;

pub(super) struct Dctcp {
    is_prague: bool,
    alpha: f64,
    /// The segments delivered in this round, and those of them that were marked.
    delivered: f64,
    marked: f64,
}

impl Dctcp {
    pub fn draw(is_prague: bool, rng: &mut Rng) -> Self {
        Self {
            is_prague,
            alpha: pick(rng, &[1.0, 1.0, 0.0]),
            delivered: 0.0,
            marked: 0.0,
        }
    }
}

impl Algorithm for Dctcp {
    fn on_ack(&mut self, _: &mut Cwnd, ack: &Ack, _: bool) {
        self.delivered += ack.acked;
        self.marked += if ack.marked { ack.acked } else { 0.0 };
        if ack.round_begins && self.delivered > 0.0 {
            self.alpha += GAIN * (self.marked / self.delivered - self.alpha);
            (self.delivered, self.marked) = (0.0, 0.0);
        }
    }

    fn cong_avoid(&mut self, cwnd: &mut Cwnd, ack: &Ack, segments: f64) {
        let share = (ack.srtt as f64 / VIRTUAL_RTT as f64).min(1.0);
        cwnd.size += segments / cwnd.size * if self.is_prague { share * share } else { 1.0 };
    }

    fn ssthresh(&mut self, cwnd: f64, signal: Signal, _: Nanos) -> f64 {
        cwnd * if signal == Signal::Mark {
            1.0 - self.alpha / 2.0
        } else {
            0.5
        }
    }
}
