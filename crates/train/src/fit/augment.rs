//! Makes a capture worse in the ways that real ones are, as the lab's are perfect.

use fastrand::Rng;
use whichcca_capture::{Datagram, Flags, Nanos, SackBlocks, Segment};

/// One draw of faults, applied to a capture's packets in order.
pub(super) struct Damage {
    rng: Rng,
    no_timestamps: bool,
    no_sack_blocks: bool,
    /// The snap length cut every option off, those of the SYN too, as in many archives.
    no_options: bool,
    keeps_secrets: bool,
    /// Only the sender's packets are kept.
    only_from: Option<u16>,
    /// The share of packets that the capture misses.
    missed: f32,
    /// A further share of the receiver's plain ACKs that is missed, as behind a filter or a thinning link.
    missed_acks: f32,
    /// The capture starts after this many packets.
    skipped: u32,
    /// The mean delay before a packet gets its time, in nanoseconds.
    noise: f32,
    /// The clock's resolution.
    tick: Nanos,
    last: Nanos,
}

impl Damage {
    pub fn draw(seed: u64, sender_port: Option<u16>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut log_uniform = |chance: f32, low: f32, high: f32| {
            if rng.f32() < chance {
                low * (high / low).powf(rng.f32())
            } else {
                0.0
            }
        };
        let missed = log_uniform(0.1, 3e-4, 0.03).max(log_uniform(0.02, 0.03, 0.6));
        let missed_acks = log_uniform(0.02, 0.1, 1.0);
        // Archives often lack just the handshake.
        let skipped = log_uniform(0.15, 3.0, 4e3).max(log_uniform(0.2, 2.0, 5.0));
        let (noise, tick) = (log_uniform(0.7, 3e3, 2e5), log_uniform(0.08, 1e5, 2e6));
        let no_options = rng.f32() < 0.4;
        Self {
            no_timestamps: no_options || rng.f32() < 0.3,
            no_sack_blocks: no_options || rng.f32() < 0.15,
            no_options,
            keeps_secrets: rng.f32() < 0.3,
            only_from: sender_port.filter(|_| rng.f32() < 0.08),
            missed,
            missed_acks,
            skipped: skipped as u32,
            noise,
            tick: (tick as Nanos).max(1),
            last: 0,
            rng,
        }
    }

    /// Whether the capture has the connection's start, by which labels time a change.
    pub fn keeps_start(&self) -> bool {
        self.skipped == 0
    }

    /// Whether a QUIC connection's secrets are at hand, which they seldom are.
    pub fn keeps_secrets(&self) -> bool {
        self.keeps_secrets
    }

    pub fn apply<'a>(&mut self, segment: &Segment<'a>) -> Option<Segment<'a>> {
        let missed = match segment.payload {
            _ if segment.flags.any(Flags::SYN) => 0.0,
            0 => self.missed + self.missed_acks,
            _ => self.missed,
        };
        Some(Segment {
            time: self.capture(segment.time, segment.src.port, missed)?,
            timestamps: segment.timestamps.filter(|_| !self.no_timestamps),
            sack: if self.no_sack_blocks {
                SackBlocks::default()
            } else {
                segment.sack
            },
            options: if self.no_options {
                &[]
            } else {
                segment.options
            },
            ..*segment
        })
    }

    pub fn apply_to_datagram<'a>(&mut self, datagram: &Datagram<'a>) -> Option<Datagram<'a>> {
        Some(Datagram {
            time: self.capture(datagram.time, datagram.src.port, self.missed)?,
            ..*datagram
        })
    }

    /// The time that a packet gets, unless the capture lacks it. `missed` is the chance of that.
    fn capture(&mut self, time: Nanos, src_port: u16, missed: f32) -> Option<Nanos> {
        if self.skipped > 0 {
            self.skipped -= 1;
            return None;
        }
        let is_missed = missed > 0.0 && self.rng.f32() < missed;
        if is_missed || self.only_from.is_some_and(|port| port != src_port) {
            return None;
        }
        // A product of uniform numbers is mostly small with a long tail, like a host's delays.
        let delay = 4.0 * self.noise * self.rng.f32() * self.rng.f32();
        self.last = self.last.max(time + delay as Nanos);
        Some(self.last - self.last % self.tick)
    }
}
