//! What the path does to packets: the bottleneck, then loss, jitter and batching in each direction.

use fastrand::Rng;

use super::queue::{Queue, Queued};
use super::time::{Nanos, from_ms, from_seconds, to_seconds};
use crate::scenario::{Bottleneck, Conditions};

/// The buffer, in packets, of the fast link before a policer.
const POLICER_BUFFER_PACKETS: u32 = 1000;

/// The bottleneck's queue and what drains it.
pub(super) struct Link<'a> {
    c: &'a Conditions,
    pub queue: Queue,
    /// The rate is multiplied by `rate_swing` to this power, until `level_until`.
    level: f64,
    level_until: Nanos,
    /// The bytes in a shaper's or policer's bucket at `filled_at`.
    tokens: f64,
    filled_at: Nanos,
    /// The packets that the open slot may still deliver.
    slot_packets_left: u32,
}

impl<'a> Link<'a> {
    pub fn new(c: &'a Conditions) -> Self {
        let limit = match c.bottleneck {
            Bottleneck::Policer => POLICER_BUFFER_PACKETS,
            Bottleneck::Slots | Bottleneck::Ticks => c.buffer_packets().max(c.slot_packets()),
            _ => c.buffer_packets(),
        };
        Self {
            c,
            queue: Queue::new(c, limit),
            level: 0.0,
            level_until: 0,
            tokens: f64::from(c.burst_bytes()),
            filled_at: 0,
            slot_packets_left: 0,
        }
    }

    fn bytes_per_second(&mut self, now: Nanos, rng: &mut Rng) -> f64 {
        let rate = self.c.rate_mbps * 1e6 / 8.0;
        if self.c.rate_swing == 1.0 {
            return rate;
        }
        if now >= self.level_until {
            self.level = Conditions::wander(self.level, rng);
            self.level_until = now + from_ms(self.c.rate_step_ms);
        }
        rate * self.c.rate_swing.powf(self.level)
    }

    /// Sends the next packet. Returns when the link is free again, and the packet, which leaves at
    /// that time, unless it was dropped.
    pub fn serve(&mut self, now: Nanos, rng: &mut Rng) -> (Nanos, Option<Queued>) {
        let Some(queued) = self.queue.pop(now) else {
            return (now, None);
        };
        let (bytes, rate) = (
            f64::from(queued.wire_bytes),
            self.bytes_per_second(now, rng),
        );
        let at_peak = now + from_seconds(bytes / (rate * self.c.peak_ratio));
        self.tokens += to_seconds(now - self.filled_at) * rate;
        (self.tokens, self.filled_at) = (self.tokens.min(self.c.burst_bytes().into()), now);
        let leaves_at = match self.c.bottleneck {
            Bottleneck::Link => now + from_seconds(bytes / rate),
            Bottleneck::Policer if self.tokens < bytes => return (at_peak, None),
            Bottleneck::Policer | Bottleneck::Shaper => {
                self.tokens -= bytes;
                at_peak.max(now - from_seconds(self.tokens / rate))
            }
            Bottleneck::Slots | Bottleneck::Ticks => {
                let slot = slot_length(self.c);
                if self.slot_packets_left > 0 && now % slot == 0 {
                    self.slot_packets_left -= 1;
                    now
                } else {
                    self.slot_packets_left = self.c.slot_packets() - 1;
                    now - now % slot + slot
                }
            }
        };
        (leaves_at, Some(queued))
    }
}

fn slot_length(c: &Conditions) -> Nanos {
    from_seconds(f64::from(c.slot_packets()) / c.packets_per_second()).max(1)
}

/// Holds packets until the next of a series of unevenly spaced moments.
#[derive(Default)]
struct Batches {
    next: Nanos,
}

impl Batches {
    /// When a packet that comes at `time` is released. A `mean_ms` of 0 holds nothing back.
    fn release(&mut self, time: Nanos, mean_ms: f64, rng: &mut Rng) -> Nanos {
        if mean_ms > 0.0 && time > self.next {
            self.next = time + from_ms(mean_ms * (0.5 + rng.f64()));
        }
        self.next.max(time)
    }
}

/// Loss, jitter, reordering and batching of one connection's packets.
#[derive(Default)]
pub(super) struct Impairments {
    in_loss_run: bool,
    data_batches: Batches,
    ack_batches: Batches,
    /// When the latest data packet arrives. Jitter lets no packet overtake it.
    last_data: Nanos,
    /// ACKs that add nothing but a later acknowledgment are dropped until this time.
    thin_until: Nanos,
}

impl Impairments {
    /// When data that left the bottleneck at `time` reaches the receiver, unless it is lost.
    pub fn data_arrival(&mut self, time: Nanos, c: &Conditions, rng: &mut Rng) -> Option<Nanos> {
        if c.loss_percent > 0.0 {
            // Gilbert's model: the chances of entering and of staying in a run of losses.
            let (share, leave) = (c.loss_percent / 100.0, 1.0 / c.loss_burst);
            let chance = if self.in_loss_run {
                1.0 - leave
            } else {
                leave * share / (1.0 - share)
            };
            self.in_loss_run = rng.f64() < chance;
            if self.in_loss_run {
                return None;
            }
        }
        if c.reorder_percent > 0.0 && rng.f64() * 100.0 < c.reorder_percent {
            return Some(time);
        }
        let time = time + from_ms(c.reorder_skips_ms()) + from_ms(c.jitter_ms * rng.f64());
        self.last_data = self.last_data.max(time);
        Some(self.data_batches.release(self.last_data, c.batch_ms, rng))
    }

    /// When an ACK that is due at `time` arrives, unless it is lost. Only a `droppable` one can be.
    pub fn ack_arrival(
        &mut self,
        time: Nanos,
        droppable: bool,
        c: &Conditions,
        rng: &mut Rng,
    ) -> Option<Nanos> {
        if droppable && c.ack_loss_percent > 0.0 && rng.f64() * 100.0 < c.ack_loss_percent {
            return None;
        }
        if droppable && c.ack_thinning > 0.0 {
            if time < self.thin_until {
                return None;
            }
            self.thin_until = time + from_seconds(0.9 * c.ack_thinning / c.packets_per_second());
        }
        Some(match c.bottleneck {
            Bottleneck::Ticks => time - time % slot_length(c) + slot_length(c),
            _ => self.ack_batches.release(time, c.ack_batch_ms, rng),
        })
    }
}
