//! The bottleneck's queue disciplines.

use std::collections::VecDeque;

use fastrand::Rng;

use super::frame::Frame;
use super::ip::Ecn;
use super::time::{MILLISECOND, Nanos, from_ms, to_seconds};
use crate::scenario::{self, Conditions};

/// A packet in the queue.
pub(super) struct Queued {
    pub connection: usize,
    pub frame: Frame,
    pub wire_bytes: u32,
    /// See [`Frame::buffer_bytes`].
    pub buffer_bytes: u32,
    pub enqueued_at: Nanos,
}

impl Queued {
    /// Marks the packet CE if it is ECN-capable. Returns whether it did.
    fn mark(&mut self) -> bool {
        let ecn = self.frame.ecn();
        let capable = *ecn != Ecn::NotEct;
        if capable {
            *ecn = Ecn::Ce;
        }
        capable
    }
}

/// One first-in, first-out queue, with CoDel's state under the names of RFC 8289.
#[derive(Default)]
struct Fifo {
    packets: VecDeque<Queued>,
    first_above_time: Option<Nanos>,
    dropping: bool,
    drop_next: Nanos,
    count: u32,
}

impl Fifo {
    /// Whether CoDel drops or marks the packet that just left after waiting `sojourn`.
    fn codel_signals(&mut self, now: Nanos, sojourn: Nanos, target: Nanos) -> bool {
        // RFC 8289's 100 ms at the usual target of 5 ms.
        let interval = 95 * MILLISECOND + target;
        if sojourn < target || self.packets.is_empty() {
            (self.first_above_time, self.dropping) = (None, false);
            return false;
        }
        if self.dropping && now >= self.drop_next {
            self.count += 1;
        } else if !self.dropping && now >= *self.first_above_time.get_or_insert(now + interval) {
            let dropped_lately = now - self.drop_next < 16 * interval;
            self.count = if dropped_lately {
                self.count.saturating_sub(2).max(1)
            } else {
                1
            };
            (self.dropping, self.drop_next) = (true, now);
        } else {
            return false;
        }
        self.drop_next += (interval as f64 / f64::from(self.count).sqrt()) as Nanos;
        true
    }
}

/// PIE's drop probability (RFC 8033, section 4.2). Times are in seconds.
#[derive(Default)]
struct Pie {
    probability: f64,
    old_delay: f64,
    updated_at: Nanos,
}

impl Pie {
    /// The RFC's QDELAY_REF, T_UPDATE, alpha and beta.
    const TARGET: f64 = 0.015;
    const UPDATE: Nanos = 15 * MILLISECOND;
    const ALPHA: f64 = 0.125;
    const BETA: f64 = 1.25;

    fn update(&mut self, now: Nanos, delay: f64) {
        while self.updated_at + Self::UPDATE <= now {
            let change =
                Self::ALPHA * (delay - Self::TARGET) + Self::BETA * (delay - self.old_delay);
            // While the probability is below a bound, the change is divided by the number beside it.
            let scales = [
                (1e-6, 2048),
                (1e-5, 512),
                (1e-4, 128),
                (1e-3, 32),
                (0.01, 8),
                (0.1, 2),
            ];
            let scale = scales.iter().find(|(below, _)| self.probability < *below);
            self.probability += change / f64::from(scale.map_or(1, |scale| scale.1));
            self.probability = self.probability.clamp(0.0, 1.0);
            (self.old_delay, self.updated_at) = (delay, self.updated_at + Self::UPDATE);
        }
    }
}

pub(super) struct Queue {
    discipline: scenario::Queue,
    /// One queue, or with `fq_codel` one for each connection, served in turn.
    fifos: Vec<Fifo>,
    turn: usize,
    packets: u32,
    /// The buffer, in full packets.
    limit: u32,
    /// What is left of the buffer, in bytes.
    free_bytes: i64,
    codel_target: Nanos,
    /// A packet that waited longer than this is marked, as by `ce_threshold` in tc.
    mark_after: Nanos,
    pie: Pie,
    /// RED's moving average of the packets waiting.
    average: f64,
}

impl Queue {
    pub fn new(c: &Conditions, limit: u32) -> Self {
        let fifos = if c.queue == scenario::Queue::FqCodel {
            c.rivals + 1
        } else {
            1
        };
        Self {
            discipline: c.queue,
            fifos: (0..fifos).map(|_| Fifo::default()).collect(),
            turn: 0,
            packets: 0,
            limit,
            free_bytes: i64::from(limit) * i64::from(c.packet_bytes()),
            codel_target: from_ms(c.codel_target_ms()),
            mark_after: if c.mark_ms > 0.0 {
                from_ms(c.mark_ms)
            } else {
                Nanos::MAX
            },
            pie: Pie::default(),
            average: 0.0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.packets == 0
    }

    pub fn push(&mut self, mut queued: Queued, rng: &mut Rng) {
        let chance = self.early_chance(queued.enqueued_at);
        // From a chance of 10 % on, ECN-capable packets are dropped too (RFC 8033, section 5.1).
        if chance > 0.0 && rng.f64() < chance && !(chance < 0.1 && queued.mark()) {
            return;
        }
        let fifo = queued.connection % self.fifos.len();
        self.packets += 1;
        self.free_bytes -= i64::from(queued.buffer_bytes);
        self.fifos[fifo].packets.push_back(queued);
        while self.free_bytes < 0
            && let Some(longest) = self.fifos.iter_mut().max_by_key(|l| l.packets.len())
            && let Some(dropped) = longest.packets.pop_back()
        {
            self.packets -= 1;
            self.free_bytes += i64::from(dropped.buffer_bytes);
        }
    }

    /// The chance that PIE or RED signals congestion on an arriving packet.
    fn early_chance(&mut self, now: Nanos) -> f64 {
        match self.discipline {
            scenario::Queue::Pie => {
                let head = self.fifos[0].packets.front();
                let delay = head.map_or(0.0, |head| to_seconds(now - head.enqueued_at));
                self.pie.update(now, delay);
                if delay < Pie::TARGET / 2.0 || self.packets <= 2 {
                    return 0.0;
                }
                self.pie.probability
            }
            scenario::Queue::Red => {
                // The chance rises from 0 at `low` packets to 10 % at three times as many, and on.
                let low = f64::from((self.limit / 4).max(2));
                self.average += (f64::from(self.packets) - self.average) / (4.0 * low);
                0.1 * (self.average - low) / (2.0 * low)
            }
            _ => 0.0,
        }
    }

    pub fn pop(&mut self, now: Nanos) -> Option<Queued> {
        use scenario::Queue::{Codel, FqCodel};
        while self.packets > 0 {
            self.turn = (self.turn + 1) % self.fifos.len();
            let fifo = &mut self.fifos[self.turn];
            let Some(mut queued) = fifo.packets.pop_front() else {
                continue;
            };
            self.packets -= 1;
            self.free_bytes += i64::from(queued.buffer_bytes);
            if !matches!(self.discipline, Codel | FqCodel) {
                return Some(queued);
            }
            let sojourn = now - queued.enqueued_at;
            if sojourn > self.mark_after {
                queued.mark();
            }
            if !fifo.codel_signals(now, sojourn, self.codel_target) || queued.mark() {
                return Some(queued);
            }
        }
        None
    }
}
