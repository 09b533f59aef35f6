//! The segments that are not yet acknowledged: which are in flight, SACKed or lost.

use std::collections::{BTreeSet, VecDeque};

use super::choices::LossDetection;
use super::rtt::Rtt;
use crate::sim::Nanos;

/// RFC 5681's DupThresh.
const DUP_THRESH: u64 = 3;

/// How many segments had been delivered and lost at some moment, for BBR's samples of the rate.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DeliveryState {
    pub delivered: u64,
    pub lost: u64,
    /// When the latest delivery was, and when its segment had been sent.
    pub delivered_at: Nanos,
    pub first_sent_at: Nanos,
    /// Until this many segments are delivered, rate samples are limited by the application.
    pub app_limited_until: u64,
}

/// A segment's latest transmission. `start` and `end` are offsets into the stream.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sent {
    pub start: i64,
    pub end: i64,
    pub time: Nanos,
    pub resent: bool,
    /// The counts and the flight when the segment left.
    pub before: DeliveryState,
    pub flight: u64,
}

/// What one ACK delivered.
#[derive(Default)]
pub(super) struct Delivery {
    pub segments: u64,
    /// The delivered segment that was sent last.
    pub newest: Option<Sent>,
}

/// Segments are numbered from 0 in the order of the stream.
#[derive(Default)]
pub(super) struct Scoreboard {
    /// From the first unacknowledged segment on, which has the number `first`.
    segments: VecDeque<Sent>,
    first: u64,
    in_flight: BTreeSet<u64>,
    /// Taken as lost, and not yet sent again.
    lost: BTreeSet<u64>,
    /// Each transmission in order, until it is found delivered or lost.
    history: VecDeque<(u64, Nanos)>,
    /// The highest three segments SACKed, the highest last.
    highest_sacked: BTreeSet<u64>,
    /// When the latest-sent of the delivered segments left, and its number.
    rack: (Nanos, u64),
    /// Without SACK, each duplicate ACK stands for one segment that has left the network.
    duplicate_acks: u64,
    pub delivery_state: DeliveryState,
}

impl Scoreboard {
    /// RFC 6675's `pipe`, in segments.
    pub fn pipe(&self) -> u64 {
        (self.in_flight.len() as u64).saturating_sub(self.duplicate_acks)
    }

    /// The segments that are not cumulatively acknowledged.
    pub fn outstanding(&self) -> u64 {
        self.segments.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    pub fn has_lost(&self) -> bool {
        !self.lost.is_empty()
    }

    fn get(&mut self, number: u64) -> &mut Sent {
        &mut self.segments[(number - self.first) as usize]
    }

    fn record_sending(&mut self, number: u64, now: Nanos) -> Sent {
        if self.in_flight.is_empty() {
            (
                self.delivery_state.delivered_at,
                self.delivery_state.first_sent_at,
            ) = (now, now);
        }
        self.in_flight.insert(number);
        self.history.push_back((number, now));
        let (before, flight) = (self.delivery_state, self.pipe());
        let sent = self.get(number);
        (sent.time, sent.before, sent.flight) = (now, before, flight);
        *sent
    }

    pub fn send_new(&mut self, now: Nanos, start: i64, end: i64) {
        let before = DeliveryState::default();
        self.segments.push_back(Sent {
            start,
            end,
            time: now,
            resent: false,
            before,
            flight: 0,
        });
        self.record_sending(self.first + self.segments.len() as u64 - 1, now);
    }

    /// Sends the first lost segment again, or as a `probe` the last one in flight.
    pub fn resend(&mut self, now: Nanos, probe: bool) -> Option<Sent> {
        let number = if probe {
            *self.in_flight.last()?
        } else {
            self.lost.pop_first()?
        };
        self.get(number).resent = true;
        Some(self.record_sending(number, now))
    }

    fn deliver(&mut self, number: u64, now: Nanos, rtt: &Rtt, delivery: &mut Delivery) {
        if !self.in_flight.remove(&number) && !self.lost.remove(&number) {
            return;
        }
        let sent = *self.get(number);
        delivery.segments += 1;
        if delivery
            .newest
            .is_none_or(|newest| sent.time >= newest.time)
        {
            delivery.newest = Some(sent);
        }
        // An ACK that comes too soon after a retransmission is for the original.
        if !sent.resent || now - sent.time >= rtt.min {
            self.rack = self.rack.max((sent.time, number));
        }
    }

    /// Takes an ACK of everything before `ack`, with its SACK blocks. `duplicate` tells of a
    /// duplicate ACK on a connection without SACK.
    pub fn on_ack(
        &mut self,
        now: Nanos,
        ack: i64,
        blocks: impl Iterator<Item = (i64, i64)>,
        duplicate: bool,
        rtt: &Rtt,
    ) -> Delivery {
        let mut delivery = Delivery::default();
        while self.segments.front().is_some_and(|sent| sent.end <= ack) {
            self.deliver(self.first, now, rtt, &mut delivery);
            self.segments.pop_front();
            self.first += 1;
        }
        let counted = self.duplicate_acks.min(delivery.segments.saturating_sub(1));
        self.duplicate_acks = (self.duplicate_acks - counted + u64::from(duplicate))
            .min((self.segments.len() as u64).saturating_sub(1));
        delivery.segments = delivery.segments - counted + u64::from(duplicate);
        for (start, end) in blocks {
            let from = self.first + self.segments.partition_point(|sent| sent.start < start) as u64;
            let to = self.first + self.segments.partition_point(|sent| sent.end <= end) as u64;
            let range = from..to.max(from);
            let covered = self
                .in_flight
                .range(range.clone())
                .chain(self.lost.range(range));
            for number in covered.copied().collect::<Vec<_>>() {
                self.deliver(number, now, rtt, &mut delivery);
                self.highest_sacked.insert(number);
                if self.highest_sacked.len() as u64 > DUP_THRESH {
                    self.highest_sacked.pop_first();
                }
            }
        }
        self.delivery_state.delivered += delivery.segments;
        if let Some(newest) = delivery.newest {
            (
                self.delivery_state.delivered_at,
                self.delivery_state.first_sent_at,
            ) = (now, newest.time);
        }
        delivery
    }

    fn mark_lost(&mut self, number: u64) {
        if self.in_flight.remove(&number) {
            self.lost.insert(number);
            self.delivery_state.lost += 1;
        }
    }

    /// Marks what the SACKs show to be lost. Returns when RACK's timer is due, if it is set.
    pub fn find_losses(&mut self, now: Nanos, by: LossDetection, rtt: &Rtt) -> Option<Nanos> {
        while let Some(&(number, time)) = self.history.front() {
            if self.in_flight.contains(&number) && self.get(number).time == time {
                let sacked_past = self.highest_sacked.range(number..).count() as u64;
                let lost = match by {
                    _ if (time, number) >= self.rack => false,
                    LossDetection::DupThresh if self.get(number).resent => {
                        // RFC 6675 leaves a lost retransmission to the timer.
                        self.history.pop_front();
                        continue;
                    }
                    LossDetection::DupThresh => sacked_past >= DUP_THRESH,
                    LossDetection::Fack => {
                        self.highest_sacked.last() >= Some(&(number + DUP_THRESH))
                    }
                    LossDetection::Rack => {
                        let deadline = time + rtt.srtt + rtt.min / 4;
                        if sacked_past < DUP_THRESH && now < deadline {
                            return Some(deadline);
                        }
                        true
                    }
                };
                if !lost {
                    break;
                }
                self.mark_lost(number);
            }
            self.history.pop_front();
        }
        None
    }

    /// Without SACK the first segment is lost after three duplicate ACKs, or after a `partial` ACK
    /// in recovery (RFC 6582).
    pub fn find_loss_without_sack(&mut self, partial: bool) {
        let unrepaired = self.segments.front().is_some_and(|sent| !sent.resent);
        if unrepaired && (partial || self.duplicate_acks >= DUP_THRESH) {
            self.mark_lost(self.first);
        }
        self.history.clear();
    }

    /// After a timeout, everything in flight counts as lost.
    pub fn mark_all_lost(&mut self) {
        self.delivery_state.lost += self.in_flight.len() as u64;
        self.lost.append(&mut self.in_flight);
        self.duplicate_acks = 0;
    }

    /// After a spurious recovery, the segments that were taken as lost are in flight again.
    pub fn unmark_lost(&mut self) {
        for number in std::mem::take(&mut self.lost) {
            self.in_flight.insert(number);
            let time = self.get(number).time;
            self.history.push_back((number, time));
        }
    }
}
