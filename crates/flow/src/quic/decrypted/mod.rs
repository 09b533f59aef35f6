//! The events of a connection whose secrets are known, from its frames.

mod half;
mod history;
mod opener;
mod streams;

use whichcca_capture::Nanos;
use whichcca_quic::{ConnectionId, Frame, Packet, packets};

use self::half::{Contents, Half};
use self::opener::{Opened, Opener};
use super::events::{Answer, Echo, Events, Loss};
use super::segment_size::NEARLY_FULL;
use super::unlock::Unlocked;
use super::{CLIENT, SERVER};
use crate::Direction;

#[derive(Clone)]
pub(super) struct Decrypted {
    openers: [Opener; 2],
    halves: [Half; 2],
    /// Connection ids that were given out, with the side that may send to each.
    pub new_ids: Vec<(usize, ConnectionId)>,
    pub is_closed: bool,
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
