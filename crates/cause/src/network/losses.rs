//! What a flow's loss events have in common.

use whichcca_flow::Step;

use crate::path::Path;
use crate::statistics::{median, peak_rate, quantile, share};

/// Medians are over the loss events.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Losses {
    pub events: usize,
    pub queue_hidden: bool,
    /// The queue just before a loss, in the sender's own segments.
    pub queued_segments: f32,
    /// That queue's delay as a share of the lowest RTT.
    queue_growth: f32,
    /// How much more of the sender's bursts was queued then than usually.
    pub burst_segments: f32,
    /// The segments lost in an event.
    pub segments: f32,
    /// Those segments as a share of the flight.
    flight_share: f32,
    /// The share of events that lost a single segment.
    singles: f32,
    /// The share of segments lost, leaving out the overshoot of slow start.
    pub rate: f32,
    /// How many losses that rate predicts before the first one came.
    overdue: f32,
    /// The range of the flights before a loss, without the outliers, over their median.
    flight_spread: f32,
    /// The highest rate at which the path delivered, in bytes a second.
    pub peak_rate: f32,
}

/// One loss event: the two steps that sent the lost data, and the segments that were repaired.
struct Event<'a> {
    before: &'a [Step],
    step: &'a Step,
    segments: f32,
}

impl Event<'_> {
    fn most(&self, measure: impl Fn(&Step) -> f32) -> f32 {
        self.before.iter().map(measure).fold(0.0, f32::max)
    }
}

fn events<'a>(path: &Path<'a>) -> Vec<Event<'a>> {
    let mut events: Vec<Event<'_>> = Vec::new();
    for (at, step) in path.steps.iter().enumerate() {
        if step.loss {
            let before = &path.steps[at.saturating_sub(1)..=at];
            events.push(Event {
                before,
                step,
                segments: 0.0,
            });
        }
        if let Some(event) = events.last_mut() {
            event.segments += step.resent / path.segment;
        }
    }
    events
}

impl Losses {
    /// `None` for a flow without losses.
    pub fn of(path: &Path<'_>) -> Option<Self> {
        let events = events(path);
        let first = events.first()?.step;
        let usual = |measure: &dyn Fn(&Event<'_>) -> f32| median(events.iter().map(measure));
        let rate = path.steps.iter().map(|step| step.sent).sum::<f32>()
            / path.steps.iter().map(|step| step.duration).sum::<f32>();
        let in_segments = |seconds: f32| seconds * rate / path.segment;
        let queue = if path.hides_queue(first) {
            // A hole takes one RTT to repair, with the queue, and the wait for duplicate ACKs.
            let delays = events
                .iter()
                .map(|event| event.step.repair_delay)
                .filter(|&delay| delay > 0.0);
            let wait = (3.0 * path.segment / rate).min(path.base_rtt / 4.0);
            quantile(delays, 0.3).map_or(0.0, |delay| (delay - path.base_rtt - wait).max(0.0))
        } else {
            usual(&|event| event.most(|step| path.queue_delay(step)))?
        };
        let quiet_rtt = quantile(path.steps.iter().map(|step| step.rtt_mean), 0.2)?;
        let flight = |share| {
            quantile(
                events.iter().map(|event| event.most(|step| step.flight)),
                share,
            )
        };

        // Slow start ends in the loss of much of a window, whatever the cause.
        let settled = events
            .get(2)
            .filter(|_| events.len() >= 5)
            .map_or(0, |event| event.step.index);
        let later = || path.steps.iter().filter(|step| step.index >= settled);
        let loss_rate = later().map(|step| step.resent).sum::<f32>()
            / later().map(|step| step.sent).sum::<f32>();
        Some(Self {
            events: events.len(),
            queue_hidden: path.hides_queue(first),
            queued_segments: in_segments(queue),
            queue_growth: queue / path.base_rtt,
            burst_segments: in_segments(
                usual(&|event| event.most(|step| step.rtt_mean))? - quiet_rtt,
            ),
            segments: usual(&|event| event.segments)?,
            flight_share: usual(&|event| {
                event.segments * path.segment / event.most(|step| step.flight)
            })?,
            singles: share(&events, |event| event.segments < 1.5),
            rate: loss_rate,
            overdue: first.lost_byte as f32 / path.segment * loss_rate,
            flight_spread: (flight(0.85)? - flight(0.15)?) / flight(0.5)?,
            peak_rate: peak_rate(path.steps),
        })
    }

    /// Whether the RTT had risen when the losses came.
    pub fn follow_a_queue(&self) -> bool {
        self.queue_growth >= 0.3 || self.queued_segments >= 3.0 || self.burst_segments >= 3.0
    }

    /// Whether the capture would show a queue, and shows not even a segment's worth.
    pub fn meet_no_queue(&self) -> bool {
        !self.queue_hidden && self.queued_segments < 0.7 && self.burst_segments < 0.7
    }

    /// Whether the losses are too many at a time, or too long in coming, for chance. An empty
    /// bucket drops all the excess of a round trip, and a full one lets the start through.
    pub fn come_in_clusters(&self) -> bool {
        let heavy = self.rate >= 0.06 && (self.singles <= 0.6 || self.came_late());
        let large = self.segments >= 3.5 && self.flight_share >= 0.15 && self.singles <= 0.25;
        self.events >= 4 && (heavy || large)
    }

    /// Whether the first loss came far later than their rate predicts.
    pub fn came_late(&self) -> bool {
        self.overdue >= 4.0
    }

    /// Whether each loss came at about the same flight, which then is what the path holds.
    pub fn come_at_one_window(&self) -> bool {
        self.events >= 5 && self.flight_spread <= 0.22 || self.events <= 2 && self.segments >= 5.0
    }
}
