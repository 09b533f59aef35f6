//! One direction's events, from its own packets and its receiver's frames.

use whichcca_capture::Nanos;
use whichcca_quic::{Ack, TransportParameters};

use super::decryptor::Hints;
use super::history::{History, SentPacket};
use super::streams::{StreamData, Streams};
use crate::quic::events::{Answer, Events, Loss, Sent};
use crate::time::MICROSECOND;

/// No receiver holds an ACK for longer (RFC 9000, section 18.2).
const MAX_ACK_DELAY_MICROSECONDS: u64 = 1_000 << 14;
/// An ACK further past the packets captured is false, as a cut packet's frames can be.
const MAX_UNSEEN_PACKETS: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct HalfConnection {
    pub events: Events,
    history: History,
    pub streams: Streams,
    /// The exponent of the delays in the receiver's ACK frames.
    ack_delay_exponent: u8,
    /// The highest packet number captured, and the highest acknowledged.
    pub largest: Option<u64>,
    largest_acked: Option<u64>,
    /// The position after the last packet, and after the newest that was acknowledged.
    end: i64,
    acked: i64,
    /// Bytes since the last new data whose frames are unknown.
    pub unread: u64,
    /// Whether the snap length has cut packets off an offloaded record, so that a leap in the
    /// numbers proves nothing.
    pub lacks_numbers: bool,
    /// The receiver's count of marked packets.
    marked: Option<u64>,
    pub retransmissions: u64,
    pub reordered: u64,
    pub missed: u64,
}

/// What the frames of one packet said of its own direction.
#[derive(Default)]
pub(super) struct PacketData {
    pub has_data: bool,
    /// Whether any of its stream data was sent before.
    is_resent: bool,
    /// The stream data before it that the capture has not seen.
    skipped: u64,
    /// The stream and offset of its first new data.
    pub first_new: Option<(u64, u64)>,
}

impl PacketData {
    #[inline]
    pub fn add(&mut self, data: StreamData, stream: u64, offset: u64) {
        self.has_data = true;
        self.is_resent |= data.resent > 0;
        self.skipped += data.skipped;
        if data.resent == 0 {
            self.first_new
                .get_or_insert((stream, offset - data.skipped));
        }
    }
}

impl HalfConnection {
    pub fn new(side: usize, receiver: Option<TransportParameters>, from_start: bool) -> Self {
        let exponent = receiver.map(|receiver| receiver.ack_delay_exponent);
        Self {
            events: Events::default(),
            history: History::default(),
            streams: Streams::new(side, receiver, from_start),
            ack_delay_exponent: exponent.unwrap_or(TransportParameters::DEFAULT_ACK_DELAY_EXPONENT),
            largest: None,
            largest_acked: None,
            end: 0,
            acked: 0,
            unread: 0,
            lacks_numbers: false,
            marked: from_start.then_some(0),
            retransmissions: 0,
            reordered: 0,
            missed: 0,
        }
    }

    #[inline]
    pub fn hints(&self) -> Hints {
        Hints {
            largest_acked: self.largest_acked,
            next_data: self.streams.next_data(),
        }
    }

    /// Takes the retransmission that begins a loss event, before the packet that carries it.
    #[cold]
    pub fn on_loss(&mut self, stream: u64, offset: u64) {
        self.events.losses.push(Loss {
            at: self.end,
            lost: self.history.first_sending(stream, offset),
            is_retransmission: true,
        });
    }

    pub fn heap_bytes(&self) -> usize {
        self.events.heap_bytes() + self.history.heap_bytes() + self.streams.heap_bytes()
    }

    /// Takes a packet of the record whose events start at `first_event`.
    #[inline]
    pub fn on_packet(
        &mut self,
        number: u64,
        time: Nanos,
        len: u32,
        data: &PacketData,
        first_event: usize,
    ) {
        if self.largest.is_some_and(|largest| number <= largest) {
            self.reordered += 1;
            self.history.on_late(number);
            return;
        }
        let after_gap = self.largest.replace(number).map_or(number, |it| it + 1);
        // Data that was skipped is in flight all the same, unless it was already counted unread.
        let missing_packets = if self.lacks_numbers {
            0
        } else {
            number - after_gap
        };
        let max_skipped = missing_packets
            .saturating_mul(u16::MAX.into())
            .min(u32::MAX.into());
        let skipped = data.skipped.saturating_sub(self.unread).min(max_skipped) as u32;
        let start = self.end;
        if data.has_data {
            if data.first_new.is_some() {
                self.unread = 0;
            }
            self.end += i64::from(skipped);
            self.retransmissions += u64::from(data.is_resent);
            let resent = if data.is_resent { len } else { 0 };
            self.add_sent(time, len, resent, first_event);
        }
        self.history.push(SentPacket {
            number,
            time,
            start,
            end: self.end,
            first_new: data.first_new,
            skipped,
            unread: 0,
        });
    }

    /// Takes the end of a record, which the snap length cut or which no key opened, for new data.
    pub fn on_unread(&mut self, time: Nanos, len: u32, first_event: usize) {
        if len > 0 {
            self.unread += u64::from(len);
            self.add_sent(time, len, 0, first_event);
            self.history.on_unread(time, len);
        }
    }

    /// The packets of one offloaded record make one event, as one offloaded segment does in TCP.
    #[inline]
    fn add_sent(&mut self, time: Nanos, len: u32, resent: u32, first_event: usize) {
        if self.events.sent.len() == first_event {
            self.events.sent.push(Sent {
                time,
                ..Sent::default()
            });
        }
        self.end += i64::from(len);
        let sent = &mut self.events.sent[first_event];
        (sent.end, sent.credit_used) = (self.end, self.streams.credit_used());
        sent.len += len;
        sent.resent += resent;
    }

    /// Takes an ACK frame of this direction's packets. `None` if it tells nothing new.
    #[inline]
    pub fn on_ack(&mut self, time: Nanos, ack: &Ack<'_>) -> Option<Answer> {
        let is_old = self
            .largest_acked
            .is_some_and(|largest| ack.largest <= largest);
        if is_old
            || self
                .largest
                .is_some_and(|largest| ack.largest > largest + MAX_UNSEEN_PACKETS)
        {
            return None;
        }
        self.largest_acked = Some(ack.largest);
        let newest = self.history.on_ack(ack, |packet| {
            self.missed += u64::from(packet.skipped);
            let sent = &mut self.events.sent;
            let place = sent.partition_point(|sent| sent.end < packet.end);
            if let Some(sent) = sent.get_mut(place).filter(|sent| sent.time == packet.time) {
                sent.missed = sent.missed.saturating_add(packet.skipped);
            }
        });
        let delay = ack.delay.min(MAX_ACK_DELAY_MICROSECONDS) << self.ack_delay_exponent;
        let delay = delay.min(MAX_ACK_DELAY_MICROSECONDS) as Nanos * MICROSECOND;
        let before = ack.marked.and_then(|now| self.marked.replace(now));
        let marked = before
            .zip(ack.marked)
            .map_or(0, |(before, now)| now.saturating_sub(before));
        self.acked = self.acked.max(newest.map_or(0, |it| it.end));
        Some(Answer {
            downstream: newest
                .and_then(|it| it.time)
                .map(|sent| (time - sent - delay).max(0)),
            marked: marked.try_into().unwrap_or(u16::MAX),
            ..Answer::default()
        })
    }

    /// Takes any packet from the receiver, after its frames.
    #[inline]
    pub fn on_answer(&mut self, time: Nanos, ack: Option<Answer>, is_reply: bool) {
        let (acked, credit) = (self.acked, self.streams.credit());
        // The packets of a download say nothing new about the request before it.
        let is_same = |last: &Answer| (last.acked, last.credit) == (acked, credit);
        if ack.is_none() && acked == self.end && self.events.answers.last().is_some_and(is_same) {
            return;
        }
        self.events.answers.push(Answer {
            time,
            acked,
            credit,
            is_reply,
            ..ack.unwrap_or_default()
        });
    }
}
