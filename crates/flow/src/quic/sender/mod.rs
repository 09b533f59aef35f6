//! One direction of a connection as its sender saw it: each answer counts from the moment that it
//! reached the sender.

mod credit;
mod pauses;
mod upstream;

use whichcca_capture::Nanos;
use whichcca_quic::MIN_INITIAL_DATAGRAM;

use self::credit::Credit;
use self::upstream::Upstream;
use super::events::{Answer, Events, Loss, Sent};
use super::segment_size;
use crate::queue::Queue;
use crate::steps::{
    Delivery, HandshakeTimes, Intervals, REACTION, RttEstimator, StepBuilder, mark_missing_steps,
    with_slack,
};
use crate::{CaptureFault, Direction, Settings};

/// Answers on their way to the sender. Past this, the oldest count as arrived.
const MAX_PENDING: usize = 1 << 16;

#[derive(Clone)]
pub(super) struct Sender {
    segment_size: Option<u32>,
    /// The time of the first data.
    first_sent: Nanos,
    /// The last record with data.
    last: Option<Sent>,
    /// The data in flight just after it left.
    last_flight: i64,
    /// Answers that passed the capture point, and have yet to reach the sender.
    pending: Queue<Answer>,
    /// The last answer that reached the sender and told it something new.
    known: Answer,
    /// How many answers have acknowledged more since the last data.
    acks_in_gap: u32,
    acks_seen: bool,
    /// Whether this block's answers show the flight, and whether those of any block did.
    shows_flight: bool,
    has_shown_flight: bool,
    /// The moving mean of the gap after a full datagram, in nanoseconds.
    spacing: f32,
    delivery: Delivery,
    /// Whether a reply has reached the sender since its last data.
    was_prompted: bool,
    /// The step in progress is over when the sender hears of a later position than this.
    step_began: i64,
    /// Consecutive steps with much data and no ACK.
    unheard_steps: u32,
    lacks_acks: bool,
    /// Loss recovery lasts until this position is acknowledged (RFC 9002, section 7.3.2).
    recover: i64,
    /// The bytes retransmitted so far. A position less these is an offset into the data.
    resent: i64,
    loss_events: u64,
    timeouts: u64,
    ecn_echoes: u64,
    credit: Credit,
    upstream: Upstream,
    rtt: RttEstimator,
    steps: StepBuilder,
    intervals: Option<Intervals>,
}

impl Sender {
    /// The legs are the times from the capture point to the sender and to the receiver, and back.
    pub fn new(upstream: Option<Nanos>, downstream: Option<Nanos>, settings: &Settings) -> Self {
        Self {
            segment_size: None,
            first_sent: 0,
            last: None,
            last_flight: 0,
            pending: Queue::default(),
            known: Answer::default(),
            acks_in_gap: 0,
            acks_seen: false,
            shows_flight: true,
            has_shown_flight: false,
            spacing: 0.0,
            delivery: Delivery::default(),
            was_prompted: false,
            step_began: 0,
            unheard_steps: 0,
            lacks_acks: false,
            recover: 0,
            resent: 0,
            loss_events: 0,
            timeouts: 0,
            ecn_echoes: 0,
            credit: Credit::default(),
            upstream: Upstream::default(),
            rtt: RttEstimator::new(HandshakeTimes {
                upstream,
                downstream,
                whole: None,
            }),
            steps: StepBuilder::new(settings.max_steps, true),
            intervals: settings.intervals.then(Intervals::default),
        }
    }

    /// Takes the next block of events.
    pub fn replay(&mut self, events: Events) {
        let lengths = events.sent.iter().map(|sent| sent.len);
        self.segment_size = segment_size::estimate(lengths).or(self.segment_size);
        self.acks_seen |= !events.answers.is_empty();
        self.shows_flight = !events.hides_flight;
        self.has_shown_flight |= self.shows_flight;
        self.upstream
            .begin_block(events.upstream_samples, &events.sent, &mut self.rtt);
        let mut answers = events.answers.into_iter().peekable();
        let mut losses = events.losses.into_iter().peekable();
        for sent in events.sent {
            while let Some(answer) = answers.next_if(|answer| answer.time <= sent.time) {
                self.on_answer(answer);
            }
            self.on_sent(sent, losses.next_if(|loss| loss.at < sent.end));
        }
        answers.for_each(|answer| self.on_answer(answer));
    }

    fn segment_size(&self) -> u32 {
        self.segment_size.unwrap_or(MIN_INITIAL_DATAGRAM)
    }

    /// Takes an answer at the capture point.
    #[inline]
    fn on_answer(&mut self, answer: Answer) {
        self.ecn_echoes += u64::from(answer.marked > 0);
        let rtt = answer
            .downstream
            .and_then(|leg| self.rtt.on_downstream(leg));
        if let Some(intervals) = &mut self.intervals {
            intervals.on_ack(answer.time, answer.acked, self.credit.window().into());
            rtt.inspect(|&rtt| intervals.on_rtt(answer.time, rtt));
        }
        if self.pending.len() == MAX_PENDING {
            self.hear_until(self.pending[0].time, Nanos::MAX);
        }
        self.pending.push(answer);
    }

    /// Lets the answers reach the sender that were captured by `horizon` and acknowledge nothing past
    /// the position `sent`. A coarse clock can give data and its ACK the same time.
    #[inline]
    fn hear_until(&mut self, horizon: Nanos, sent: i64) {
        while let Some(&answer) = self
            .pending
            .front()
            .filter(|it| it.time <= horizon && it.acked <= sent)
        {
            self.pending.pop();
            let advance = answer.acked - self.known.acked;
            let (segment_size, delivery) = (self.segment_size(), &mut self.delivery);
            delivery.delivered += advance;
            delivery.acks += u32::from(advance > 0);
            delivery.marked += i64::from(answer.marked) * i64::from(segment_size);
            delivery.ecn_echo |= answer.marked > 0;
            delivery.replies += u32::from(answer.is_reply);
            self.acks_in_gap += u32::from(advance > 0);
            self.was_prompted |= answer.is_reply;
            self.credit
                .on_answer(&answer, &self.last.unwrap_or_default(), delivery);
            if advance > 0 || answer.credit != self.known.credit {
                self.known = answer;
            }
        }
    }

    #[inline]
    fn on_sent(&mut self, sent: Sent, loss: Option<Loss>) {
        let now = sent.time;
        let gap = self.last.map_or(0, |last| now - last.time);
        if self.rtt.seeks_sender() {
            let first = self
                .pending
                .partition_point(|answer| answer.time <= now - gap);
            let delay = self.pending.get(first).map(|answer| now - answer.time);
            self.rtt.on_resumed(gap, delay);
        }
        let leg = self.upstream.at(now, &mut self.rtt);
        self.hear_until(now - with_slack(leg), sent.end - i64::from(sent.len));
        self.pass_time(&sent, gap);
        if let Some(loss) = loss {
            self.on_loss(&sent, loss);
        }
        if sent.resent > 0 {
            self.resent += i64::from(sent.resent);
            self.steps.on_retransmission(sent.resent);
        }
        if sent.missed > 0 {
            self.steps
                .on_missed(self.steps.count() as u32, sent.missed.into());
        }
        self.steps.on_packet(now, sent.len, false);
        let flight = self.acks_seen.then(|| self.measure_flight(&sent, leg));
        if self.known.acked < self.recover && (self.acks_seen || sent.resent > 0) {
            self.steps.on_recovering();
        }
        if let Some(intervals) = &mut self.intervals {
            intervals.on_data(now, sent.end, sent.len, flight);
        }
        (self.last, self.was_prompted, self.acks_in_gap) = (Some(sent), false, 0);
    }

    /// Whatever lies below the newest packet acknowledged has arrived or is lost, as in FACK.
    #[inline]
    fn measure_flight(&mut self, sent: &Sent, leg: Nanos) -> i64 {
        let flight = sent.end - self.known.acked;
        self.last_flight = flight;
        if self.shows_flight {
            self.steps.on_flight(flight);
        }
        self.steps.on_outstanding(flight);
        self.steps
            .on_clocked(sent.time - self.known.time - REACTION <= leg);
        if let Some((wanted, window)) = self.credit.on_sent(sent, self.segment_size()) {
            self.steps.on_rwnd(wanted, window);
        }
        flight
    }

    #[cold]
    fn on_loss(&mut self, sent: &Sent, loss: Loss) {
        self.loss_events += 1;
        self.recover = sent.end;
        let position = loss.lost.map_or(self.known.acked, |(position, _)| position);
        self.steps
            .on_loss(position - self.resent, loss.lost.map(|(_, time)| time));
        if loss.is_retransmission && self.follows_timeout(sent) {
            self.timeouts += 1;
            self.steps.on_timeout();
        } else if let Some((position, first_sent)) = loss.lost {
            self.steps
                .on_repair(sent.time - first_sent, loss.at - position);
            self.rtt.on_repair(sent.time - first_sent);
        }
    }

    /// Keeps at most `max_steps` from now on, and as many RTT samples.
    pub fn thin_to(&mut self, max_steps: usize) {
        self.steps.thin_to(max_steps);
        self.rtt.thin_to(max_steps);
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.pending.heap_bytes()
            + self.upstream.heap_bytes()
            + self.rtt.heap_bytes()
            + self.steps.heap_bytes()
            + self.intervals.as_ref().map_or(0, Intervals::heap_bytes)
    }

    /// Fills in `direction`, which has its counts of bytes and says whether it was decrypted.
    pub fn finish(self, direction: &mut Direction) {
        direction.data_span = self.last.map(|last| (self.first_sent, last.time));
        direction.acks_seen = self.acks_seen;
        direction.loss_events = self.loss_events;
        direction.timeouts = self.timeouts;
        direction.ecn_echoes = self.ecn_echoes;
        direction.flight_max = self.steps.flight_max().map(|flight| flight as u64);
        direction.segment_size = self.segment_size;
        direction.rounds = self.steps.count() as u64;
        direction.window_guessed = direction.is_opaque();
        direction.intervals = self.intervals.map(Intervals::finish).unwrap_or_default();
        let (steps, limited) = self.steps.finish();
        direction.limits = limited.shares(&steps, self.acks_seen && !direction.is_opaque(), false);
        direction.steps = steps;
        self.rtt.finish(direction);
        let hiding = direction
            .steps
            .iter()
            .filter(|step| direction.hides_queue(step));
        direction.rtt_is_floor =
            2 * hiding.count() > direction.steps.len() || !self.has_shown_flight;
        if direction.rtt_is_floor {
            direction.flight_max = None;
        }
        if direction.missed_bytes > 0 {
            direction.faults.insert(CaptureFault::MissingData);
            mark_missing_steps(&mut direction.steps);
        }
        if self.lacks_acks {
            direction.faults.insert(CaptureFault::MissingAcks);
            direction.flight_max = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MILLISECOND;

    const RTT: Nanos = 40 * MILLISECOND;

    /// One datagram in each round trip, as a capture at the sender shows it.
    fn rounds(count: i64) -> Events {
        let sent = |round| Sent {
            time: round * RTT,
            end: (round + 1) * 1_200,
            len: 1_200,
            ..Sent::default()
        };
        let answer = |round| Answer {
            time: round * RTT,
            acked: round * 1_200,
            downstream: Some(RTT),
            ..Answer::default()
        };
        Events {
            sent: (0..count).map(sent).collect(),
            answers: (1..=count).map(answer).collect(),
            ..Events::default()
        }
    }

    #[test]
    fn a_last_block_that_is_too_short_to_show_the_flight_leaves_that_of_the_others() {
        let mut sender = Sender::new(Some(0), Some(RTT), &Settings::default());
        sender.replay(rounds(20));
        sender.replay(Events {
            hides_flight: true,
            ..Events::default()
        });
        let mut direction = Direction::default();
        sender.finish(&mut direction);
        assert_eq!(direction.flight_max, Some(1_200));
        assert!(direction.loaded_rtt().is_some());
    }
}
