//! The amounts that follow from a transfer's conditions, for the guest and the simulator alike.

use fastrand::Rng;

use super::Conditions;

/// Stands for a transfer, a chunk or a read without end. It fits a signed number too.
const ENDLESS: u64 = i64::MAX as u64;

fn or_endless(bytes: f64) -> u64 {
    if bytes > 0.0 {
        bytes.ceil() as u64
    } else {
        ENDLESS
    }
}

impl Conditions {
    /// A share of the bandwidth-delay product in payload bytes, or nothing for 0.
    fn share_of_path(&self, share: f64) -> Option<u32> {
        (share > 0.0).then(|| ((share * self.bdp_segments).max(4.0) * f64::from(self.mss)) as u32)
    }

    /// The receive window in bytes, if it is fixed.
    pub fn receive_window(&self) -> Option<u32> {
        let fixed = (self.rwnd_kb > 0.0).then(|| ((self.rwnd_kb * 1e3) as u32).max(4 * self.mss));
        fixed.or(self.share_of_path(self.rwnd_bdp))
    }

    /// The send buffer in bytes, if it is fixed.
    pub fn send_buffer(&self) -> Option<u32> {
        self.share_of_path(self.sndbuf_bdp)
    }

    /// The bytes that the receiver may ask for before it has read any, if it grants credit.
    pub fn credit_bytes(&self) -> Option<u32> {
        self.share_of_path(self.credit_bdp)
    }

    /// The payload of the whole transfer.
    pub fn total_bytes(&self) -> u64 {
        or_endless(self.size_mb * 1e6)
    }

    /// The payload that one request asks for.
    pub fn chunk_bytes(&self) -> u64 {
        match self.credit_bytes() {
            Some(credit) => credit.div_ceil(self.credit_portions).into(),
            None => or_endless(self.chunk_kb * 1e3),
        }
    }

    /// The most that the receiving application takes in one read.
    pub fn read_bytes(&self) -> u64 {
        or_endless(self.read_share * self.payload_per_second() * (self.read_interval_ms / 1e3))
    }

    /// The sender's cap on its rate, in segments a second.
    pub fn pacing_cap_segments(&self) -> Option<f64> {
        (self.pacing_share > 0.0).then(|| self.pacing_share * self.packets_per_second())
    }

    /// The packets that a `slots` or `ticks` bottleneck delivers at once.
    pub fn slot_packets(&self) -> u32 {
        (self.slot_bytes / self.packet_bytes()).max(1)
    }

    /// The bucket of a shaper or policer.
    pub fn burst_bytes(&self) -> u32 {
        ((self.burst_kb * 1e3) as u32).max(3 * self.packet_bytes())
    }

    /// CoDel's 5 ms target must leave room for a packet on slow links (RFC 8290, 5.2.2).
    pub fn codel_target_ms(&self) -> f64 {
        (1.5e3 / self.packets_per_second()).max(5.0)
    }

    /// The part of the RTT that a reordered packet skips.
    pub fn reorder_skips_ms(&self) -> f64 {
        if self.reorder_percent > 0.0 {
            self.reorder_ms.min(self.rtt_ms / 2.0)
        } else {
            0.0
        }
    }

    /// The next power of `rate_swing` that the rate is multiplied by, from -1 to 1.
    pub fn wander(level: f64, rng: &mut Rng) -> f64 {
        (0.9 * level + 0.9 * (rng.f64() - 0.5)).clamp(-1.0, 1.0)
    }
}
