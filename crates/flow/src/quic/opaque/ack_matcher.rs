//! Which data each ACK covers, by dead reckoning from the ACK clock.
//!
//! The ACK clock knows nothing of lost datagrams, so its estimate is corrected wherever the path shows
//! its queue:
//!
//! - No ACK covers data that left less than the base RTT ago.
//! - A pause in the data that comes back as a pause in the ACKs found the queue empty.
//! - While holes are reported in quick succession the queue is full, and so the RTT does not rise.
//! - A full queue is as long at each cut of the window as it was at the first loss.
//!
//! The thresholds were fitted on the lab's training transfers, against the flight that their secrets show.

use whichcca_capture::Nanos;

use super::ack_clock::AckClock;
use super::ack_sizes::{self, RANGE_BYTES};
use super::timeline::{Timeline, Unit, records_by};
use crate::quic::segment_size::ends_short;

/// This many new ranges within half a round trip are a queue that overflows.
const OVERFLOW_RANGES: u32 = 5;
/// Holes at most this many ACKs apart are one run of losses.
const RUN_ACKS: usize = 6;
/// A flight that falls below this share of itself was cut. Cubic keeps 0.7, and needs two rounds.
const CUT: f64 = 0.88;
/// A loss at an RTT within these shares of the full queue's is taken to have come at the full queue.
const NEAR_FULL: std::ops::Range<f64> = 0.8..1.3;
/// The uncertainty that each datagram adds, where a cut adds 1. A correction is spread
/// back over the ACKs in proportion to their uncertainty.
const UNCERTAINTY_PER_DATAGRAM: f64 = 1.0 / 2_000.0;
const UNCERTAINTY_PER_HOLE: f64 = 0.1;
/// Bounds the work for each ACK, however the times in a capture crowd together.
const MAX_RECORDS_SEARCHED: usize = 256;

/// By what factor the RTT may exceed that of a full queue.
struct Excess {
    /// If an overflow showed that RTT.
    proven: f64,
    unproven: f64,
}

/// The limit at an ACK that reports a hole.
const AT_HOLE: Excess = Excess {
    proven: 1.1,
    unproven: 1.5,
};
/// Not every hole shows, so there is a limit without one too.
const ANYWHERE: Excess = Excess {
    proven: 1.5,
    unproven: 4.0,
};

/// The RTT of a full queue, which holds from block to block.
#[derive(Clone, Copy, Debug)]
pub(super) struct FullQueue {
    rtt: Nanos,
    /// Whether an overflow showed it, and not just one loss, which may have been random.
    is_proven: bool,
}

/// The ACKs of one round trip.
#[derive(Clone, Copy, Default)]
struct Round {
    first_ack: usize,
    max_flight: f64,
}

pub(super) struct AckMatcher<'a> {
    timeline: &'a Timeline<'a>,
    clock: &'a AckClock,
    /// For each ACK so far, the data that it covers, in the clock's unit.
    acked: Vec<f64>,
    /// For each ACK, the most that it can cover.
    max_acked: Vec<f64>,
    /// For each ACK, its share of a later correction.
    uncertainty: Vec<f64>,
    /// The last ACK whose data is known and not just estimated.
    anchor: usize,
    full_queue: &'a mut Option<FullQueue>,
    /// The RTT at the queue's last overflow, and until when that overflow lasts.
    overflow_rtt: Nanos,
    overflow_until: Nanos,
    /// The ACKs that began a loss event.
    losses: Vec<usize>,
}

impl<'a> AckMatcher<'a> {
    /// Gives the data that each ACK covers, which never falls, and the ACKs that began a loss event.
    pub fn run(
        timeline: &'a Timeline<'a>,
        clock: &'a AckClock,
        full_queue: &'a mut Option<FullQueue>,
    ) -> (Vec<f64>, Vec<usize>) {
        let totals = timeline.totals(clock.unit);
        let max_acked = records_by(timeline.sent, timeline.answers, least_rtt(timeline));
        let mut matcher = Self {
            timeline,
            clock,
            acked: Vec::with_capacity(timeline.answers.len()),
            max_acked: max_acked.map(|records| totals[records as usize]).collect(),
            uncertainty: vec![UNCERTAINTY_PER_DATAGRAM * clock.per_ack; timeline.answers.len()],
            anchor: 0,
            full_queue,
            overflow_rtt: 0,
            overflow_until: Nanos::MIN,
            losses: Vec::new(),
        };
        // The round in progress, after up to three since the last cut.
        let (mut rounds, mut round, mut round_ends) = (Vec::new(), Round::default(), 0.0);
        for ack in 0..timeline.answers.len() {
            matcher.advance(ack);
            round.max_flight = round.max_flight.max(matcher.flight(ack));
            if matcher.acked[ack] > round_ends {
                rounds.push(std::mem::replace(
                    &mut round,
                    Round {
                        first_ack: ack,
                        max_flight: 0.0,
                    },
                ));
                if !clock.is_measured {
                    matcher.limit_to_full_queue(ack, ANYWHERE);
                }
                round_ends = timeline.sent_before(clock.unit, ack + 1);
                if let Some(&last) = rounds.last_chunk() {
                    let was_cut = matcher.find_cut(last, ack);
                    rounds.drain(..if was_cut { rounds.len() } else { 1 });
                }
            }
        }
        let mut highest = 0.0_f64;
        for (acked, &max_acked) in matcher.acked.iter_mut().zip(&matcher.max_acked) {
            highest = highest.max(acked.min(max_acked));
            *acked = highest;
        }
        matcher.losses.sort_unstable();
        (matcher.acked, matcher.losses)
    }

    /// The flight once the sender has answered this ACK.
    #[inline]
    fn flight(&self, ack: usize) -> f64 {
        self.timeline.sent_before(self.clock.unit, ack + 1) - self.acked[ack]
    }

    /// The RTT of an ACK that covers `acked`.
    fn rtt(&self, ack: usize, acked: f64) -> Nanos {
        let sent = self
            .timeline
            .time_of(self.clock.unit, acked.min(self.max_acked[ack]));
        (self.timeline.time(ack) - sent).max(self.timeline.base)
    }

    /// What an ACK covers if its RTT is `rtt`.
    fn acked_at(&self, ack: usize, rtt: Nanos) -> f64 {
        self.timeline
            .sent_by(self.clock.unit, self.timeline.time(ack) - rtt)
    }

    /// Estimates what the next ACK covers, and corrects the estimate where the queue shows.
    #[inline]
    fn advance(&mut self, ack: usize) {
        let before = self.acked.last().copied().unwrap_or(0.0);
        self.acked.push(before + self.clock.advances[ack]);
        if self.timeline.holes[ack] {
            self.on_hole(ack);
        }
        if self.clock.is_measured {
            return;
        }
        if self.timeline.time(ack) <= self.overflow_until {
            self.acked[ack] = self.acked[ack].max(self.acked_at(ack, self.overflow_rtt));
        }
        if let Some(unanswered) = self.unanswered_before_pause(ack) {
            self.correct(ack - 1, self.max_acked[ack - 1] - unanswered);
            self.acked[ack] = self.acked[ack - 1] + self.clock.per_ack;
            self.anchor = ack;
        }
        if self.acked[ack] >= self.max_acked[ack] {
            (self.acked[ack], self.anchor) = (self.max_acked[ack], ack);
        }
    }

    /// If the ACK ends a pause in which the queue was empty, the datagrams that had arrived
    /// without an ACK when it began.
    #[inline]
    fn unanswered_before_pause(&self, ack: usize) -> Option<f64> {
        let (timeline, gap) = (self.timeline, self.timeline.gap(ack));
        // All the data had time to arrive, and then the ACKs stopped for longer than they need.
        if gap >= timeline.base
            && self.max_acked[ack - 1] >= timeline.sent_before(self.clock.unit, ack - 1)
        {
            let last = timeline.sent[..timeline.records_before[ack - 1] as usize].last();
            let was_drained = last.is_some_and(|last| ends_short(last.len, timeline.segment_size));
            if was_drained || gap / 3 >= self.clock.usual_gap {
                return Some(0.0);
            }
        }
        self.echoes_pause(ack)
            .then(|| (self.clock.per_ack - 1.0) / 2.0)
    }

    /// Whether the ACK ends an unusual pause, one base RTT after the data ended one as long.
    #[inline]
    fn echoes_pause(&self, ack: usize) -> bool {
        let (timeline, usual, gap) = (self.timeline, self.clock.usual_gap, self.timeline.gap(ack));
        if gap as f64 <= (1.5 * self.clock.long_gap as f64).max(2.5 * usual as f64) {
            return false;
        }
        let latest = timeline.time(ack) - least_rtt(timeline);
        let earliest = latest.saturating_sub(timeline.base / 25 + usual + usual / 2);
        let [from, to] =
            [earliest, latest].map(|time| timeline.sent.partition_point(|it| it.time <= time));
        let mut pairs = timeline.sent[from.saturating_sub(1)..to]
            .windows(2)
            .take(MAX_RECORDS_SEARCHED);
        pairs.any(|pair| pair[1].time - pair[0].time >= gap - 2 * usual)
    }

    /// Takes an ACK that reports a new hole: counts the lost datagram, and looks for an overflow.
    #[cold]
    fn on_hole(&mut self, ack: usize) {
        let (timeline, now) = (self.timeline, self.timeline.time(ack));
        self.uncertainty[ack] += UNCERTAINTY_PER_HOLE;
        let first = self.first_of_run(ack, 0);
        // A lone hole may be a number that the sender skipped.
        if first < ack && !self.clock.is_measured {
            self.acked[ack] += self.uncounted_per_loss();
            let rtt = self.rtt(first - 1, self.acked[first - 1]);
            self.full_queue.get_or_insert(FullQueue {
                rtt,
                is_proven: false,
            });
        }
        let rtt = self.rtt(ack, self.acked[ack]);
        let earlier = timeline
            .answers
            .partition_point(|it| it.time < now - rtt / 2);
        let before = timeline.sizes[earlier.saturating_sub(1)..ack]
            .iter()
            .rev()
            .take(MAX_RECORDS_SEARCHED)
            .min();
        let growth =
            ack_sizes::settled(timeline.sizes, ack).saturating_sub(*before.unwrap_or(&u32::MAX));
        if growth >= OVERFLOW_RANGES * RANGE_BYTES {
            if now > self.overflow_until {
                let first = self.first_of_run(ack, earlier);
                self.overflow_rtt = self.rtt(first - 1, self.acked[first - 1]);
                self.losses.push(first);
            }
            let rtt = self.overflow_rtt;
            // An ACK frame has room for only so many ranges, and the losses go on for a round trip.
            self.overflow_until = now.saturating_add(rtt.saturating_mul(2));
            self.uncertainty[ack] += 1.0;
            if self.full_queue.is_none_or(|full| !full.is_proven) {
                *self.full_queue = Some(FullQueue {
                    rtt,
                    is_proven: true,
                });
            }
        } else if !self.clock.is_measured {
            self.limit_to_full_queue(ack, AT_HOLE);
        }
    }

    /// A sender that does not slow down for losses would seem to grow by them without end.
    fn limit_to_full_queue(&mut self, ack: usize, excess: Excess) {
        if let Some(full) = *self.full_queue
            && let factor = if full.is_proven {
                excess.proven
            } else {
                excess.unproven
            }
            && self.rtt(ack, self.acked[ack]) as f64 > full.rtt as f64 * factor
        {
            self.correct(ack, self.acked_at(ack, full.rtt));
        }
    }

    /// What a lost datagram adds to the data covered. A count of ACKs has already gained about
    /// that much from the ACK that the hole brought forward, unless every datagram gets one.
    fn uncounted_per_loss(&self) -> f64 {
        f64::from(self.clock.unit == Unit::LinkTime || self.clock.per_ack < 1.5)
    }

    /// The first of the holes that lead up to the one at `ack`, each close behind the last.
    fn first_of_run(&self, ack: usize, earliest: usize) -> usize {
        let mut first = ack;
        for before in (earliest.max(1)..ack).rev().take(MAX_RECORDS_SEARCHED) {
            if first - before > RUN_ACKS {
                break;
            } else if self.timeline.holes[before] {
                first = before;
            }
        }
        first
    }

    /// Tells whether the flight fell after a hole in three `rounds` that end at the ACK `now`.
    fn find_cut(&mut self, rounds: [Round; 3], now: usize) -> bool {
        let [first, second, third] = rounds.map(|round| round.max_flight);
        if second >= CUT * first - 0.5 && third >= CUT * first.max(second) - 0.5 {
            return false;
        }
        let from = rounds[0].first_ack;
        let peak = (from..now).map(|ack| self.flight(ack)).fold(0.0, f64::max);
        let top = (from..now)
            .rfind(|&ack| self.flight(ack) >= 0.95 * peak - 0.5)
            .unwrap_or(from);
        let until = now.min(top + (rounds[1].first_ack - from) / 4 + 3);
        let holes = (from.max(1)..until).filter(|&ack| self.may_report_hole(ack));
        let Some(loss) = holes.min_by_key(|ack| ack.abs_diff(top)) else {
            return false;
        };
        let loss = self.first_of_run(loss, from);
        self.losses.push(loss);
        if !self.clock.is_measured {
            self.anchor_cut(loss, now);
        }
        true
    }

    /// Where old ranges leave the frame as a new one comes, it grows less, but it still comes early.
    fn may_report_hole(&self, ack: usize) -> bool {
        let is_early =
            self.clock.per_ack > 1.8 && self.timeline.gap(ack) < self.clock.usual_gap / 5 * 3;
        self.timeline.holes[ack] || is_early && ack_sizes::growth(self.timeline.sizes, ack) > 0
    }

    /// Takes the queue to have been full just before the ACK `loss`, and counts the lost datagram.
    fn anchor_cut(&mut self, loss: usize, now: usize) {
        let (before, reckoned) = (loss - 1, self.acked[loss - 1]);
        let rtt = self.rtt(before, reckoned);
        let full = self.full_queue.get_or_insert(FullQueue {
            rtt,
            is_proven: false,
        });
        if !full.is_proven && rtt as f64 > full.rtt as f64 * NEAR_FULL.end {
            full.rtt = rtt;
        }
        let full_rtt = full.rtt;
        if before >= self.anchor {
            if rtt as f64 > full_rtt as f64 * NEAR_FULL.start {
                self.correct(before, self.acked_at(before, full_rtt));
            }
            let shift = self.acked[before] - reckoned + self.uncounted_per_loss();
            for ack in loss..=now {
                self.acked[ack] = (self.acked[ack] + shift).min(self.max_acked[ack]);
            }
        }
        for uncertainty in &mut self.uncertainty[loss..=now] {
            *uncertainty += 1.0 / (now + 1 - loss) as f64;
        }
    }

    /// Sets what `ack` covers to `acked`, and spreads the error back to the last anchor.
    fn correct(&mut self, ack: usize, acked: f64) {
        let since = self.anchor + 1..ack + 1;
        if since.is_empty() {
            return;
        }
        let per_uncertainty =
            (acked - self.acked[ack]) / self.uncertainty[since.clone()].iter().sum::<f64>();
        let mut uncertainty = 0.0;
        for ack in since {
            uncertainty += self.uncertainty[ack];
            self.acked[ack] += per_uncertainty * uncertainty;
        }
        self.anchor = ack;
    }
}

/// The handshake's packets are large and its ends are busy, so later ones can be a little quicker.
fn least_rtt(timeline: &Timeline<'_>) -> Nanos {
    timeline.base - timeline.base / 50
}
