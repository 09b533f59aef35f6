//! The round-trip time, as the sum of two legs that meet at the capture point.
//!
//! The downstream leg runs from a data segment to its ACK, and the upstream leg from an ACK to
//! the data that the sender sent on receiving it.

use whichcca_capture::Nanos;

use super::reactions::Reactions;
use super::samples::Samples;
use crate::time::{MICROSECOND, MILLISECOND};
use crate::{Basis, Direction, Step, Vantage};

/// The RTT assumed when nothing shows it: a usual Internet path's.
pub(crate) const GUESS: Nanos = 40 * MILLISECOND;
/// A shorter downstream leg is a local network's, and says nothing of the whole path.
const LOCAL: Nanos = 2 * MILLISECOND;
/// A host answers an ACK within this time, unless it paces.
pub(crate) const REACTION: Nanos = 250 * MICROSECOND;
/// The capture is at an end if the leg to that end is under one part in this many of the other leg.
const NEAR: Nanos = 9;
/// Scheduling and Wi-Fi add up to about this much delay without a queue.
const MIN_QUEUE: Nanos = 5 * MILLISECOND;
/// How much a host's time to answer varies.
const HOST_JITTER: Nanos = 40 * MICROSECOND;
/// Stands for a leg without a sample, and is above every sample.
const NONE: Nanos = Nanos::MAX;

/// The lowest sample of each leg.
#[derive(Clone, Copy, Debug)]
struct Legs {
    down: Nanos,
    up: Nanos,
}

const NO_SAMPLES: Legs = Legs {
    down: NONE,
    up: NONE,
};

/// The RTT samples of the step in progress.
#[derive(Clone, Copy, Debug, Default)]
struct StepSamples {
    sum: u64,
    count: u64,
    high: Nanos,
}

/// What a connection's opening packets measured.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HandshakeTimes {
    pub upstream: Option<Nanos>,
    pub downstream: Option<Nanos>,
    /// The sum of the legs, which one direction's packets alone show.
    pub whole: Option<Nanos>,
}

/// The RTT of one step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepRtt {
    pub low: Nanos,
    /// The part of `low` that lies between the capture point and the receiver.
    pub downstream: Nanos,
    /// Equal to `low` if there was no sample.
    pub mean: Nanos,
    /// 0 if there was no sample.
    pub high: Nanos,
}

#[derive(Clone, Debug)]
pub(crate) struct RttEstimator {
    basis: Basis,
    /// The upstream leg now.
    up: Nanos,
    /// The last upstream samples. Pacing inflates single ones, so their minimum counts.
    recent_up: [Nanos; 3],
    /// The downstream leg now.
    down: Option<Nanos>,
    /// Whether `up` comes from repaired holes alone.
    from_repairs: bool,
    lowest: Legs,
    step: Legs,
    step_samples: StepSamples,
    /// The mean of the last step.
    usual: Nanos,
    /// Until the upstream leg is measured, these are of the downstream leg alone.
    samples: Samples,
    reactions: Reactions,
}

impl RttEstimator {
    pub fn new(handshake: HandshakeTimes) -> Self {
        let mut estimator = Self {
            basis: Basis::Guess,
            up: GUESS,
            recent_up: [NONE; 3],
            down: None,
            from_repairs: false,
            lowest: NO_SAMPLES,
            step: NO_SAMPLES,
            step_samples: StepSamples::default(),
            usual: 0,
            samples: Samples::new(),
            reactions: Reactions::default(),
        };
        if let Some(leg) = handshake.upstream {
            estimator.on_reverse_leg(leg);
        }
        if let Some(leg) = handshake.downstream {
            estimator.on_downstream(leg);
        } else if let (Basis::Guess, Some(whole)) = (estimator.basis, handshake.whole) {
            // With one direction alone the legs cannot be told apart.
            (estimator.basis, estimator.up) = (Basis::Fixed, whole);
            estimator.samples.push(whole);
        }
        estimator
    }

    /// The other direction's downstream leg is this one's upstream leg, less this one's queue.
    pub fn on_reverse_leg(&mut self, leg: Nanos) {
        if self.basis != Basis::Timestamps && (leg < self.lowest.up || self.from_repairs) {
            self.measure_upstream(Basis::Fixed, leg);
            (self.up, self.lowest.up) = (leg, leg);
        }
    }

    fn is_measured(&self) -> bool {
        self.basis != Basis::Guess && !self.from_repairs
    }

    /// The samples so far stay only if the upstream leg that they lack is negligible.
    #[inline]
    fn measure_upstream(&mut self, basis: Basis, leg: Nanos) {
        if !self.is_measured() && leg > self.lowest.down / (10 * NEAR) {
            self.samples = Samples::new();
        }
        (self.basis, self.from_repairs) = (basis, false);
    }

    /// Whether the times of packets may yet show that the capture is beside the sender.
    #[inline(always)]
    pub fn seeks_sender(&self) -> bool {
        let is_found = self.is_measured() && self.is_beside_sender();
        self.basis != Basis::Timestamps
            && !is_found
            && self.reactions.is_open()
            && self.down.is_some()
    }

    /// Data resumed after `pause`, and `delay` after the first ACK in it, if there was one.
    pub fn on_resumed(&mut self, pause: Nanos, delay: Option<Nanos>) {
        self.reactions
            .on_resumed(pause, delay, self.lowest.down / NEAR);
        self.take_reaction(self.reactions.proven());
    }

    /// A fast retransmit came `delay` after the first duplicate ACK.
    pub fn on_fast_retransmit(&mut self, delay: Nanos) {
        if self.seeks_sender() {
            self.reactions
                .on_fast_retransmit(delay, self.lowest.down / NEAR);
            self.take_reaction(self.reactions.proven());
        }
    }

    fn take_reaction(&mut self, leg: Option<Nanos>) {
        if let Some(leg) = leg.filter(|&leg| leg <= self.lowest.down / NEAR) {
            if !self.is_measured() {
                // These samples are within a tenth of the truth, and may be all that there are.
                (self.basis, self.from_repairs) = (Basis::Fixed, false);
            }
            self.on_reverse_leg(leg);
        }
    }

    /// The timestamps that gave the upstream leg are no longer believed.
    pub fn on_false_echoes(&mut self) {
        if self.basis == Basis::Timestamps {
            (self.basis, self.up) = (Basis::Fixed, self.lowest.up);
        }
    }

    /// A hole takes at least one RTT to repair, which stands in when nothing else shows it.
    pub fn on_repair(&mut self, delay: Nanos) {
        let leg = (delay - self.down.unwrap_or(0)).max(0);
        let unknown = self.basis == Basis::Guess && self.down.is_none_or(|down| down < LOCAL);
        if unknown || self.from_repairs && leg < self.up {
            (self.basis, self.up, self.from_repairs) = (Basis::Fixed, leg, true);
        }
    }

    /// An echoed timestamp. Unless the sender was `eager` to send, the leg includes its wait.
    #[inline]
    pub fn on_upstream(&mut self, leg: Nanos, eager: bool) {
        if !eager && (self.basis == Basis::Guess || leg > self.up) {
            return;
        }
        self.measure_upstream(Basis::Timestamps, leg);
        self.recent_up = [leg, self.recent_up[0], self.recent_up[1]];
        self.up = leg.min(self.recent_up[1]).min(self.recent_up[2]);
        self.step.up = self.step.up.min(leg);
        self.lowest.up = self.lowest.up.min(leg);
    }

    /// An ACK of new data. Gives the whole RTT, if the upstream leg is known.
    #[inline(always)]
    pub fn on_downstream(&mut self, leg: Nanos) -> Option<Nanos> {
        self.down = Some(leg);
        self.step.down = self.step.down.min(leg);
        self.lowest.down = self.lowest.down.min(leg);
        if self.basis == Basis::Guess {
            self.up = if self.lowest.down < LOCAL { GUESS } else { 0 };
        }
        let rtt = leg + self.up;
        let step = &mut self.step_samples;
        step.sum = step.sum.saturating_add(rtt as u64);
        step.count += 1;
        step.high = step.high.max(rtt);
        let is_measured = self.is_measured();
        self.samples.push(if is_measured { rtt } else { leg });
        is_measured.then_some(rtt)
    }

    pub fn basis(&self) -> Basis {
        self.basis
    }

    #[inline]
    pub fn upstream(&self) -> Nanos {
        self.up
    }

    /// Whether the sender has each ACK practically as soon as the capture does.
    #[inline]
    pub fn is_beside_sender(&self) -> bool {
        self.up <= REACTION && self.down.is_some_and(|down| self.up * 4 <= down)
    }

    /// Whether the upstream leg is a small part of the RTT.
    pub fn is_near_sender(&self) -> bool {
        self.down.is_some_and(|down| self.up <= down / NEAR)
    }

    /// Whether the receiver has each packet practically as soon as the capture does.
    pub fn is_beside_receiver(&self) -> bool {
        self.lowest.down <= REACTION && self.lowest.down <= self.up / NEAR
    }

    /// Whether the RTT is far above the lowest, so that packets wait in a queue.
    pub fn shows_queue(&self) -> bool {
        self.floor()
            .is_some_and(|floor| (self.current() - MIN_QUEUE) / 2 > floor)
    }

    /// The least time in which an ACK that passes the capture point can be answered there.
    #[inline]
    pub fn lowest_upstream(&self) -> Nanos {
        self.lowest.up.min(self.up)
    }

    /// The least time in which data that passes the capture point can be acknowledged there.
    pub fn lowest_downstream(&self) -> Option<Nanos> {
        self.down.map(|_| self.lowest.down)
    }

    /// The latest RTT, or the best guess at it.
    #[inline]
    pub fn current(&self) -> Nanos {
        self.up + self.down.unwrap_or(0)
    }

    /// How long a round takes. The latest sample alone may be of a packet that found no queue.
    #[inline]
    pub fn round(&self) -> Nanos {
        self.current().max(self.usual)
    }

    /// The lowest RTT, if any was measured.
    pub fn floor(&self) -> Option<Nanos> {
        let min = self.samples.min();
        min.filter(|&min| self.is_measured() || min >= LOCAL)
    }

    pub fn end_step(&mut self) -> StepRtt {
        let step = std::mem::replace(&mut self.step, NO_SAMPLES);
        if step.down != NONE {
            self.down = Some(step.down);
        }
        let up = if step.up == NONE { self.up } else { step.up };
        let low = up + self.down.unwrap_or(0);
        let StepSamples { sum, count, high } = std::mem::take(&mut self.step_samples);
        self.usual = low.max((sum / count.max(1)) as Nanos);
        StepRtt {
            low,
            downstream: self.down.unwrap_or(0),
            mean: self.usual,
            high,
        }
    }

    fn vantage(&self) -> Option<Vantage> {
        let Legs { down, up } = self.lowest;
        if down == NONE || up == NONE || down == 0 && up == 0 {
            return None;
        }
        Some(match (down, up) {
            _ if up <= down / NEAR => Vantage::Sender,
            _ if down <= up / NEAR => Vantage::Receiver,
            _ => Vantage::Middle,
        })
    }

    pub fn heap_bytes(&self) -> usize {
        self.samples.heap_bytes()
    }

    /// Keeps at most `max_samples` from now on.
    pub fn thin_to(&mut self, max_samples: usize) {
        self.samples.shrink_to(max_samples);
    }

    /// Fills in the RTT and the vantage, and withdraws what would rest on a guessed RTT.
    pub fn finish(mut self, direction: &mut Direction) {
        self.take_reaction(self.reactions.likely());
        direction.vantage = self.vantage();
        if self.basis == Basis::Guess {
            direction.flight_max = None;
        } else if direction.vantage == Some(Vantage::Sender) && self.lowest.down >= LOCAL {
            confirm_first_steps(&mut direction.steps);
        }
        if self.is_measured() {
            direction.rtt = self.samples.finish();
        }
    }
}

/// The steps before the upstream leg was known took it to be negligible, which proved right. Those
/// before the first ACK take the first RTT measured.
fn confirm_first_steps(steps: &mut [Step]) {
    let Some(&timed) = steps.iter().find(|step| step.rtt_high > 0.0) else {
        return;
    };
    for step in steps
        .iter_mut()
        .take_while(|step| step.basis == Basis::Guess)
    {
        step.basis = Basis::Fixed;
        if step.index < timed.index {
            (step.rtt, step.rtt_mean) = (timed.rtt, timed.rtt);
        }
    }
}

/// The upstream leg, shortened by how much it may vary. An ACK that is taken to have arrived too
/// soon lowers one sample of the flight, which does no harm, as the step's largest sample counts.
/// One that is taken to have arrived too late would raise the largest.
#[inline]
pub(crate) fn with_slack(leg: Nanos) -> Nanos {
    let clock_drift = leg >> 10;
    let host_jitter = (leg >> 3).min(HOST_JITTER);
    leg - clock_drift - host_jitter
}
