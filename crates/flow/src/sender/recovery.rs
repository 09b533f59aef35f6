//! Loss events, and whether the sender is still repairing one.

use whichcca_capture::Nanos;

use super::resends::Sent;

#[derive(Clone, Debug)]
pub(super) struct Recovery {
    /// The highest byte sent when the event began; its ACK ends the event (RFC 6582).
    point: i64,
    /// The highest byte retransmitted.
    resent_high: i64,
    /// The higher of those two.
    end: i64,
    /// When a retransmitted or overtaken packet last passed.
    disturbed: Nanos,
    /// After a timeout the sender takes all outstanding data as lost, whatever SACKs say.
    pub timed_out: bool,
    pub segments: u64,
    pub bytes: u64,
    pub events: u64,
    pub timeouts: u64,
    pub reordered: u64,
}

impl Recovery {
    pub fn new() -> Self {
        Self {
            point: i64::MIN,
            resent_high: i64::MIN,
            end: i64::MIN,
            disturbed: Nanos::MIN,
            timed_out: false,
            segments: 0,
            bytes: 0,
            events: 0,
            timeouts: 0,
            reordered: 0,
        }
    }

    /// Takes a retransmission, and tells whether it begins a loss event.
    pub fn on_resend(&mut self, sent: &Sent, high: i64, segment_size: u32, timeout: bool) -> bool {
        let length = sent.end.min(high) - sent.start();
        self.segments += (length as u64).div_ceil(u64::from(segment_size.max(1)));
        self.bytes += length as u64;
        self.resent_high = self.resent_high.max(sent.end);
        self.disturbed = sent.time;
        self.timeouts += u64::from(timeout);
        let begins = sent.start() >= self.point;
        self.events += u64::from(begins);
        self.timed_out = timeout || self.timed_out && !begins;
        if begins || timeout {
            self.point = high;
        }
        self.end = self.point.max(self.resent_high);
        begins
    }

    pub fn on_reordered(&mut self, time: Nanos) {
        self.reordered += 1;
        self.disturbed = time;
    }

    #[inline]
    pub fn is_open(&self, acked: i64) -> bool {
        acked < self.end
    }

    /// Whether the ACK that first covers `sent` times the path. Karn's rule excludes data that was
    /// sent twice, and a cumulative ACK may also have waited for a hole below it to be filled.
    #[inline]
    pub fn can_time(&self, sent: &Sent, sacked: bool) -> bool {
        sent.start() >= self.resent_high && (sacked || sent.time > self.disturbed)
    }
}
