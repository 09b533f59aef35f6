//! Adds up a sender's packets into steps. The transport says what was sent, what the sender knew,
//! and when a round trip is over.

use std::hint::cold_path;

use whichcca_capture::Nanos;

use super::limits::LimitTimes;
use super::rtt::StepRtt;
use super::step::WINDOW_FULL;
use crate::thinned::Thinned;
use crate::time::{MILLISECOND, seconds};
use crate::{Basis, Limit, Step};

/// The shortest step.
pub(crate) const MIN_STEP: Nanos = MILLISECOND;
/// A long flow keeps runs of this many consecutive steps, which the model reads at once.
pub(crate) const RUN: usize = 256;
/// A sender that was starved for this share of a step had room to send more. Fitted on the lab's
/// application-limited transfers.
const STARVED: f32 = 0.3;

/// What the ACKs that reached the sender during a step told it. Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delivery {
    pub delivered: i64,
    /// ACKs that raised `delivered`.
    pub acks: u32,
    /// The part of `delivered` whose ACKs echoed a congestion mark.
    pub marked: i64,
    pub ecn_echo: bool,
    /// The smallest receive window; `u32::MAX` if there was no ACK.
    pub rwnd_low: u32,
    pub rwnd_high: u32,
    /// The receiver's packets with payload.
    pub replies: u32,
}

impl Default for Delivery {
    fn default() -> Self {
        Self {
            delivered: 0,
            acks: 0,
            marked: 0,
            ecn_echo: false,
            rwnd_low: u32::MAX,
            rwnd_high: 0,
            replies: 0,
        }
    }
}

/// The sums of the step in progress. [`Step`] explains the fields of the same names.
#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    start: Nanos,
    first_byte: i64,
    last_sent: Nanos,
    packets: u32,
    short_packets: u32,
    pushes: u32,
    sent: i64,
    resent: i64,
    missed: i64,
    /// Each packet's length times its nanoseconds since `start`.
    offsets: f32,
    flight_max: i64,
    flight_low: i64,
    flight_sum: u64,
    flight_samples: u32,
    outstanding: i64,
    rwnd: u32,
    rwnd_used: f32,
    gap_max: Nanos,
    gap_lag: Nanos,
    gap_squares: f32,
    clocked: u32,
    starved: Nanos,
    prompted: Nanos,
    /// The part of `starved` in which the sender's own data kept a queue filled.
    queued: Nanos,
    idle: Nanos,
    recovering: u32,
    loss: bool,
    timeout: bool,
    missing: bool,
    lost_at: Nanos,
    lost_byte: i64,
    repair_delay: Nanos,
    repair_flight: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct StepBuilder {
    open: Sums,
    steps: Thinned<Step>,
    limited: LimitTimes,
    flight_max: Option<i64>,
    /// Whether receive windows come in bytes, and not in units of an unknown scale.
    rwnd_known: bool,
}

impl StepBuilder {
    pub fn new(max_steps: usize, rwnd_known: bool) -> Self {
        Self {
            open: Sums::default(),
            steps: Thinned::new(max_steps, RUN),
            limited: LimitTimes::default(),
            flight_max: None,
            rwnd_known,
        }
    }

    /// Begins a step, after `first_byte` bytes of the stream were sent.
    pub fn begin(&mut self, start: Nanos, first_byte: i64) {
        self.open = Sums {
            start,
            first_byte,
            flight_low: i64::MAX,
            ..Sums::default()
        };
    }

    /// When the step in progress began.
    #[inline(always)]
    pub fn start(&self) -> Nanos {
        self.open.start
    }

    /// The step in progress is over when the sender hears of a later byte than this.
    #[inline(always)]
    pub fn first_byte(&self) -> i64 {
        self.open.first_byte
    }

    /// The time between two data packets, which counts towards the step of the earlier one.
    /// The later one left `lag` after the sender heard its last ACK.
    #[inline(always)]
    pub fn on_gap(&mut self, gap: Nanos, lag: impl Fn() -> Nanos) {
        if gap > self.open.gap_max {
            cold_path();
            (self.open.gap_max, self.open.gap_lag) = (gap, lag());
        }
        self.open.gap_squares += gap as f32 * gap as f32;
    }

    /// Of the last gap, the sender seemed to have nothing to send for `starved`, and had nothing
    /// in flight for `idle`. The gap was `prompted` if a reply arrived in it.
    pub fn on_pause(&mut self, starved: Nanos, idle: Nanos, prompted: bool) {
        self.open.prompted += if prompted { starved } else { 0 };
        self.open.starved += starved;
        self.open.idle += idle;
    }

    /// For this much of the time in which the sender was starved, the path was not.
    pub fn on_standing_queue(&mut self, span: Nanos) {
        self.open.queued += span;
    }

    /// Any data packet. It is `pushed` if it ends one of the application's writes.
    #[inline(always)]
    pub fn on_packet(&mut self, time: Nanos, length: u32, pushed: bool) {
        let open = &mut self.open;
        open.last_sent = time;
        open.packets += 1;
        open.pushes += u32::from(pushed);
        open.sent += i64::from(length);
        open.offsets += length as f32 * (time - open.start) as f32;
    }

    /// The packet was new data that ended in a short segment.
    #[inline(always)]
    pub fn on_short(&mut self) {
        self.open.short_packets += 1;
    }

    /// Whether the packet left right after an ACK arrived.
    #[inline(always)]
    pub fn on_clocked(&mut self, clocked: bool) {
        self.open.clocked += u32::from(clocked);
    }

    /// The packet left in loss recovery.
    #[inline(always)]
    pub fn on_recovering(&mut self) {
        self.open.recovering += 1;
    }

    /// With the packet, the sender needed `wanted` bytes of a receive window of `rwnd`.
    #[inline(always)]
    pub fn on_rwnd(&mut self, wanted: f32, rwnd: u32) {
        if wanted > self.open.rwnd_used * rwnd as f32 {
            self.open.rwnd_used = wanted / rwnd as f32;
        }
        self.open.rwnd = rwnd;
    }

    /// The data sent and not cumulatively acknowledged, just after the packet left.
    #[inline(always)]
    pub fn on_outstanding(&mut self, outstanding: i64) {
        self.open.outstanding = self.open.outstanding.max(outstanding);
    }

    /// The data in flight just after the packet left.
    #[inline(always)]
    pub fn on_flight(&mut self, flight: i64) {
        let open = &mut self.open;
        open.flight_max = open.flight_max.max(flight);
        open.flight_low = open.flight_low.min(flight);
        open.flight_sum = open.flight_sum.saturating_add(flight as u64);
        open.flight_samples += 1;
    }

    pub fn on_retransmission(&mut self, length: u32) {
        self.open.resent += i64::from(length);
    }

    /// A loss event began, with the data at `offset`, which was first sent or skipped at `lost_at`.
    pub fn on_loss(&mut self, offset: i64, lost_at: Option<Nanos>) {
        (self.open.lost_byte, self.open.lost_at) = (offset, lost_at.unwrap_or(0));
        self.open.loss = true;
    }

    /// The loss was repaired after `delay`, in which `flight` bytes were sent.
    pub fn on_repair(&mut self, delay: Nanos, flight: i64) {
        (self.open.repair_delay, self.open.repair_flight) = (delay, flight);
    }

    pub fn on_timeout(&mut self) {
        self.open.timeout = true;
    }

    /// The step of this `index` sent `bytes` that the capture lacks.
    pub fn on_missed(&mut self, index: u32, bytes: i64) {
        if index == self.count() as u32 {
            self.open.missed += bytes;
        } else if let Some(step) = self.kept(index) {
            step.missed += bytes as f32;
            step.sent += bytes as f32;
        }
    }

    /// The last `count` steps, with the one in progress, rest on what the capture lacks.
    pub fn mark_missing(&mut self, count: usize) {
        self.open.missing = true;
        for index in self.count().saturating_sub(count - 1)..self.count() {
            if let Some(step) = self.kept(index as u32) {
                step.missing = true;
            }
        }
    }

    fn kept(&mut self, index: u32) -> Option<&mut Step> {
        let steps = self.steps.kept_mut();
        let place = steps.binary_search_by_key(&index, |step| step.index).ok()?;
        steps.get_mut(place)
    }

    /// Keeps at most `max_steps` from now on.
    pub fn thin_to(&mut self, max_steps: usize) {
        self.steps.shrink_to(max_steps);
    }

    /// Ends the step in progress at `now`.
    pub fn close(&mut self, now: Nanos, delivery: Delivery, rtt: StepRtt, basis: Basis) {
        self.flight_max = self.flight_max();
        let limit = self.limit(now - self.open.start, &delivery);
        self.limited.add(limit, seconds(now - self.open.start));
        self.steps.push(Step {
            index: self.steps.offered() as u32,
            basis,
            limit,
            ..self.open.step(now, delivery, rtt)
        });
    }

    fn limit(&self, span: Nanos, delivery: &Delivery) -> Limit {
        let (open, span) = (&self.open, span as f32);
        if open.idle as f32 > span / 2.0 {
            Limit::Application
        } else if delivery.rwnd_low == 0 || self.rwnd_known && open.rwnd_used >= WINDOW_FULL {
            Limit::Receiver
        } else if (open.starved - open.queued) as f32 > span * STARVED {
            Limit::Application
        } else {
            Limit::Network
        }
    }

    /// How many steps have ended.
    pub fn count(&self) -> usize {
        self.steps.offered()
    }

    pub fn flight_max(&self) -> Option<i64> {
        self.flight_max
            .max((self.open.flight_samples > 0).then_some(self.open.flight_max))
    }

    pub fn heap_bytes(&self) -> usize {
        self.steps.heap_bytes()
    }

    /// The whole steps, and the seconds under each [`Limit`]. The last step is cut short by the
    /// end of the data or of the capture, and is left out.
    pub fn finish(self) -> (Vec<Step>, LimitTimes) {
        (self.steps.into_vec(), self.limited)
    }
}

impl Sums {
    fn step(&self, now: Nanos, delivery: Delivery, rtt: StepRtt) -> Step {
        let secs = |span: Nanos| span as f32 * 1e-9;
        let span = (now - self.start) as f32;
        let packets = self.packets as f32;
        // A few samples from the edge of a recovery that the ACKs do not show would mislead.
        let flight_seen = self.flight_samples > 0 && self.flight_samples >= self.packets / 4;
        let sending = (now - self.start - self.gap_max).max(rtt.low) as f32;
        let per_rtt = self.sent as f32 * (rtt.low.max(1) as f32 / sending.max(1.0)).min(1.0);
        let flight = |seen: f32| if flight_seen { seen } else { per_rtt };
        Step {
            start: self.start,
            first_byte: self.first_byte as u64,
            duration: span * 1e-9,
            busy: secs(self.last_sent - self.start),
            mean_offset: self.offsets / self.sent as f32 * 1e-9,
            flight: flight(self.flight_max as f32),
            flight_mean: flight(self.flight_sum as f32 / self.flight_samples as f32),
            flight_low: flight(self.flight_low as f32),
            flight_seen,
            outstanding: self.outstanding as f32,
            sent: (self.sent + self.missed) as f32,
            missed: self.missed as f32,
            missing: self.missing,
            resent: self.resent as f32,
            delivered: delivery.delivered as f32,
            marked: (delivery.marked as f32 / delivery.delivered.max(1) as f32).min(1.0),
            packets: self.packets,
            short_packets: self.short_packets,
            pushes: self.pushes,
            acks: delivery.acks,
            replies: delivery.replies,
            rtt: secs(rtt.low),
            rtt_mean: secs(rtt.mean),
            rtt_high: secs(rtt.high),
            window: self.rwnd as f32,
            window_low: self.rwnd.min(delivery.rwnd_low) as f32,
            window_high: self.rwnd.max(delivery.rwnd_high) as f32,
            window_used: self.rwnd_used,
            gap: secs(self.gap_max),
            gap_lag: secs(self.gap_lag),
            downstream: secs(rtt.downstream),
            burstiness: packets * (self.gap_squares / span) / span,
            clocked: self.clocked as f32 / packets,
            starved: secs(self.starved),
            prompted: secs(self.prompted),
            idle: secs(self.idle),
            recovering: self.recovering as f32 / packets,
            loss: self.loss,
            timeout: self.timeout,
            ecn_echo: delivery.ecn_echo,
            lost_at: self.lost_at,
            lost_byte: self.lost_byte.max(0) as u64,
            repair_delay: secs(self.repair_delay),
            repair_flight: self.repair_flight as f32,
            ..Step::default()
        }
    }
}
