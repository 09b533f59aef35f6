//! The amounts that follow from a transfer's conditions, for the guest and the simulator alike.

use fastrand::Rng;

use super::Conditions;

/// The size of a request for data, which stands for one in HTTP. It fits the smallest segment.
pub const REQUEST_BYTES: u32 = 40;

/// The size of a transfer, a chunk or a read without end. It fits a signed number too.
const ENDLESS: u64 = i64::MAX as u64;

fn or_endless(bytes: f64) -> u64 {
    if bytes > 0.0 {
        bytes.ceil() as u64
    } else {
        ENDLESS
    }
}

impl Conditions {
    /// The bytes of TCP options in each data segment.
    pub fn option_bytes(&self) -> u32 {
        if self.timestamps { 12 } else { 0 }
    }

    /// The Ethernet, IP and TCP headers of a data segment or plain ACK.
    pub fn header_bytes(&self) -> u32 {
        14 + if self.ipv6 { 40 } else { 20 } + 20 + self.option_bytes()
    }

    /// A full data packet as the queues count it.
    pub fn packet_bytes(&self) -> u32 {
        self.header_bytes() + self.mss
    }

    /// Full packets a second at the bottleneck's rate.
    pub fn packets_per_second(&self) -> f64 {
        self.rate_mbps * 1e6 / 8.0 / f64::from(self.packet_bytes())
    }

    /// Payload bytes a second at the bottleneck's rate.
    pub fn payload_per_second(&self) -> f64 {
        self.packets_per_second() * f64::from(self.mss)
    }

    /// The mean size of a timed write, or 0 if the application writes as fast as it can.
    pub fn bytes_per_write(&self) -> f64 {
        if self.write_bytes > 0 {
            self.write_bytes.into()
        } else {
            self.write_share * self.payload_per_second() * self.write_interval_ms / 1e3
        }
    }

    /// The bottleneck's buffer in full packets.
    pub fn buffer_packets(&self) -> u32 {
        let packets = if self.buffer_kb > 0.0 {
            self.buffer_kb * 1e3 / f64::from(self.packet_bytes())
        } else {
            self.buffer_bdp * self.bdp_segments
        };
        (packets.round() as u32).max(self.buffer_min_packets)
    }

    /// A share of the bandwidth-delay product in payload bytes, and four segments at least.
    /// A share of 0 means off.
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

    /// One step of a wandering rate, which is the usual rate times `rate_swing` to the power
    /// `level`. Returns the next level, from -1 to 1.
    pub fn wander(level: f64, rng: &mut Rng) -> f64 {
        (0.9 * level + 0.9 * (rng.f64() - 0.5)).clamp(-1.0, 1.0)
    }
}
