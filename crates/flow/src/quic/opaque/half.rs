//! One direction's events, from the datagrams of both.

use whichcca_capture::Nanos;

use super::ack_clock::AckClock;
use super::ack_matcher::{AckMatcher, FullQueue};
use super::timeline::{Timeline, records_by};
use super::{Record, ack_sizes};
use crate::quic::events::{Answer, Events, Loss, Sent};
use crate::quic::segment_size;
use crate::quic::spin::Flip;
use crate::steps::{GUESS, REACTION};
use crate::time::SECOND;

/// The receiver's packets this long after the last data are not taken for ACKs of it.
const LONGEST_RTT: Nanos = 2 * SECOND;
/// This many unacknowledged records are carried into the next block.
const MAX_CARRIED: usize = 1 << 15;

#[derive(Clone, Debug, Default)]
pub(super) struct HalfConnection {
    /// The position after the last data.
    pub end: i64,
    last_sent: Option<Nanos>,
    /// The position after the newest data that was acknowledged.
    acked: i64,
    /// The last block's records after `acked`.
    unacked: Vec<Sent>,
    /// Marked packets that no answer has reported yet.
    marked: u16,
    /// Holes that are reported before this time belong to the last loss event.
    recovers_at: Nanos,
    full_queue: Option<FullQueue>,
}

impl HalfConnection {
    /// The events of what `side` sent. `legs` has the least time from the capture point to each side
    /// and back, and `flips` the receiver's flips of the spin bit.
    pub fn infer(
        &mut self,
        records: &[Record],
        side: usize,
        legs: [Option<Nanos>; 2],
        flips: &[Flip],
    ) -> Events {
        let mut events = Events {
            sent: std::mem::take(&mut self.unacked),
            ..Events::default()
        };
        let carried = events.sent.len();
        let sizes = self.gather(records, side, &mut events);
        let (upstream, downstream) = (legs[side].unwrap_or(GUESS), legs[1 - side]);
        // Beside the receiver, the ACKs come at once and show no queue.
        let base_rtt = downstream.filter(|&leg| leg > REACTION.max(upstream / 9));
        let losses = base_rtt.and_then(|base| self.match_acks(&mut events, &sizes, base, flips));
        let losses = losses.unwrap_or_else(|| {
            events.hides_flight = base_rtt.is_some();
            self.assume_no_queue(&mut events, downstream);
            // The queue that overflowed is taken to be as long as the path.
            let rtt = 2 * (upstream + downstream.unwrap_or(0));
            let size = segment_size::estimate(events.sent.iter().map(|sent| sent.len));
            let packets =
                |ack: usize| events.answers[ack].acked / i64::from(size.unwrap_or(u32::MAX));
            let by_numbers = |ack| ack_sizes::has_longer_numbers(packets(ack) as usize);
            let holes = ack_sizes::new_holes(&sizes).into_iter().enumerate();
            holes
                .filter_map(|(ack, is_new)| (is_new && !by_numbers(ack)).then_some((ack, rtt)))
                .collect()
        });
        for (ack, rtt) in losses {
            let is_timed = base_rtt.is_some() && !events.hides_flight;
            self.add_loss(&mut events, ack, rtt, is_timed);
        }
        let first_unacked = events.sent.partition_point(|sent| sent.end <= self.acked);
        self.unacked = events.sent
            [first_unacked.max(events.sent.len().saturating_sub(MAX_CARRIED))..]
            .to_vec();
        events.sent.drain(..carried);
        events
    }

    /// Sorts the records into data and answers, and gives the answers' lengths.
    fn gather(&mut self, records: &[Record], side: usize, events: &mut Events) -> Vec<u32> {
        let own = records
            .iter()
            .filter(|record| usize::from(record.side) == side && record.has_data)
            .count();
        if own == 0 && self.last_sent.is_none() {
            return Vec::new();
        }
        events.sent.reserve_exact(own);
        events.answers.reserve_exact(records.len() - own);
        let mut sizes = Vec::new();
        for &Record {
            time,
            len,
            side: from,
            has_data,
            is_marked,
        } in records
        {
            if usize::from(from) == side && has_data {
                (self.end, self.last_sent) = (self.end + i64::from(len), Some(time));
                self.marked = self.marked.saturating_add(is_marked.into());
                events.sent.push(Sent {
                    time,
                    end: self.end,
                    len,
                    ..Sent::default()
                });
            } else if usize::from(from) != side
                && self
                    .last_sent
                    .is_some_and(|last| time - last <= LONGEST_RTT)
            {
                ack_sizes::push(&mut sizes, len);
                events.answers.push(Answer {
                    time,
                    acked: self.end,
                    marked: std::mem::take(&mut self.marked),
                    is_reply: has_data,
                    ..Answer::default()
                });
            }
        }
        sizes
    }

    /// Fills in the answers from the ACK clock, if there is one. Gives the answers that began a loss
    /// event, each with its RTT.
    fn match_acks(
        &mut self,
        events: &mut Events,
        sizes: &[u32],
        base: Nanos,
        flips: &[Flip],
    ) -> Option<Vec<(usize, Nanos)>> {
        let Events { sent, answers, .. } = events;
        let size = segment_size::estimate(sent.iter().map(|sent| sent.len))?;
        let timeline = Timeline::new(sent, answers, sizes, base, size);
        let clock = AckClock::fit(&timeline, flips)?;
        let (acked, losses) = AckMatcher::run(&timeline, &clock, &mut self.full_queue);
        let totals = timeline.into_totals(clock.unit);
        let mut record = 0;
        for (answer, acked) in answers.iter_mut().zip(acked) {
            while record + 1 < sent.len() && totals[record + 1] < acked - 0.5 {
                record += 1;
            }
            let newest = &sent[record];
            // Only an offloaded record is acknowledged in parts.
            let rest = ((totals[record + 1] - acked).round().max(0.0) * f64::from(size)) as i64;
            let position = newest.end - rest.min(newest.len.into());
            answer.downstream = (position > self.acked).then(|| (answer.time - newest.time).max(0));
            self.acked = self.acked.max(position);
            answer.acked = self.acked;
        }
        let with_rtt = |ack: usize| (ack, answers[ack].downstream.unwrap_or(base));
        Some(losses.into_iter().map(with_rtt).collect())
    }

    /// Takes each answer to cover all the data that it can. Beside the receiver, it does.
    fn assume_no_queue(&mut self, events: &mut Events, downstream: Option<Nanos>) {
        let records: Vec<_> =
            records_by(&events.sent, &events.answers, downstream.unwrap_or(0)).collect();
        for (answer, records) in events.answers.iter_mut().zip(records) {
            let newest = events.sent[..records as usize].last();
            let position = newest.map_or(0, |newest| newest.end).min(answer.acked);
            answer.downstream =
                downstream.filter(|_| position > self.acked && !events.hides_flight);
            self.acked = self.acked.max(position);
            answer.acked = self.acked;
        }
    }

    /// The answer `ack` reported a hole, which the next data is taken to repair if it follows soon.
    fn add_loss(&mut self, events: &mut Events, ack: usize, rtt: Nanos, is_timed: bool) {
        let answer = events.answers[ack];
        let next = events.sent.partition_point(|sent| sent.time < answer.time);
        let follows = |repair: &&mut Sent| (repair.time - answer.time) / 2 <= rtt;
        if answer.time > self.recovers_at
            && let Some(repair) = events.sent.get_mut(next).filter(follows)
        {
            self.recovers_at = repair.time.saturating_add(rtt);
            repair.resent = repair.len.min(*segment_size::USUAL_SIZES.end());
            events.losses.push(Loss {
                at: repair.end - i64::from(repair.len),
                lost: is_timed.then_some((answer.acked, answer.time - rtt)),
                is_retransmission: false,
            });
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.unacked.capacity() * size_of::<Sent>()
    }
}
