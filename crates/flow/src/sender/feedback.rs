//! What the sender knew when it sent a segment: the ACKs that had reached it by then.

use std::collections::VecDeque;

use whichcca_capture::{Nanos, Timestamps};

use crate::packet::distance;
use crate::time::MICROSECOND;

/// How much a host's time to answer varies.
const HOST_JITTER: Nanos = 40 * MICROSECOND;

/// ACKs on their way to the sender. Past this, the oldest count as arrived.
const MAX_PENDING: usize = 1 << 18;

/// The receiver's state as one ACK gave it. Positions are offsets into the stream.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ack {
    pub time: Nanos,
    pub acked: i64,
    /// The highest byte acknowledged or SACKed so far.
    pub reached: i64,
    /// In bytes, or unscaled if the scale is unknown.
    pub window: u32,
    /// Its TSval.
    pub clock: Option<u32>,
    /// Its TSecr.
    pub echo: u32,
    /// Whether no earlier packet bore this TSval.
    pub first_of_tick: bool,
    pub ecn_echo: bool,
}

/// What the ACKs that arrived during a step brought.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct News {
    pub delivered: i64,
    pub acks: u32,
    pub ecn_echo: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Feedback {
    pending: VecDeque<Ack>,
    /// The last ACK that reached the sender.
    pub known: Ack,
    /// Whether any has.
    pub any_known: bool,
    pub news: News,
    /// The last echo, and the upstream leg as its first segment measured it.
    echo: Option<(u32, Nanos)>,
}

impl Feedback {
    #[inline(always)]
    pub fn push(&mut self, ack: Ack) {
        if self.pending.len() == MAX_PENDING {
            self.learn_while(|oldest, pending| pending == MAX_PENDING && oldest.time <= ack.time);
        }
        self.pending.push_back(ack);
    }

    #[inline(always)]
    fn learn_while(&mut self, arrived: impl Fn(&Ack, usize) -> bool) {
        while let Some(ack) = self
            .pending
            .front()
            .filter(|ack| arrived(ack, self.pending.len()))
        {
            let advance = ack.reached - self.known.reached;
            if self.any_known && advance > 0 {
                self.news.delivered += advance;
                self.news.acks += 1;
            }
            self.news.ecn_echo |= ack.ecn_echo;
            (self.known, self.any_known) = (*ack, true);
            self.pending.pop_front();
        }
    }

    /// Brings the sender up to a data segment with timestamps. Gives the upstream leg if
    /// this is the first with its echo.
    ///
    /// The echo proves which tick of the receiver's clock had arrived. Within that tick, an ACK
    /// had arrived if it was captured one upstream leg ago. But if rounds are `slow`, an ACK of data
    /// from the segment's own tick had not: that data was the head of the same burst, and found the
    /// queue empty.
    #[inline(always)]
    pub fn learn_by_echo(
        &mut self,
        now: Nanos,
        stamps: Timestamps,
        usual_leg: Nanos,
        slow: bool,
    ) -> Option<Nanos> {
        let echo = stamps.echo;
        let age = |ack: &Ack| ack.clock.map_or(1, |clock| distance(clock, echo));
        let mut sample = None;
        let leg = match self.echo {
            Some((last, leg)) if last == echo => leg,
            _ => {
                self.learn_while(|ack, _| age(ack) > 0);
                let first = self.pending.front().filter(|ack| age(ack) == 0);
                let leg = first.map_or(usual_leg, |ack| now - ack.time);
                sample = first.filter(|ack| ack.first_of_tick).map(|_| leg);
                self.echo = Some((echo, leg));
                leg
            }
        };

        let horizon = now - with_slack(leg.min(usual_leg.saturating_add(usual_leg / 4)));
        self.learn_while(|ack, _| {
            ack.time <= horizon && age(ack) >= 0 && !(slow && ack.echo == stamps.value)
        });
        sample
    }

    /// Brings the sender up to a data segment without timestamps.
    #[inline]
    pub fn learn_by_delay(&mut self, now: Nanos, leg: Nanos) {
        let horizon = now - with_slack(leg);
        self.learn_while(|ack, _| ack.time <= horizon);
    }

    pub fn heap_bytes(&self) -> usize {
        self.pending.capacity() * size_of::<Ack>()
    }
}

/// The leg varies a little. Taking an ACK as arrived too soon only lowers one sample of the
/// flight, whose largest counts, while taking it too late would raise that.
#[inline]
fn with_slack(leg: Nanos) -> Nanos {
    leg - leg / 1024 - (leg / 8).min(HOST_JITTER)
}
