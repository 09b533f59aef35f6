//! The data that was sent lately, which gives RTT samples and tells retransmissions from copies.

use std::collections::VecDeque;
use std::hint::cold_path;

use whichcca_capture::Nanos;

use crate::queue::Queue;
use crate::tcp::Packet;

/// Unacknowledged packets that are remembered; past this the oldest give no RTT sample.
const MAX_OUTSTANDING: usize = 1 << 18;
/// Without ACKs nothing clears them, and they only serve to recognise copies.
const MAX_OUTSTANDING_UNACKED: usize = 1 << 10;
/// Retransmissions that are searched for the original of a copy.
const SEARCHED_RESENDS: usize = 64;
/// Delivered packets that are remembered for their copies' sake, at first and at most.
const FEW_DELIVERED: usize = 8;
const MAX_DELIVERED: usize = 1 << 12;

/// A data packet. Positions are offsets into the stream.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sent {
    pub time: Nanos,
    pub end: i64,
    pub length: u32,
    pub tsval: Option<u32>,
    pub ip_id: u16,
}

impl Sent {
    #[inline]
    pub fn new(packet: &Packet, end: i64) -> Self {
        Self {
            time: packet.time,
            end,
            length: packet.payload,
            tsval: packet.tsval(),
            ip_id: packet.ip_id,
        }
    }

    #[inline]
    pub fn start(&self) -> i64 {
        self.end - i64::from(self.length)
    }

    fn holds(&self, offset: i64) -> bool {
        (self.start()..self.end).contains(&offset)
    }
}

#[derive(Clone, Debug)]
pub(super) struct History {
    /// First sendings that no ACK or SACK has passed, in order.
    outstanding: Queue<Sent>,
    /// The retransmissions of about the last RTT, in order of time.
    recent: VecDeque<Sent>,
    recent_bytes: i64,
}

impl History {
    pub fn new() -> Self {
        let mut outstanding = Queue::default();
        outstanding.remembered = FEW_DELIVERED;
        Self {
            outstanding,
            recent: VecDeque::new(),
            recent_bytes: 0,
        }
    }

    /// Takes a packet that raises `snd_max`.
    #[inline(always)]
    pub fn on_new(&mut self, sent: Sent, acks_seen: bool) {
        let count = self.outstanding.len();
        if count >= MAX_OUTSTANDING_UNACKED {
            cold_path();
            if !acks_seen || count >= MAX_OUTSTANDING {
                self.outstanding.pop();
            }
        }
        self.outstanding.push(sent);
    }

    /// Passes what lies below `offset`, and gives the packet that holds the byte before it.
    #[inline(always)]
    pub fn on_delivered(&mut self, offset: i64) -> Option<Sent> {
        loop {
            let sent = *self.outstanding.front()?;
            if sent.end <= offset {
                self.outstanding.pop();
            }
            if sent.end >= offset {
                return (sent.start() < offset).then_some(sent);
            }
        }
    }

    /// Acknowledged data came again. In case such packets are late copies, more are remembered.
    pub fn on_acknowledged_again(&mut self) {
        let remembered = &mut self.outstanding.remembered;
        *remembered = (*remembered * 2).min(MAX_DELIVERED);
    }

    /// The remembered packets that carried the byte at `offset`: the first, and perhaps `resends_too`.
    pub fn sendings(&self, offset: i64, resends_too: bool) -> impl Iterator<Item = &Sent> {
        let searched = if resends_too { SEARCHED_RESENDS } else { 0 };
        let resends = self.recent.iter().rev().take(searched);
        let first = holder(self.outstanding.with_remembered(), offset);
        first
            .into_iter()
            .chain(resends.filter(move |resend| resend.holds(offset)))
    }

    /// When the byte at `offset` was first sent, if nothing later is known to have arrived.
    pub fn first_sent(&self, offset: i64) -> Option<Nanos> {
        holder(&self.outstanding, offset).map(|first| first.time)
    }

    /// Where the data begins that was first sent after `time`, if any is outstanding.
    pub fn sent_after(&self, time: Nanos) -> Option<i64> {
        let place = self.outstanding.partition_point(|sent| sent.time <= time);
        self.outstanding.get(place).map(Sent::start)
    }

    pub fn on_retransmission(&mut self, sent: Sent) {
        self.recent.push_back(sent);
        self.recent_bytes += i64::from(sent.length);
    }

    /// The payload retransmitted in the `rtt` before `now`.
    #[inline(always)]
    pub fn resent_lately(&mut self, now: Nanos, rtt: impl Fn() -> Nanos) -> i64 {
        if self.recent_bytes != 0 {
            self.forget_resends(now.saturating_sub(rtt()));
        }
        self.recent_bytes
    }

    #[cold]
    #[inline(never)]
    fn forget_resends(&mut self, until: Nanos) {
        while let Some(old) = self
            .recent
            .front()
            .filter(|old| old.time <= until || self.recent.len() > MAX_OUTSTANDING)
        {
            self.recent_bytes -= i64::from(old.length);
            self.recent.pop_front();
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.outstanding.heap_bytes() + self.recent.capacity() * size_of::<Sent>()
    }
}

fn holder(packets: &[Sent], offset: i64) -> Option<&Sent> {
    let place = packets.partition_point(|sent| sent.end <= offset);
    packets.get(place).filter(|sent| sent.holds(offset))
}
