//! The smoothed RTT and the retransmission timeout (RFC 6298).

use crate::sim::{Nanos, SECOND};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rtt {
    pub srtt: Nanos,
    rttvar: Nanos,
    pub min: Nanos,
}

impl Rtt {
    pub fn sample(&mut self, rtt: Nanos) {
        let rtt = rtt.max(1);
        if self.srtt == 0 {
            (self.srtt, self.rttvar, self.min) = (rtt, rtt / 2, rtt);
        }
        self.rttvar += ((self.srtt - rtt).abs() - self.rttvar) / 4;
        self.srtt += (rtt - self.srtt) / 8;
        self.min = self.min.min(rtt);
    }

    /// A sample at every ACK makes `rttvar` tiny, so `floor` bounds its term and not the sum.
    pub fn rto(&self, floor: Nanos, backoff: u32) -> Nanos {
        ((self.srtt + (4 * self.rttvar).max(floor)) << backoff.min(8)).min(60 * SECOND)
    }
}
