//! Fixed 100 ms intervals of a sender, as the paper takes them.

use std::collections::VecDeque;

use whichcca_capture::Nanos;

use crate::time::{MILLISECOND, seconds};

/// The length of an interval. The first begins at the direction's first data packet.
pub const INTERVAL: Nanos = 100 * MILLISECOND;
/// Segments that wait for their `ack_rtt`.
const MAX_WAITING: usize = 1 << 18;

/// An interval in which a packet of either direction was captured. Sizes are in bytes and times
/// in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interval {
    /// How many intervals came before it, with the empty ones.
    pub index: u64,
    /// Payload sent, with retransmissions.
    pub bytes: u64,
    /// The largest rebuilt flight.
    pub flight: u64,
    /// The largest window that the receiver advertised, scaled if the handshake was captured.
    pub window: u64,
    rtt: Mean,
    ack_rtt: Mean,
}

impl Interval {
    /// The mean of the whole RTT.
    pub fn rtt(&self) -> Option<f64> {
        self.rtt.get()
    }

    /// The mean time at the capture point from a segment to an ACK of exactly its end, which is
    /// Wireshark's `tcp.analysis.ack_rtt`.
    pub fn ack_rtt(&self) -> Option<f64> {
        self.ack_rtt.get()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Mean {
    sum: f64,
    count: u32,
}

impl Mean {
    fn add(&mut self, span: Nanos) {
        self.sum += seconds(span);
        self.count = self.count.saturating_add(1);
    }

    fn get(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / f64::from(self.count))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Intervals {
    start: Option<Nanos>,
    intervals: Vec<Interval>,
    /// The end and first time of each unacknowledged segment, by end.
    waiting: VecDeque<(i64, Nanos)>,
}

impl Intervals {
    fn at(&mut self, time: Nanos) -> Option<&mut Interval> {
        let index = ((time - self.start?) / INTERVAL) as u64;
        if self.intervals.last().is_none_or(|last| last.index != index) {
            self.intervals.push(Interval {
                index,
                ..Interval::default()
            });
        }
        self.intervals.last_mut()
    }

    #[cold]
    #[inline(never)]
    pub fn on_data(&mut self, time: Nanos, end: i64, payload: u32, flight: Option<i64>) {
        self.start.get_or_insert(time);
        if let Some(interval) = self.at(time) {
            interval.bytes += u64::from(payload);
            interval.flight = interval.flight.max(flight.unwrap_or(0) as u64);
        }
        if self.waiting.len() == MAX_WAITING {
            self.waiting.pop_front();
        }
        if self.waiting.back().is_none_or(|&(last, _)| last < end) {
            self.waiting.push_back((end, time));
        } else if let Err(place) = self.waiting.binary_search_by_key(&end, |&(end, _)| end) {
            self.waiting.insert(place, (end, time));
        }
    }

    #[cold]
    #[inline(never)]
    pub fn on_ack(&mut self, time: Nanos, acked: i64, window: i64) {
        let mut ack_rtt = None;
        while let Some((end, sent)) = self.waiting.pop_front_if(|&mut (end, _)| end <= acked) {
            // Wireshark leaves out a sample of exactly 0.
            ack_rtt = (end == acked && time > sent).then_some(time - sent);
        }
        if let Some(interval) = self.at(time) {
            interval.window = interval.window.max(window as u64);
            ack_rtt.inspect(|&sample| interval.ack_rtt.add(sample));
        }
    }

    #[cold]
    #[inline(never)]
    pub fn on_rtt(&mut self, time: Nanos, rtt: Nanos) {
        if let Some(interval) = self.at(time) {
            interval.rtt.add(rtt);
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.intervals.capacity() * size_of::<Interval>()
            + self.waiting.capacity() * size_of::<(i64, Nanos)>()
    }

    /// The intervals up to the last that carried data.
    pub fn finish(mut self) -> Vec<Interval> {
        while self.intervals.pop_if(|last| last.bytes == 0).is_some() {}
        self.intervals
    }
}
