//! What the sender knew when it sent a segment: the ACKs that had reached it by then.

use std::hint::cold_path;

use whichcca_capture::{Nanos, Timestamps};

use super::echoes::Echoes;
use super::ecn;
use crate::queue::Queue;
use crate::steps::{Delivery, with_slack};
use crate::tcp::seq::ticks_between;

/// ACKs on their way to the sender. Past this, the oldest count as arrived.
const MAX_PENDING: usize = 1 << 18;

/// The receiver's state as an ACK gave it. Positions are offsets into the stream.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct AckState {
    pub time: Nanos,
    pub snd_una: i64,
    /// The highest byte acknowledged or SACKed so far.
    pub snd_fack: i64,
    /// In bytes, or unscaled if the scale is unknown.
    pub rwnd: u32,
}

/// An ACK on its way to the sender.
#[derive(Clone, Copy, Debug)]
pub(super) struct PendingAck {
    pub state: AckState,
    pub timestamps: Option<Timestamps>,
    /// Whether no earlier packet bore its TSval.
    pub first_of_tick: bool,
    /// The bytes that it reports as marked, or [`ecn::ALL`].
    pub marked: u16,
}

impl PendingAck {
    /// How many ticks before `tsecr` the ACK was sent; 1 if it bears no timestamp.
    #[inline(always)]
    fn age(&self, tsecr: u32) -> i64 {
        self.timestamps
            .map_or(1, |own| ticks_between(own.value, tsecr))
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Feedback {
    pending: Queue<PendingAck>,
    /// The last ACK that reached the sender.
    pub known: AckState,
    /// Whether any has.
    pub any_known: bool,
    pub delivery: Delivery,
    /// The last echo, and the upstream leg as its first segment measured it.
    echo: Option<(u32, Nanos)>,
    /// The TSval of the receiver's last packet.
    pub receiver_tsval: Option<u32>,
    pub echoes: Echoes,
}

impl Feedback {
    #[inline(always)]
    pub fn push(&mut self, ack: PendingAck) {
        if self.pending.len() == MAX_PENDING {
            cold_path();
            self.learn_if(|_| true);
        }
        self.pending.push(ack);
    }

    /// Lets the oldest ACK reach the sender if it has `arrived`, and tells whether it did.
    #[inline(always)]
    fn learn_if(&mut self, arrived: impl Fn(&PendingAck) -> bool) -> bool {
        let Some(ack) = self.pending.front().filter(|ack| arrived(ack)) else {
            return false;
        };
        let advance = ack.state.snd_fack - self.known.snd_fack;
        if !self.any_known {
            cold_path();
            self.any_known = true;
        } else if advance > 0 {
            self.delivery.delivered += advance;
            self.delivery.acks += 1;
        }
        if ack.marked > 0 {
            cold_path();
            self.delivery.ecn_echo = true;
            self.delivery.marked += match ack.marked {
                ecn::ALL => advance,
                bytes => bytes.into(),
            };
        }
        self.delivery.rwnd_low = self.delivery.rwnd_low.min(ack.state.rwnd);
        self.delivery.rwnd_high = self.delivery.rwnd_high.max(ack.state.rwnd);
        self.known = ack.state;
        self.pending.pop();
        true
    }

    /// Whether a data packet's `tsecr` is to be taken as an echo.
    #[inline(always)]
    pub fn believes(&mut self, tsecr: u32) -> bool {
        self.echo.is_some_and(|(last, _)| last == tsecr)
            || self.echoes.admit(tsecr, self.receiver_tsval)
    }

    /// Stops believing the echoes until they move on. Tells whether they were believed.
    pub fn distrust_echoes(&mut self) -> bool {
        let stuck = self.echo.take().and(self.receiver_tsval);
        stuck
            .inspect(|&tsval| self.echoes.on_stuck(tsval))
            .is_some()
    }

    /// When the oldest ACK was captured that the sender has not heard.
    pub fn oldest_pending(&self) -> Option<Nanos> {
        self.pending.front().map(|ack| ack.state.time)
    }

    /// When the first ACK after `time` was captured, of those that the sender has not heard.
    pub fn first_after(&self, time: Nanos) -> Option<Nanos> {
        let place = self.pending.partition_point(|ack| ack.state.time <= time);
        self.pending.get(place).map(|ack| ack.state.time)
    }

    /// The most that a sender with these `timestamps` may have known to be acknowledged: also by
    /// the ACKs of the tick that it echoes, if they were captured by `horizon`.
    pub fn most_acked(&self, timestamps: Option<Timestamps>, horizon: Nanos) -> i64 {
        let may_have_arrived = |ack: &PendingAck| {
            ack.state.time <= horizon && timestamps.is_some_and(|it| ack.age(it.echo) >= 0)
        };
        let arrived = &self.pending[..self.pending.partition_point(may_have_arrived)];
        arrived.last().map_or(&self.known, |ack| &ack.state).snd_una
    }

    /// Brings the sender up to a data segment with timestamps. Gives the upstream leg if
    /// this is the first with its echo.
    ///
    /// The echo proves which tick of the receiver's clock had arrived. Within that tick, an ACK
    /// had arrived if it was captured one upstream leg ago. But with `long_rounds`, an ACK of data
    /// from the segment's own tick had not: that data was the head of the same burst, and found the
    /// queue empty.
    #[inline(always)]
    pub fn learn_by_echo(
        &mut self,
        now: Nanos,
        stamps: Timestamps,
        usual_leg: Nanos,
        long_rounds: bool,
    ) -> Option<Nanos> {
        let (leg, sample) = match self.echo {
            Some((last, leg)) if last == stamps.echo => (leg, None),
            _ => self.learn_tick(now, stamps.echo, usual_leg),
        };
        let horizon = now - with_slack(leg.min(usual_leg + (usual_leg >> 2)));
        while self.learn_if(|ack| {
            ack.state.time <= horizon
                && ack.age(stamps.echo) >= 0
                && !(long_rounds && ack.timestamps.map_or(0, |own| own.echo) == stamps.value)
        }) {}
        sample
    }

    /// Takes a new echo. Gives the upstream leg, and the same again if it is a sound sample.
    #[inline(always)]
    fn learn_tick(&mut self, now: Nanos, echo: u32, usual_leg: Nanos) -> (Nanos, Option<Nanos>) {
        cold_path();
        while self.learn_if(|ack| ack.age(echo) > 0) {}
        let first = self.pending.front().filter(|ack| ack.age(echo) == 0);
        let leg = first.map_or(usual_leg, |ack| now - ack.state.time);
        self.echo = Some((echo, leg));
        (leg, first.filter(|ack| ack.first_of_tick).map(|_| leg))
    }

    /// Brings the sender up to a data segment without timestamps.
    #[inline(always)]
    pub fn learn_by_delay(&mut self, now: Nanos, leg: Nanos) {
        let horizon = now - with_slack(leg);
        while self.learn_if(|ack| ack.state.time <= horizon) {}
    }

    pub fn heap_bytes(&self) -> usize {
        self.pending.heap_bytes()
    }
}
