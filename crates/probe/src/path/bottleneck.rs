//! Chooses the rate, delay and segment size for the data that a site has.
//!
//! An algorithm shows in round trips and segments, not in bytes. `scenarios/train-probe*.toml`
//! have these paths, and change with them.

use std::time::Duration;

/// The MSS that every host must accept (RFC 9293, 3.7.1). Some firewalls drop a SYN with less.
pub(crate) const SAFE_MSS: u32 = 536;
/// The smallest MSS that Linux lets a socket ask for.
pub(crate) const MIN_MSS: u32 = 88;
const ETHERNET_MSS: u32 = 1460;
/// IPv4 and TCP without options.
const HEADER_BYTES: u32 = 40;
/// The timestamp option, which comes out of the MSS.
const OPTION_BYTES: u32 = 12;
/// The bandwidth-delay product when a site has enough data. With the default buffer, a loss comes
/// at a window of 70 segments. That is well over the 38 below which HighSpeed is Reno, and Cubic's
/// curve shows.
const BDP_SEGMENTS: f64 = 28.0;
/// Slow start and about two of Reno's sawteeth take this many segments on such a path.
const ENOUGH_SEGMENTS: f64 = 3300.0;
/// The smallest bandwidth-delay product. With the default buffer, a loss comes at twice the
/// initial window.
const MIN_BDP_SEGMENTS: f64 = 8.0;
/// Room for an initial window (RFC 6928).
const MIN_BUFFER_SEGMENTS: f64 = 10.0;
/// Lets a page arrive without losses.
const BROWSING_BUFFER_SEGMENTS: f64 = 64.0;

/// What the user asks of the path that the server is made to see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bottleneck {
    /// A shorter round trip is lengthened to this.
    pub rtt: Duration,
    /// Bits a second. By default it follows from the round trip and the data that there is.
    pub rate: Option<f64>,
    /// The buffer, in bandwidth-delay products.
    pub buffer_bdp: f64,
}

/// A [`Bottleneck`] with what was chosen for one connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PathSettings {
    pub wanted: Bottleneck,
    /// The MSS that the server is told.
    pub mss: u32,
    /// The bandwidth-delay product, which sets the rate unless the user gave one.
    pub bdp_segments: f64,
    pub min_buffer_segments: f64,
}

impl Bottleneck {
    /// The path on which a download of `bytes` best shows its algorithm. No segment is made smaller than `min_mss`.
    pub(crate) fn for_amount(self, bytes: u64, min_mss: u32) -> PathSettings {
        let payload_per_segment = (bytes as f64 / ENOUGH_SEGMENTS) as u32;
        let mut mss = payload_per_segment
            .saturating_add(OPTION_BYTES)
            .min(SAFE_MSS);
        if let Some(bits) = self.rate {
            let packet = bits / 8.0 * self.rtt.as_secs_f64() / BDP_SEGMENTS;
            let mss_for_rate = (packet as u32).saturating_sub(HEADER_BYTES);
            mss = mss.max(mss_for_rate.min(ETHERNET_MSS));
        }
        let mss = mss.max(min_mss);
        // A sawtooth takes segments in proportion to the square of its window.
        let segments = bytes as f64 / f64::from(mss - OPTION_BYTES);
        let bdp_segments = BDP_SEGMENTS * (segments / ENOUGH_SEGMENTS).sqrt();
        PathSettings {
            wanted: self,
            mss,
            bdp_segments: bdp_segments.clamp(MIN_BDP_SEGMENTS, BDP_SEGMENTS),
            min_buffer_segments: MIN_BUFFER_SEGMENTS,
        }
    }

    /// The highest rate of any path for segments of at least `min_mss`, in bits a second.
    pub(crate) fn peak_rate(self, min_mss: u32) -> f64 {
        self.for_amount(u64::MAX, min_mss).rate(self.rtt) * 8.0
    }

    /// The path for fetching pages and sizing links, which only caps the rate.
    pub(crate) fn for_browsing(self, min_mss: u32) -> PathSettings {
        PathSettings {
            wanted: Self {
                rtt: Duration::ZERO,
                rate: Some(self.peak_rate(min_mss)),
                ..self
            },
            mss: ETHERNET_MSS,
            bdp_segments: 0.0,
            min_buffer_segments: BROWSING_BUFFER_SEGMENTS,
        }
    }
}

impl PathSettings {
    /// A full segment with its headers.
    pub fn packet_bytes(&self) -> f64 {
        f64::from(self.mss + HEADER_BYTES)
    }

    /// Bytes a second, if the round trip comes out as `rtt`.
    pub fn rate(&self, rtt: Duration) -> f64 {
        let by_bdp = || self.bdp_segments * self.packet_bytes() / rtt.as_secs_f64();
        self.wanted.rate.map_or_else(by_bdp, |bits| bits / 8.0)
    }

    /// The bytes that the path and its buffer hold together.
    pub fn capacity(&self) -> f64 {
        let Bottleneck {
            rtt, buffer_bdp, ..
        } = self.wanted;
        self.rate(rtt) * rtt.as_secs_f64() * (1.0 + buffer_bdp)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub const DEFAULT: Bottleneck = Bottleneck {
        rtt: Duration::from_millis(60),
        rate: None,
        buffer_bdp: 1.5,
    };

    fn chosen(wanted: Bottleneck, bytes: u64, min_mss: u32) -> (u32, f64) {
        let path = wanted.for_amount(bytes, min_mss);
        (path.mss, path.bdp_segments.round())
    }

    #[test]
    fn less_data_gets_smaller_segments_and_then_a_smaller_window() {
        assert_eq!(chosen(DEFAULT, u64::MAX, MIN_MSS), (536, 28.0));
        assert_eq!(chosen(DEFAULT, 660_000, MIN_MSS), (212, 28.0));
        assert_eq!(chosen(DEFAULT, 50_000, MIN_MSS), (88, 13.0));
        assert_eq!(chosen(DEFAULT, 50_000, SAFE_MSS), (536, 8.0));
    }

    #[test]
    fn a_high_rate_gets_full_segments() {
        let fast = Bottleneck {
            rate: Some(16e6),
            ..DEFAULT
        };
        assert_eq!(chosen(fast, 50_000, MIN_MSS).0, 1460);
        assert_eq!(fast.peak_rate(MIN_MSS), 16e6);
    }
}
