//! The upstream leg at each moment, from the samples before and after it.
//!
//! QUIC has no timestamps. The spin bit measures the leg once a round trip, and so does each ACK
//! that the sender owes its receiver. Where neither comes often, only the lowest leg is known.

use whichcca_capture::Nanos;

use crate::quic::events::{Sent, UpstreamSample};
use crate::steps::RttEstimator;

/// Samples follow a queue if they come at least once in this many legs, on average.
const MAX_LEGS_APART: f64 = 6.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Upstream {
    /// The block's samples, the latest first; none if they are too few.
    ahead: Vec<UpstreamSample>,
    /// The last sample that has been passed.
    behind: Option<UpstreamSample>,
}

impl Upstream {
    /// Takes a block's samples and data, and tells `rtt` the lowest leg.
    pub fn begin_block(
        &mut self,
        mut samples: Vec<UpstreamSample>,
        sent: &[Sent],
        rtt: &mut RttEstimator,
    ) {
        let lowest = samples.iter().map(|sample| sample.leg).min();
        let covered: f64 = samples.iter().map(|sample| sample.leg as f64).sum();
        // Pauses longer than the leg need no samples.
        let longest = samples.iter().map(|sample| sample.leg).max().unwrap_or(0);
        let gaps = sent
            .windows(2)
            .map(|pair| (pair[1].time - pair[0].time).min(longest));
        if samples.len() < 2 || covered * MAX_LEGS_APART <= gaps.sum::<Nanos>() as f64 {
            (samples, self.behind) = (Vec::new(), None);
            rtt.on_false_echoes();
        }
        lowest.inspect(|&leg| rtt.on_reverse_leg(leg));
        if let (None, Some(first), Some(_)) = (self.behind, sent.first(), samples.first()) {
            let (time, leg) = (first.time, rtt.lowest_upstream());
            self.behind = Some(UpstreamSample { time, leg });
        }
        samples.reverse();
        self.ahead = samples;
    }

    /// The leg of data that was captured at `now`, interpolated between two samples. `rtt` gets it too.
    #[inline]
    pub fn at(&mut self, now: Nanos, rtt: &mut RttEstimator) -> Nanos {
        while let Some(sample) = self.ahead.pop_if(|sample| sample.time <= now) {
            self.behind = Some(sample);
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
        self.ahead.capacity() * size_of::<UpstreamSample>()
    }
}
