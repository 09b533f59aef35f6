//! The events of a connection whose secrets are known, from its frames.

mod history;
mod opener;
mod streams;

use whichcca_capture::Nanos;
use whichcca_quic::{Ack, ConnectionId, Frame, Packet, TransportParameters, packets};

use self::history::{History, Numbered};
use self::opener::{Opened, Opener};
use self::streams::{Novelty, Streams};
use super::events::{Answer, Echo, Events, Loss, Sent};
use super::segment_size::NEARLY_FULL;
use super::unlock::Unlocked;
use super::{CLIENT, SERVER};
use crate::Direction;
use crate::time::MICROSECOND;

/// No receiver holds an ACK for longer (RFC 9000, section 18.2).
const MAX_ACK_DELAY_MICROSECONDS: u64 = 1_000 << 14;
/// An ACK further past the packets captured is false, as a cut packet's frames can be.
const MAX_UNSEEN_PACKETS: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct Decrypted {
    openers: [Opener; 2],
    halves: [Half; 2],
    /// Connection ids that were given out, with the side that may send to each.
    pub new_ids: Vec<(usize, ConnectionId)>,
    pub is_closed: bool,
}

/// One direction.
#[derive(Clone)]
struct Half {
    events: Events,
    history: History,
    streams: Streams,
    /// That of the ACKs which this direction's receiver sends.
    ack_delay_exponent: u8,
    /// The highest packet number captured, and the highest acknowledged.
    largest: Option<u64>,
    largest_acked: Option<u64>,
    /// The position after the last packet, and after the newest that was acknowledged.
    end: i64,
    acked: i64,
    /// Bytes since the last new data whose frames are unknown.
    unread: u64,
    /// Whether the snap length has cut packets off an offloaded record, so that a leap in the
    /// numbers proves nothing.
    lacks_numbers: bool,
    /// The receiver's count of marked packets.
    marked: Option<u64>,
    retransmissions: u64,
    reordered: u64,
    missed: u64,
}

/// What the frames of one packet said of its own direction.
#[derive(Default)]
struct Contents {
    has_data: bool,
    novelty: Novelty,
    /// The stream and offset of its first new data.
    first_new: Option<(u64, u64)>,
}

impl Decrypted {
    pub fn new(unlocked: Unlocked, from_start: bool) -> Self {
        let half = |side: usize| Half::new(side, unlocked.parameters[1 - side], from_start);
        Self {
            halves: [CLIENT, SERVER].map(half),
            openers: [CLIENT, SERVER]
                .map(|side| Opener::new(unlocked.keys[side].clone(), unlocked.expected[side])),
            new_ids: Vec::new(),
            is_closed: false,
        }
    }

    /// Takes a record of `len` bytes from `side`, whose 1-RTT packets have ids of `id_len` bytes.
    pub fn push(
        &mut self,
        side: usize,
        time: Nanos,
        len: u32,
        captured: &[u8],
        id_len: Option<usize>,
    ) {
        let Some(Packet::Short { mut captured, len }) = packets(captured, len as usize).last()
        else {
            return;
        };
        let [client, server] = &mut self.halves;
        let (own, peer) = match side {
            CLIENT => (client, server),
            _ => (server, client),
        };
        let (opener, mut rest) = (&mut self.openers[side], len);
        let first_sent = own.events.sent.len();
        while let Some(Opened {
            number,
            len,
            frames,
        }) = id_len.and_then(|id_len| opener.open(captured, rest, id_len, own.largest_acked))
        {
            let is_late = own.largest.is_some_and(|largest| number < largest);
            let mut contents = Contents::default();
            let mut answer = None;
            for frame in frames {
                match frame {
                    Frame::Stream {
                        id,
                        offset,
                        len,
                        fin,
                    } => {
                        let novelty = own.streams.on_data(id, offset, len, fin, is_late);
                        contents.add(novelty, (id, offset));
                        if novelty.begins_loss {
                            let lost = own.history.turn_of(id, offset);
                            own.events.losses.push(Loss {
                                at: own.end,
                                lost,
                                is_retransmission: true,
                            });
                        }
                    }
                    Frame::Datagram(len) => {
                        own.streams.on_datagram(len);
                        contents.has_data = true;
                    }
                    Frame::Ack(ack) => answer = peer.on_ack(time, &ack).or(answer),
                    Frame::MaxData(limit) => peer.streams.on_max_data(limit),
                    Frame::MaxStreamData { id, limit } => {
                        peer.streams.on_max_stream_data(id, limit)
                    }
                    Frame::NewConnectionId(id) => self.new_ids.push((1 - side, id)),
                    Frame::Close => self.is_closed = true,
                    _ => {}
                }
            }
            // The peer's downstream leg is this direction's upstream leg, with its queue.
            let leg = answer.and_then(|answer: Answer| answer.downstream);
            own.events.echoes.extend(leg.map(|leg| Echo { time, leg }));
            peer.on_answer(time, answer, contents.has_data);
            // A cut packet can hide new data behind a retransmission.
            if len > captured.len() && contents.first_new.is_none() {
                own.unread += len as u64;
            }
            own.on_packet(number, time, len as u32, &contents, first_sent);
            captured = captured.get(len..).unwrap_or_default();
            rest -= len;
        }
        own.lacks_numbers |= (1..len).contains(&rest);
        if rest >= NEARLY_FULL as usize || rest < len {
            own.on_unread(time, rest as u32, first_sent);
        }
    }

    /// The events since the last call, by side.
    pub fn take_events(&mut self) -> [Events; 2] {
        self.halves
            .each_mut()
            .map(|half| std::mem::take(&mut half.events))
    }

    pub fn heap_bytes(&self) -> usize {
        let of_half = |half: &Half| {
            half.events.heap_bytes() + half.history.heap_bytes() + half.streams.heap_bytes()
        };
        size_of::<Self>() + self.halves.iter().map(of_half).sum::<usize>()
    }

    /// Fills in what only the frames tell of what `side` sent.
    pub fn report(&self, side: usize, direction: &mut Direction) {
        let half = &self.halves[side];
        direction.bytes = half.streams.bytes;
        direction.missed_bytes = half.missed;
        direction.retransmissions = half.retransmissions;
        direction.retransmitted_bytes = half.streams.resent_bytes;
        direction.reordered = half.reordered;
    }
}

impl Contents {
    #[inline]
    fn add(&mut self, novelty: Novelty, place: (u64, u64)) {
        self.has_data = true;
        self.novelty.resent += novelty.resent;
        self.novelty.skipped += novelty.skipped;
        if novelty.resent == 0 {
            self.first_new
                .get_or_insert((place.0, place.1 - novelty.skipped));
        }
    }
}

impl Half {
    fn new(side: usize, receiver: Option<TransportParameters>, from_start: bool) -> Self {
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

    /// Takes a packet of the record whose events start at `first_sent`.
    #[inline]
    fn on_packet(
        &mut self,
        number: u64,
        time: Nanos,
        len: u32,
        contents: &Contents,
        first_sent: usize,
    ) {
        if self.largest.is_some_and(|largest| number <= largest) {
            self.reordered += 1;
            self.history.on_late(number);
            return;
        }
        let after_gap = self.largest.replace(number).map_or(number, |it| it + 1);
        // Data that was skipped is in flight all the same, unless it was already counted unread.
        let lacking = if self.lacks_numbers {
            0
        } else {
            number - after_gap
        };
        let most = lacking.saturating_mul(u16::MAX.into()).min(u32::MAX.into());
        let skipped = contents
            .novelty
            .skipped
            .saturating_sub(self.unread)
            .min(most) as u32;
        let start = self.end;
        if contents.has_data {
            if contents.first_new.is_some() {
                self.unread = 0;
            }
            self.end += i64::from(skipped);
            let is_resent = contents.novelty.resent > 0;
            self.retransmissions += u64::from(is_resent);
            self.add_sent(time, len, if is_resent { len } else { 0 }, first_sent);
        }
        self.history.push(Numbered {
            number,
            time,
            start,
            end: self.end,
            first_new: contents.first_new,
            skipped,
            unread: 0,
        });
    }

    /// Takes the end of a record, which the snap length cut or which no key opened, for new data.
    fn on_unread(&mut self, time: Nanos, len: u32, first_sent: usize) {
        if len > 0 {
            self.unread += u64::from(len);
            self.add_sent(time, len, 0, first_sent);
            self.history.on_unread(time, len);
        }
    }

    /// The packets of one offloaded record make one event, as one offloaded segment does in TCP.
    #[inline]
    fn add_sent(&mut self, time: Nanos, len: u32, resent: u32, first_sent: usize) {
        if self.events.sent.len() == first_sent {
            self.events.sent.push(Sent {
                time,
                ..Sent::default()
            });
        }
        self.end += i64::from(len);
        let sent = &mut self.events.sent[first_sent];
        (sent.end, sent.credit_used) = (self.end, self.streams.credit_used());
        sent.len += len;
        sent.resent += resent;
    }

    /// Takes an ACK frame of this direction's packets. `None` if it tells nothing new.
    #[inline]
    fn on_ack(&mut self, time: Nanos, ack: &Ack<'_>) -> Option<Answer> {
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
    fn on_answer(&mut self, time: Nanos, ack: Option<Answer>, is_reply: bool) {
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
