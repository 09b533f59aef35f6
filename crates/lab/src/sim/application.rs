//! The sending application: how much it has written by when.

use super::time::{Nanos, from_ms};
use crate::scenario::Conditions;

/// The timed writes of an application that is slower than the path.
#[derive(Clone, Copy)]
struct TimedWrites {
    bytes: i64,
    interval: Nanos,
}

/// What the conditions make an application write. Positions are offsets into the stream.
pub struct Application {
    /// The end of the whole transfer.
    pub total: i64,
    /// The bytes that one request asks for.
    chunk: i64,
    /// The end of what the receiver has asked for.
    asked: i64,
    /// The end of what the application has written.
    pub written: i64,
    timed_writes: Option<TimedWrites>,
    next_write: Nanos,
    /// In bytes, if the send buffer is small enough to matter.
    send_buffer: Option<i64>,
    /// Whether the conditions leave the send buffer's size to the stack.
    is_buffer_tunable: bool,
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
            timed_writes: (bytes > 0).then(|| TimedWrites {
                bytes,
                interval: from_ms(c.write_interval_ms),
            }),
            next_write: 0,
            send_buffer: c.send_buffer().map(i64::from),
            is_buffer_tunable: c.send_buffer().is_none(),
            wake_share,
        }
    }

    /// Takes a request from the receiver.
    pub fn on_request(&mut self) {
        self.asked = self.asked.saturating_add(self.chunk).min(self.total);
    }

    /// Grows a send buffer that the conditions do not fix to at least `bytes`.
    pub(crate) fn tune_buffer(&mut self, bytes: i64) {
        if self.is_buffer_tunable {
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
        if let Some(TimedWrites { bytes, interval }) = self.timed_writes {
            if now < self.next_write {
                return;
            }
            (end, self.next_write) = (end.min(self.written + bytes), now + interval);
        }
        self.written = self.written.max(end);
    }

    /// When the next timed write is due, if data waits for one.
    pub fn next_write(&self, now: Nanos) -> Option<Nanos> {
        (self.written < self.asked && self.next_write > now).then_some(self.next_write)
    }
}
