//! The upstream leg at each moment, from the echoes before and after it.
//!
//! QUIC has no timestamps. The spin bit measures the leg once a round trip, and so does each ACK
//! that the sender owes its receiver. Where neither comes often, only the lowest leg is known.

use whichcca_capture::Nanos;

use crate::quic::events::{Echo, Sent};
use crate::steps::RttEstimator;

/// Echoes follow a queue if they come at least once in this many legs, on average.
const MAX_LEGS_APART: f64 = 6.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Upstream {
    /// The block's echoes, the latest first; none if they are too few.
    ahead: Vec<Echo>,
    /// The last echo that has been passed.
    behind: Option<Echo>,
}

impl Upstream {
    pub fn begin_block(&mut self, mut echoes: Vec<Echo>, sent: &[Sent], rtt: &mut RttEstimator) {
        let lowest = echoes.iter().map(|echo| echo.leg).min();
        let covered: f64 = echoes.iter().map(|echo| echo.leg as f64).sum();
        // Pauses longer than the leg need no echoes.
        let longest = echoes.iter().map(|echo| echo.leg).max().unwrap_or(0);
        let gaps = sent
            .windows(2)
            .map(|pair| (pair[1].time - pair[0].time).min(longest));
        if echoes.len() < 2 || covered * MAX_LEGS_APART <= gaps.sum::<Nanos>() as f64 {
            (echoes, self.behind) = (Vec::new(), None);
            rtt.on_false_echoes();
        }
        lowest.inspect(|&leg| rtt.on_reverse_leg(leg));
        if let (None, Some(first), Some(_)) = (self.behind, sent.first(), echoes.first()) {
            let (time, leg) = (first.time, rtt.lowest_upstream());
            self.behind = Some(Echo { time, leg });
        }
        echoes.reverse();
        self.ahead = echoes;
    }

    /// The leg of data that was captured at `now`, of which it tells `rtt`.
    #[inline]
    pub fn at(&mut self, now: Nanos, rtt: &mut RttEstimator) -> Nanos {
        while let Some(echo) = self.ahead.pop_if(|echo| echo.time <= now) {
            self.behind = Some(echo);
        }
        let Some(behind) = self.behind else {
            return if rtt.is_beside_sender() {
                0
            } else {
                rtt.upstream()
            };
        };
        let leg = self.ahead.last().map_or(behind.leg, |ahead| {
            let share = (now - behind.time) as f64 / (ahead.time - behind.time) as f64;
            behind.leg + ((ahead.leg - behind.leg) as f64 * share) as Nanos
        });
        rtt.on_upstream(leg, true);
        leg
    }

    pub fn heap_bytes(&self) -> usize {
        self.ahead.capacity() * size_of::<Echo>()
    }
}
