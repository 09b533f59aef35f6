//! The two senders of a connection: each packet is one's data and the other's feedback.

use whichcca_capture::{Flags, Nanos};

use super::Packet;
use super::copies::Copies;
use super::handshake::Handshake;
use super::sender::Sender;
use super::state::State;
use crate::{DataKind, Direction, Settings};

/// Every packet raises `packets` and `payload_bytes`. They are not neighbours, because the compiler
/// would then add them as one vector, which is slower.
#[derive(Clone, Debug, Default)]
struct Counts {
    packets: u64,
    copies: u64,
    payload_bytes: u64,
    ecn_marks: u64,
}

#[derive(Clone)]
pub(crate) struct Duplex {
    handshake: Handshake,
    counts: [Counts; 2],
    copies: [Copies; 2],
    senders: [Sender; 2],
    copies_seen: bool,
}

impl Duplex {
    pub fn new(handshake: Handshake, settings: &Settings) -> Self {
        Self {
            counts: Default::default(),
            copies: Default::default(),
            senders: [
                Sender::new(&handshake, 0, settings),
                Sender::new(&handshake, 1, settings),
            ],
            copies_seen: false,
            handshake,
        }
    }

    pub fn push_all(&mut self, mut packets: &mut [Packet], state: &mut State) {
        while !packets.is_empty() {
            let mut taken = 0;
            if state.is_calm() {
                taken = self.push_ordinary(packets, state.last);
                state.last = packets[..taken]
                    .last()
                    .map_or(state.last, |packet| packet.time);
            }
            let Some((packet, rest)) = packets[taken..].split_first_mut() else {
                return;
            };
            state.note(packet);
            self.push_any(packet);
            packets = rest;
        }
    }

    /// Takes packets for as long as they are ordinary and in order of time after `last`, and gives
    /// their number. It is never inlined, so that the analysis is one loop with no tests of flags.
    #[inline(never)]
    fn push_ordinary(&mut self, packets: &[Packet], mut last: Nanos) -> usize {
        for packet in packets {
            if !packet.is_ordinary() || packet.time < last {
                return packets.element_offset(packet).unwrap_or(0);
            }
            last = packet.time;
            // With the side a constant, every field is at a fixed place.
            match packet.side() {
                0 => self.push(0, packet),
                _ => self.push(1, packet),
            }
        }
        packets.len()
    }

    #[inline(never)]
    fn push_any(&mut self, packet: &Packet) {
        self.push(packet.side(), packet);
    }

    #[inline(always)]
    fn push(&mut self, side: usize, packet: &Packet) {
        let counts = &mut self.counts[side];
        counts.packets += 1;
        counts.payload_bytes += u64::from(packet.payload);
        let [first, second] = &mut self.senders;
        let (own, peer) = if side == 1 {
            (second, first)
        } else {
            (first, second)
        };
        let copies = &mut self.copies[side];
        let is_data = packet.payload > 0 && !packet.has(Flags::RST);
        if copies.is_copy(packet, self.copies_seen)
            || is_data && own.on_data(packet, copies.ip_ids_vary) == DataKind::Copy
        {
            counts.copies += 1;
            self.copies_seen = true;
            return;
        }
        counts.ecn_marks += u64::from(packet.is_congested());
        if packet.has(Flags::FIN) {
            own.on_fin(packet);
        }
        if packet.has(Flags::ACK)
            && !packet.has(Flags::RST)
            && let Some(leg) = peer.on_ack(packet)
        {
            own.on_reverse_leg(leg);
        }
    }

    pub fn payload_bytes(&self) -> u64 {
        self.counts.iter().map(|counts| counts.payload_bytes).sum()
    }

    pub fn client(&self) -> Option<usize> {
        self.handshake.client
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.senders.iter().map(Sender::heap_bytes).sum::<usize>()
    }

    pub fn finish(self) -> [Direction; 2] {
        let direction = |side: usize, sender: Sender| {
            let (counts, end) = (&self.counts[side], &self.handshake.ends[side]);
            if counts.packets == 0 {
                return Direction::default();
            }
            Direction {
                packets: counts.packets,
                payload_bytes: counts.payload_bytes,
                duplicates: counts.copies,
                ecn_marks: counts.ecn_marks,
                syn: end.syn,
                window_scale: end.window_scale,
                ..sender.finish()
            }
        };
        let [first, second] = self.senders;
        [direction(0, first), direction(1, second)]
    }
}
