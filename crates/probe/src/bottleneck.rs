//! A slow link with a drop-tail buffer and a delay, as arithmetic: time is an argument.

use std::time::{Duration, Instant};

/// The bandwidth-delay product that the default rate gives: 40 full packets. At this size Reno's
/// sawtooth takes about 50 round trips, and Cubic is not in its Reno-friendly region.
const BDP_BYTES: f64 = 60_000.0;
/// A longer handshake more likely lost a packet than crossed such a path.
const LONGEST_PATH: Duration = Duration::from_millis(700);
/// Room for an initial window.
const LEAST_BUFFER_BYTES: f64 = 15_000.0;

/// The path that the server is made to see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bottleneck {
    /// A shorter round trip is lengthened to this.
    pub rtt: Duration,
    /// Bits a second. By default, 60 KB for each round trip.
    pub rate: Option<f64>,
    /// The buffer, in bandwidth-delay products.
    pub buffer_bdp: f64,
}

/// When packets come out of a [`Bottleneck`].
pub(crate) struct Link {
    bytes_per_second: f64,
    delay: Duration,
    /// How long a full buffer takes to drain.
    longest_wait: Duration,
    busy_until: Instant,
}

impl Link {
    /// The link that turns a path with this handshake's round trip into `wanted`.
    pub fn new(wanted: Bottleneck, handshake: Duration, now: Instant) -> Self {
        let path = Some(handshake).filter(|&rtt| rtt <= LONGEST_PATH);
        let delay = wanted.rtt.saturating_sub(path.unwrap_or_default());
        let rtt = (path.unwrap_or_default() + delay).as_secs_f64();
        let bytes_per_second = wanted.rate.map_or(BDP_BYTES / rtt, |bits| bits / 8.0);
        let wait = (rtt * wanted.buffer_bdp).max(LEAST_BUFFER_BYTES / bytes_per_second);
        Self {
            bytes_per_second,
            delay,
            longest_wait: Duration::from_secs_f64(wait),
            busy_until: now,
        }
    }

    /// When a packet that arrives `now` comes out, unless the buffer is full.
    pub fn admit(&mut self, bytes: usize, now: Instant) -> Option<Instant> {
        let sending = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second);
        let sent = self.busy_until.max(now) + sending;
        (sent - now <= self.longest_wait).then(|| {
            self.busy_until = sent;
            sent + self.delay
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which the packets of one burst come out.
    fn burst(handshake_ms: u64) -> Vec<u128> {
        let wanted = Bottleneck {
            rtt: Duration::from_millis(60),
            rate: None,
            buffer_bdp: 1.51,
        };
        let now = Instant::now();
        let mut link = Link::new(wanted, Duration::from_millis(handshake_ms), now);
        let out = (0..100).filter_map(|_| link.admit(1500, now));
        out.map(|time| (time - now).as_millis()).collect()
    }

    #[test]
    fn a_short_path_is_lengthened_and_a_burst_is_cut_to_the_buffer() {
        let out = burst(20);
        assert_eq!((out.len(), out[0], out[58]), (60, 41, 128));
    }

    #[test]
    fn a_long_path_gets_no_delay_and_the_same_number_of_packets() {
        let out = burst(200);
        assert_eq!((out.len(), out[0]), (60, 5));
    }

    #[test]
    fn a_repeated_syn_is_not_taken_for_a_long_path() {
        assert_eq!(burst(1020), burst(0));
    }
}
