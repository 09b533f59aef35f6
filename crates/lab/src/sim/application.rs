//! The sending application: how much it has written by when.

use crate::scenario::Conditions;
use crate::sim::Nanos;
use crate::sim::packet::from_ms;

/// What the conditions make an application write. Positions are offsets into the stream.
pub struct Application {
    /// The end of the whole transfer.
    pub total: i64,
    chunk: i64,
    /// The end of what the receiver has asked for.
    asked: i64,
    /// The end of what it has written.
    pub written: i64,
    /// A slow writer's bytes and interval, and the time of its next write.
    pace: Option<(i64, Nanos)>,
    next_write: Nanos,
    send_buffer: Option<i64>,
    is_tunable: bool,
    wake_share: f64,
}

impl Application {
    /// `wake_share` of a fixed send buffer must be free before the writer is woken.
    pub fn new(c: &Conditions, wake_share: f64) -> Self {
        let bytes = c.bytes_per_write().ceil() as i64;
        Self {
            total: c.total_bytes() as i64,
            chunk: c.chunk_bytes() as i64,
            asked: 0,
            written: 0,
            pace: (bytes > 0).then(|| (bytes, from_ms(c.write_interval_ms))),
            next_write: 0,
            send_buffer: c.send_buffer().map(i64::from),
            is_tunable: c.send_buffer().is_none(),
            wake_share,
        }
    }

    /// Takes a request from the receiver.
    pub fn on_request(&mut self) {
        self.asked = self.asked.saturating_add(self.chunk).min(self.total);
    }

    /// Grows a send buffer that the conditions do not fix to at least `bytes`.
    pub(crate) fn tune_buffer(&mut self, bytes: i64) {
        if self.is_tunable {
            self.send_buffer = self.send_buffer.max(Some(bytes));
        }
    }

    /// Writes what is due, given that everything before `snd_una` is acknowledged.
    pub fn write(&mut self, now: Nanos, snd_una: i64) {
        let mut end = self.asked;
        if let Some(buffer) = self.send_buffer {
            if ((snd_una + buffer - self.written) as f64) < buffer as f64 * self.wake_share {
                return;
            }
            end = end.min(snd_una + buffer);
        }
        if let Some((bytes, interval)) = self.pace {
            if now < self.next_write {
                return;
            }
            (end, self.next_write) = (end.min(self.written + bytes), now + interval);
        }
        self.written = self.written.max(end);
    }

    /// When it next writes by its own clock.
    pub fn next_write(&self, now: Nanos) -> Option<Nanos> {
        (self.written < self.asked && self.next_write > now).then_some(self.next_write)
    }
}
