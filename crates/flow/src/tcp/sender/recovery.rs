//! Loss events, and whether the sender is still repairing one.

use whichcca_capture::Nanos;

use super::history::Sent;

#[derive(Clone, Debug)]
pub(super) struct Recovery {
    /// The highest byte sent when the event began; its ACK ends the event (RFC 6582).
    recover: i64,
    /// The highest byte retransmitted (RFC 6675).
    high_rxt: i64,
    /// The higher of `recover` and `high_rxt`.
    end: i64,
    /// When a retransmitted or overtaken packet last passed.
    disturbed: Nanos,
    /// After a timeout the sender takes all outstanding data as lost, whatever SACKs say.
    pub timed_out: bool,
    /// The data outstanding when the event began, which the flight does not exceed during it.
    pub flight: i64,
    pub segments: u64,
    pub bytes: u64,
    pub events: u64,
    pub timeouts: u64,
    pub reordered: u64,
}

impl Recovery {
    pub fn new() -> Self {
        Self {
            recover: i64::MIN,
            high_rxt: i64::MIN,
            end: i64::MIN,
            disturbed: Nanos::MIN,
            timed_out: false,
            flight: 0,
            segments: 0,
            bytes: 0,
            events: 0,
            timeouts: 0,
            reordered: 0,
        }
    }

    /// Takes a retransmission, and tells whether it begins a loss event.
    pub fn on_retransmission(
        &mut self,
        sent: &Sent,
        snd_max: i64,
        segment_size: u32,
        timeout: bool,
    ) -> bool {
        let length = sent.end.min(snd_max) - sent.start();
        self.segments += (length as u64).div_ceil(u64::from(segment_size.max(1)));
        self.bytes += length as u64;
        self.high_rxt = self.high_rxt.max(sent.end);
        self.disturbed = sent.time;
        self.timeouts += u64::from(timeout);
        let begins = sent.start() >= self.recover;
        self.events += u64::from(begins);
        self.timed_out = timeout || self.timed_out && !begins;
        if begins || timeout {
            (self.recover, self.flight) = (snd_max, snd_max - sent.start());
        }
        self.end = self.recover.max(self.high_rxt);
        begins
    }

    pub fn on_reordered(&mut self, time: Nanos) {
        self.reordered += 1;
        self.disturbed = time;
    }

    pub fn is_above_retransmissions(&self, sent: &Sent) -> bool {
        sent.start() >= self.high_rxt
    }

    /// Whether any packet was captured that can have filled a hole at `offset`, `reported` then.
    pub fn has_repaired(&self, offset: i64, reported: Nanos) -> bool {
        self.high_rxt > offset || self.disturbed >= reported
    }

    #[inline]
    pub fn is_open(&self, snd_una: i64) -> bool {
        snd_una < self.end
    }

    /// Whether the ACK that first covers `sent` times the path. Karn's rule excludes data that was
    /// sent twice, and a cumulative ACK may also have waited for a hole below it to be filled.
    #[inline]
    pub fn can_time(&self, sent: &Sent, sacked: bool) -> bool {
        sent.start() >= self.high_rxt && (sacked || sent.time > self.disturbed)
    }
}
