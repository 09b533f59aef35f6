//! The events of a connection whose secrets are known, from its frames.

mod decryptor;
mod half;
mod history;
mod streams;

use whichcca_capture::Nanos;
use whichcca_quic::{ConnectionId, Frame, short_packets};

use self::decryptor::{Decryptor, Unread};
use self::half::{HalfConnection, PacketData};
use super::events::{Answer, Events, UpstreamSample};
use super::key_search::FoundKeys;
use super::segment_size::NEARLY_FULL;
use super::{CLIENT, SERVER};
use crate::Direction;

#[derive(Clone)]
pub(super) struct Decrypted {
    decryptors: [Decryptor; 2],
    halves: [HalfConnection; 2],
    /// Connection ids that were given out, with the side that may send to each.
    pub new_ids: Vec<(usize, ConnectionId)>,
    pub is_closed: bool,
}

impl Decrypted {
    pub fn new(found: FoundKeys, from_start: bool) -> Self {
        let half = |side: usize| HalfConnection::new(side, found.parameters[1 - side], from_start);
        Self {
            halves: [CLIENT, SERVER].map(half),
            decryptors: [CLIENT, SERVER]
                .map(|side| Decryptor::new(found.keys[side].clone(), found.expected[side])),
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
        let Some((captured, len)) = short_packets(captured, len as usize) else {
            return;
        };
        let [client, server] = &mut self.halves;
        let (own, peer) = match side {
            CLIENT => (client, server),
            _ => (server, client),
        };
        let first_event = own.events.sent.len();
        let mut rest = len;
        if let Some(id_len) = id_len {
            let mut unread = Unread {
                captured,
                len,
                id_len,
                is_rest: false,
            };
            while unread.len > 0
                && let Some(packet) = self.decryptors[side].next(&mut unread, own.hints())
            {
                let is_late = own.largest.is_some_and(|largest| packet.number < largest);
                let (mut data, mut answer) = (PacketData::default(), None);
                for frame in packet.frames {
                    match frame {
                        Frame::Stream {
                            id,
                            offset,
                            len,
                            fin,
                        } => {
                            let kind = own.streams.on_data(id, offset, len, fin, is_late);
                            data.add(kind, id, offset);
                            if kind.begins_loss {
                                own.on_loss(id, offset);
                            }
                        }
                        Frame::Datagram(len) => {
                            own.streams.on_datagram(len);
                            data.has_data = true;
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
                if let Some(leg) = answer.and_then(|answer: Answer| answer.downstream) {
                    own.events
                        .upstream_samples
                        .push(UpstreamSample { time, leg });
                }
                peer.on_answer(time, answer, data.has_data);
                // A cut packet can hide new data behind a retransmission.
                if packet.is_cut && data.first_new.is_none() {
                    own.unread += packet.len as u64;
                }
                own.on_packet(packet.number, time, packet.len as u32, &data, first_event);
            }
            rest = unread.len;
        }
        own.lacks_numbers |= (1..len).contains(&rest);
        if rest >= NEARLY_FULL as usize || rest < len {
            own.on_unread(time, rest as u32, first_event);
        }
    }

    /// The events since the last call, by side.
    pub fn take_events(&mut self) -> [Events; 2] {
        self.halves
            .each_mut()
            .map(|half| std::mem::take(&mut half.events))
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>()
            + self
                .halves
                .iter()
                .map(HalfConnection::heap_bytes)
                .sum::<usize>()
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
