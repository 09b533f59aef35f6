//! The sending application, as it reads requests from a TCP or QUIC stack and writes data to it.

use whichcca_lab::scenario::{Conditions, REQUEST_BYTES};
use whichcca_lab::sim::{Application, Nanos};

/// A send buffer that never limits the window. The application keeps to a smaller one if asked.
pub fn send_buffer_bytes(conditions: &Conditions) -> usize {
    const MAX_BYTES: usize = 1 << 28;
    let bucket = conditions.burst_bytes() / conditions.packet_bytes();
    let path_segments = conditions.bdp_segments * conditions.rate_swing
        + f64::from(conditions.buffer_packets() + bucket);
    // Slow start overshoots the path twofold, and each round of recovery adds up to a window.
    (8 * path_segments as usize * conditions.mss as usize).min(MAX_BYTES)
}

pub struct Writer {
    application: Application,
    /// The bytes of all requests so far.
    request_bytes: usize,
    /// How much of what the application wrote the stack has taken.
    taken: i64,
    /// The time of the latest [`Self::write`].
    now: Nanos,
}

impl Writer {
    pub fn new(conditions: &Conditions) -> Self {
        Self {
            // These stacks wake a writer whenever there is room.
            application: Application::new(conditions, 0.0),
            request_bytes: 0,
            taken: 0,
            now: 0,
        }
    }

    /// Takes the number of bytes that were read from the client. A request may come in parts.
    pub fn on_read(&mut self, bytes: usize) {
        let answered = self.request_bytes / REQUEST_BYTES as usize;
        self.request_bytes += bytes;
        for _ in answered..self.request_bytes / REQUEST_BYTES as usize {
            self.application.on_request();
        }
    }

    /// Writes what is due, given that everything before `snd_una` is acknowledged. `offer` hands
    /// the stack a number of bytes, and returns how many the stack took.
    pub fn write(&mut self, now: Nanos, snd_una: i64, mut offer: impl FnMut(usize) -> usize) {
        self.now = now;
        self.application.write(now, snd_una);
        while self.taken < self.application.written {
            match offer((self.application.written - self.taken) as usize) {
                0 => break,
                bytes => self.taken += bytes as i64,
            }
        }
    }

    /// Whether the client has begun to ask for data.
    pub fn has_request(&self) -> bool {
        self.request_bytes > 0
    }

    /// The bytes that the application has written, whether or not the stack has taken them.
    pub fn written(&self) -> i64 {
        self.application.written
    }

    /// Whether the stack has taken the whole transfer.
    pub fn is_done(&self) -> bool {
        self.taken == self.application.total
    }

    /// When the next timed write is due.
    pub fn next_write(&self) -> Option<Nanos> {
        self.application.next_write(self.now)
    }
}
