//! A slow link with a drop-tail buffer and a delay, as arithmetic: time is an argument.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::PathSettings;

/// A handshake that takes longer more likely lost a packet than crossed so long a path.
const MAX_HANDSHAKE_RTT: Duration = Duration::from_millis(700);

/// What a [`Link`] imposed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct LinkReport {
    /// Bits a second, with headers.
    pub rate: f64,
    /// What the link added to the round trip.
    pub delay: Duration,
    /// The round trip of the empty path, with that delay.
    pub rtt: Duration,
    /// Packets that found the buffer full.
    pub drops: u64,
}

/// Holds packets until they come out of a [`PathSettings`].
pub(crate) struct Link {
    path: PathSettings,
    opened: Instant,
    report: Arc<Mutex<LinkReport>>,
    /// When all packets so far have been sent. `None` before the first.
    busy_until: Option<Instant>,
    /// Packets in the buffer and on the way, each with the time at which it comes out.
    packets: VecDeque<(Instant, Vec<u8>)>,
}

impl Link {
    /// The link of a connection that sends its first packet `now`.
    pub fn new(path: PathSettings, now: Instant) -> Self {
        Self {
            path,
            opened: now,
            report: Arc::default(),
            busy_until: None,
            packets: VecDeque::new(),
        }
    }

    /// A report that stays up to date.
    pub fn report(&self) -> Arc<Mutex<LinkReport>> {
        self.report.clone()
    }

    /// Takes a packet that arrived at `time` and counts as `bytes`, unless the buffer is full. The
    /// first packet shows the real path's round trip, and so sets the rate and the delay.
    pub fn admit(&mut self, packet: Vec<u8>, bytes: usize, time: Instant) {
        let mut report = self.report.lock().unwrap();
        let busy_until = self.busy_until.get_or_insert_with(|| {
            let handshake = Some(time - self.opened).filter(|&rtt| rtt <= MAX_HANDSHAKE_RTT);
            report.rtt = self.path.wanted.rtt.max(handshake.unwrap_or_default());
            report.delay = report.rtt - handshake.unwrap_or_default();
            report.rate = self.path.rate(report.rtt) * 8.0;
            time
        });
        let sending = |bytes: f64| Duration::from_secs_f64(bytes * 8.0 / report.rate);
        let min_buffer = self.path.min_buffer_segments * self.path.packet_bytes();
        let buffer = report.rtt.mul_f64(self.path.wanted.buffer_bdp);
        let sent = time.max(*busy_until) + sending(bytes as f64);
        if sent - time > buffer.max(sending(min_buffer)) {
            report.drops += 1;
            return;
        }
        *busy_until = sent;
        self.packets.push_back((sent + report.delay, packet));
    }

    /// When the next packet comes out.
    pub fn next_due(&self) -> Option<Instant> {
        self.packets.front().map(|(due, _)| *due)
    }

    /// The next packet, if it has come out by `now`.
    pub fn take_due(&mut self, now: Instant) -> Option<Vec<u8>> {
        let due = self.packets.pop_front_if(|(due, _)| *due <= now);
        due.map(|(_, packet)| packet)
    }
}

#[cfg(test)]
mod tests {
    use super::super::bottleneck::tests::DEFAULT;
    use super::super::{Bottleneck, MIN_MSS};
    use super::*;

    /// The milliseconds after which the packets of one burst come out.
    fn burst(handshake_ms: u64) -> Vec<u128> {
        let wanted = Bottleneck {
            buffer_bdp: 1.51,
            ..DEFAULT
        };
        let opened = Instant::now();
        let mut link = Link::new(wanted.for_amount(u64::MAX, MIN_MSS), opened);
        let now = opened + Duration::from_millis(handshake_ms);
        (0..100).for_each(|_| link.admit(Vec::new(), 576, now));
        assert_eq!(link.take_due(now), None);
        assert_eq!(link.report().lock().unwrap().drops, 58);
        let times = link.packets.iter().map(|(due, _)| (*due - now).as_millis());
        times.collect()
    }

    #[test]
    fn a_short_path_is_lengthened_and_a_burst_is_cut_to_the_buffer() {
        let out = burst(20);
        assert_eq!((out.len(), out[0], out[40]), (42, 42, 127));
    }

    #[test]
    fn a_long_path_gets_no_delay_and_the_same_number_of_packets() {
        let out = burst(200);
        assert_eq!((out.len(), out[0]), (42, 7));
    }

    #[test]
    fn a_repeated_syn_is_not_taken_for_a_long_path() {
        assert_eq!(burst(1020), burst(0));
    }
}
