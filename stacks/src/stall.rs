//! Finds the transfers in which a stack stalls by a bug of its own. They would teach a model a
//! behaviour that is not the algorithm's.

use anyhow::{Result, bail};
use whichcca_lab::Transfer;
use whichcca_lab::sim::{Nanos, SECOND};

/// A stall lasts this many seconds and this many RTTs. BBR's ProbeRTT and a restart after a
/// timeout take a few RTTs.
const MIN_SECONDS: f64 = 2.0;
const MIN_RTTS: f64 = 20.0;

/// Watches for a flight that stays too small although nothing holds the sender back.
pub struct StallWatch {
    /// A flight of no more bytes than this is too small.
    floor_bytes: i64,
    mss: i64,
    patience: Nanos,
    small_since: Option<Nanos>,
    stalled_at: Option<Nanos>,
}

impl StallWatch {
    pub fn new(transfer: &Transfer) -> Self {
        let c = &transfer.conditions;
        let fair_share = c.bdp_segments / c.rate_swing / f64::from(c.rivals + 1);
        // Loss or delay can hold other algorithms to any window, but BBR keeps the path full.
        // That of ns-3 can lose its estimate of the rate in a timeout or in ProbeRTT, and never regain it.
        let floor_segments = if transfer.algorithm == "bbr" {
            (fair_share / 2.0).max(2.0)
        } else {
            0.0
        };
        Self {
            floor_bytes: (floor_segments * f64::from(c.mss)) as i64,
            mss: c.mss.into(),
            patience: (MIN_SECONDS.max(MIN_RTTS * c.rtt_ms / 1e3) * SECOND as f64) as Nanos,
            small_since: None,
            stalled_at: None,
        }
    }

    /// `flight` is the bytes sent and not acknowledged. `allowed` is the largest flight that the
    /// application's data and the receiver's window would permit.
    pub fn observe(&mut self, now: Nanos, flight: i64, allowed: i64) {
        if self.deadline().is_some_and(|deadline| now >= deadline) {
            self.stalled_at = self.small_since;
        }
        if flight <= self.floor_bytes && allowed >= self.floor_bytes + self.mss {
            self.small_since.get_or_insert(now);
        } else {
            self.small_since = None;
        }
    }

    /// When [`Self::observe`] is to be called at the latest.
    pub fn deadline(&self) -> Option<Nanos> {
        let since = self.small_since.filter(|_| self.stalled_at.is_none())?;
        Some(since + self.patience)
    }

    pub fn check(&self) -> Result<()> {
        match self.stalled_at {
            Some(time) => bail!("the stack stalled at {:.1} s", time as f64 / SECOND as f64),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use whichcca_lab::Scenario;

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
