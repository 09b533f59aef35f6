//! The bottleneck's queue disciplines.

use std::collections::VecDeque;

use fastrand::Rng;

use super::frame::Frame;
use super::packet::{Ecn, MILLISECOND, Nanos, from_ms, to_seconds};
use crate::scenario::{self, Conditions};

/// A packet of one of the connections, with its size on the wire.
pub(super) struct Queued {
    pub connection: usize,
    pub frame: Frame,
    pub bytes: u32,
    /// The bytes of the buffer that it takes up.
    pub room: u32,
    pub since: Nanos,
}

impl Queued {
    /// Marks the packet if it is ECN-capable, and tells whether it was.
    fn mark(&mut self) -> bool {
        let ecn = self.frame.ecn();
        let capable = *ecn != Ecn::NotEct;
        if capable {
            *ecn = Ecn::Ce;
        }
        capable
    }
}

/// One first-in, first-out line, with CoDel's state (RFC 8289).
#[derive(Default)]
struct Line {
    packets: VecDeque<Queued>,
    first_above: Option<Nanos>,
    dropping: bool,
    drop_next: Nanos,
    count: u32,
}

impl Line {
    /// Whether CoDel drops or marks the packet that just left after waiting `sojourn`.
    fn codel_signals(&mut self, now: Nanos, sojourn: Nanos, target: Nanos) -> bool {
        let interval = 95 * MILLISECOND + target;
        if sojourn < target || self.packets.is_empty() {
            (self.first_above, self.dropping) = (None, false);
            return false;
        }
        if self.dropping && now >= self.drop_next {
            self.count += 1;
        } else if !self.dropping && now >= *self.first_above.get_or_insert(now + interval) {
            let lately = now - self.drop_next < 16 * interval;
            self.count = if lately {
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
    updated: Nanos,
}

impl Pie {
    const TARGET: f64 = 0.015;
    const UPDATE: Nanos = 15 * MILLISECOND;

    fn update(&mut self, now: Nanos, delay: f64) {
        while self.updated + Self::UPDATE <= now {
            let change = 0.125 * (delay - Self::TARGET) + 1.25 * (delay - self.old_delay);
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
            (self.old_delay, self.updated) = (delay, self.updated + Self::UPDATE);
        }
    }
}

pub(super) struct Queue {
    discipline: scenario::Queue,
    /// One line, or with `fq_codel` one for each connection, served in turn.
    lines: Vec<Line>,
    turn: usize,
    packets: u32,
    limit: u32,
    /// What is left of the buffer, in bytes.
    free_room: i64,
    codel_target: Nanos,
    mark_after: Nanos,
    pie: Pie,
    /// RED's moving average of the packets waiting.
    average: f64,
}

impl Queue {
    pub fn new(c: &Conditions, limit: u32) -> Self {
        let lines = if c.queue == scenario::Queue::FqCodel {
            c.rivals + 1
        } else {
            1
        };
        Self {
            discipline: c.queue,
            lines: (0..lines).map(|_| Line::default()).collect(),
            turn: 0,
            packets: 0,
            limit,
            free_room: i64::from(limit) * i64::from(c.packet_bytes()),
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
        let chance = self.early_chance(queued.since);
        if chance > 0.0 && rng.f64() < chance && !(chance < 0.1 && queued.mark()) {
            return;
        }
        let line = queued.connection % self.lines.len();
        self.packets += 1;
        self.free_room -= i64::from(queued.room);
        self.lines[line].packets.push_back(queued);
        while self.free_room < 0
            && let Some(longest) = self.lines.iter_mut().max_by_key(|l| l.packets.len())
            && let Some(dropped) = longest.packets.pop_back()
        {
            self.packets -= 1;
            self.free_room += i64::from(dropped.room);
        }
    }

    /// The chance that PIE or RED signals congestion on an arriving packet.
    fn early_chance(&mut self, now: Nanos) -> f64 {
        match self.discipline {
            scenario::Queue::Pie => {
                let head = self.lines[0].packets.front();
                let delay = head.map_or(0.0, |head| to_seconds(now - head.since));
                self.pie.update(now, delay);
                if delay < Pie::TARGET / 2.0 || self.packets <= 2 {
                    return 0.0;
                }
                self.pie.probability
            }
            scenario::Queue::Red => {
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
            self.turn = (self.turn + 1) % self.lines.len();
            let line = &mut self.lines[self.turn];
            let Some(mut queued) = line.packets.pop_front() else {
                continue;
            };
            self.packets -= 1;
            self.free_room += i64::from(queued.room);
            if !matches!(self.discipline, Codel | FqCodel) {
                return Some(queued);
            }
            let sojourn = now - queued.since;
            if sojourn > self.mark_after {
                queued.mark();
            }
            if !line.codel_signals(now, sojourn, self.codel_target) || queued.mark() {
                return Some(queued);
            }
        }
        None
    }
}
