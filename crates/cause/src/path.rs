//! A sender's steps, measured against its empty path.

use whichcca_flow::{Basis, Direction, Step, Vantage};

/// The segments that a pacing sender keeps waiting in its own interface, after it has stamped
/// them: three of Linux's smallest offloaded packets, and a margin.
pub(crate) const PACER_SEGMENTS: f32 = 7.0;

/// At high rates a pacing sender's packets are larger, and it keeps this many seconds of them waiting.
const PACER_SECONDS: f32 = 0.003;

pub(crate) struct Path<'a> {
    pub sender: &'a Direction,
    pub steps: &'a [Step],
    /// The payload of a full segment.
    pub segment: f32,
    /// The lowest RTT, in seconds.
    pub base_rtt: f32,
    /// The lowest time from the capture point to the receiver and back.
    base_downstream: f32,
    pub at_sender: bool,
}

impl<'a> Path<'a> {
    pub fn new(sender: &'a Direction) -> Self {
        let lowest = |measure: fn(&Step) -> f32| {
            let timed = sender.steps.iter().filter(|step| step.rtt_high > 0.0);
            timed.map(measure).reduce(f32::min)
        };
        let base_rtt = sender.rtt.map(|rtt| rtt.min as f32);
        let base_rtt = base_rtt.or_else(|| lowest(|step| step.rtt));
        let base_rtt = base_rtt.or(sender.steps.first().map(|step| step.rtt));
        let base_rtt = base_rtt.unwrap_or(0.0).max(1e-6);
        Self {
            sender,
            steps: &sender.steps,
            segment: sender.segment_size.unwrap_or(1).max(1) as f32,
            base_rtt,
            base_downstream: lowest(|step| step.downstream).map_or(0.0, |leg| leg.min(base_rtt)),
            at_sender: sender.vantage == Some(Vantage::Sender),
        }
    }

    /// Whether the capture is past the bottleneck, and nothing times the way there; or whether
    /// nothing ties QUIC's ACKs to its data.
    pub fn hides_queue(&self, step: &Step) -> bool {
        let is_untied = self.sender.is_opaque() && !step.flight_seen;
        self.sender.hides_queue(step) && (is_untied || step.downstream < step.rtt / 2.0)
    }

    /// How many segments the sender sends in `seconds`, at its rate in `step`.
    pub fn segments_in(&self, seconds: f32, step: &Step) -> f32 {
        seconds * step.sent / step.duration / self.segment
    }

    /// The seconds that even the quickest packet of `step` waited in queues.
    pub fn queue_delay(&self, step: &Step) -> f32 {
        let delay = (step.rtt - self.base_rtt).max(0.0);
        let downstream = (step.downstream - self.base_downstream).clamp(0.0, delay);
        if self.at_sender && self.may_be_pacer(delay - downstream, step) {
            downstream
        } else {
            delay
        }
    }

    /// Whether a `delay` before the capture point could be the wait in a pacing sender's interface.
    pub fn may_be_pacer(&self, delay: f32, step: &Step) -> bool {
        self.segments_in(delay, step) < PACER_SEGMENTS
            || delay < PACER_SECONDS.min(self.base_rtt / 8.0)
    }

    /// The sender's own segments in that queue.
    pub fn queued_segments(&self, step: &Step) -> f32 {
        self.segments_in(self.queue_delay(step), step)
    }

    /// Whether the longest pause of `step` ended as an ACK arrived, and not by the sender's clock.
    pub fn resumes_on_ack(&self, step: &Step) -> bool {
        // Jitter on the way to the capture point adds to the lag.
        let tolerance = if self.at_sender { 0.03 } else { 0.15 };
        step.gap_lag <= tolerance * step.gap
    }

    /// Whether the sender stood still for a good part of `step`, until an ACK came. Some window
    /// held it then, and it did not keep the link busy.
    pub fn stalls(&self, step: &Step) -> bool {
        // With a guessed RTT, which ACK the sender had is a guess too.
        (step.basis != Basis::Guess || step.downstream >= step.rtt / 2.0)
            && step.gap >= (0.2 * step.duration).max(0.001)
            && self.segments_in(step.gap, step) - step.missed / self.segment >= 2.5
            && self.resumes_on_ack(step)
    }

    /// Whether a queue stood through all of `step`, so that the link was full. Jitter and delayed
    /// ACKs stay below these bounds.
    pub fn is_full(&self, step: &Step) -> bool {
        let (segments, growth) = (
            self.queued_segments(step),
            self.queue_delay(step) / self.base_rtt,
        );
        segments >= 2.0 && growth >= 0.25
            || segments >= PACER_SEGMENTS && growth >= 0.05 && !self.stalls(step)
    }
}

/// Whether the network signalled congestion in `step`, or the sender was repairing a loss.
pub(crate) fn is_disturbed(step: &Step) -> bool {
    step.loss || step.timeout || step.ecn_echo || step.recovering > 0.0
}
