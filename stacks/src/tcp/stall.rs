//! Finds the transfers in which a stack stalls by a bug of its own. They would teach a model a
//! behaviour that is not the algorithm's.

use anyhow::{Result, bail};
use whichcca_lab::Transfer;
use whichcca_lab::sim::Nanos;

use crate::stall_timer::StallTimer;

/// A stall lasts at least this many seconds and this many RTTs. BBR's ProbeRTT and a restart after
/// a timeout take only a few RTTs.
const MIN_SECONDS: f64 = 2.0;
const MIN_RTTS: f64 = 20.0;

/// Watches for a flight that stays too small although nothing holds the sender back.
pub struct StallWatch {
    /// A flight of no more bytes than this is too small.
    floor_bytes: i64,
    mss: i64,
    timer: StallTimer,
}

impl StallWatch {
    pub fn new(transfer: &Transfer) -> Self {
        let c = &transfer.conditions;
        let fair_share = c.bdp_segments / c.rate_swing / f64::from(c.rivals + 1);
        // Loss or delay can hold other algorithms to any window, but BBR keeps the path full.
        // ns-3's BBR can lose its estimate of the rate for good, in a timeout or in ProbeRTT.
        let floor_segments = if transfer.algorithm == "bbr" {
            (fair_share / 2.0).max(2.0)
        } else {
            0.0
        };
        Self {
            floor_bytes: (floor_segments * f64::from(c.mss)) as i64,
            mss: c.mss.into(),
            timer: StallTimer::new(MIN_SECONDS.max(MIN_RTTS * c.rtt_ms / 1e3)),
        }
    }

    /// `flight` is the bytes sent and not acknowledged. `allowed` is the largest flight that the
    /// application's data and the receiver's window would permit.
    pub fn observe(&mut self, now: Nanos, flight: i64, allowed: i64) {
        let is_too_small = flight <= self.floor_bytes && allowed >= self.floor_bytes + self.mss;
        self.timer.observe(now, is_too_small);
    }

    /// When [`Self::observe`] is to be called at the latest.
    pub fn deadline(&self) -> Option<Nanos> {
        self.timer.deadline()
    }

    pub fn check(&self) -> Result<()> {
        match self.timer.stalled_at_s() {
            Some(time) => bail!("the stack stalled at {time:.1} s"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use whichcca_lab::Scenario;
    use whichcca_lab::sim::SECOND;

    use super::*;

    const SEGMENT: i64 = 1448;

    /// Whether a steady flight is a stall, on a path that holds 100 segments.
    fn is_stall(algorithm: &str, flight: i64, allowed: i64, seconds: Nanos) -> bool {
        let text = format!(
            "version = 1\n[[suite]]\nname = 'a'\ncount = 1\nalgorithms = ['{algorithm}']\n\
             conditions.bdp_segments = 100"
        );
        let transfers = Scenario::parse(&text).unwrap().transfers(1, None, &[]);
        let mut watch = StallWatch::new(&transfers.unwrap()[0]);
        for second in 0..=seconds {
            watch.observe(second * SECOND, flight * SEGMENT, allowed * SEGMENT);
        }
        watch.check().is_err()
    }

    #[test]
    fn silence_is_a_stall_unless_the_receiver_or_the_application_causes_it() {
        assert!(is_stall("reno", 0, 500, 3));
        assert!(!is_stall("reno", 0, 0, 3));
    }

    #[test]
    fn a_small_flight_is_a_stall_only_for_bbr_and_only_if_it_lasts() {
        assert!(is_stall("bbr", 3, 500, 3));
        assert!(!is_stall("bbr", 3, 500, 1));
        assert!(!is_stall("bbr", 100, 500, 3));
        assert!(!is_stall("vegas", 3, 500, 3));
    }
}
