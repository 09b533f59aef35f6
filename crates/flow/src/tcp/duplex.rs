//! The two senders of a connection: each packet is one's data and the other's feedback.

use whichcca_capture::{Flags, Nanos, Repairs, SynOptions};

use super::Packet;
use super::clock::LEAP;
use super::copies::{Copies, CopiesSeen};
use super::handshake::Handshake;
use super::sender::Sender;
use super::seq::SeqNumber;
use super::skew::Skew;
use super::state::State;
use crate::{CaptureFault, DataKind, Direction, Settings};

/// Every packet raises `packets` and `payload_bytes`. They are not neighbours, because the compiler
/// would then add them as one vector, which is slower.
#[derive(Clone, Debug, Default)]
struct Counts {
    packets: u64,
    copies: u64,
    payload_bytes: u64,
    ecn_marks: u64,
    repairs: Repairs,
}

impl Counts {
    #[inline(always)]
    fn add(&mut self, packet: &Packet) {
        self.packets += 1;
        self.payload_bytes += u64::from(packet.payload);
        self.repairs |= packet.repairs;
    }
}

#[derive(Clone)]
pub(crate) struct Duplex {
    handshake: Handshake,
    counts: [Counts; 2],
    copies: [Copies; 2],
    senders: [Sender; 2],
    copies_seen: CopiesSeen,
    skew: Option<Box<Skew>>,
}

impl Duplex {
    /// Reads a connection's opening `packets`, whose times do not run backwards.
    pub fn open(
        packets: &mut [Packet],
        syns: [Option<SynOptions>; 2],
        settings: &Settings,
    ) -> Self {
        let skew = Skew::measure(packets);
        let handshake = match &skew {
            Some(skew) => Handshake::read(&skew.corrected(packets), syns),
            None => Handshake::read(packets, syns),
        };
        handshake.mark_foreign(packets);
        let mut duplex = Self {
            counts: Default::default(),
            copies: Default::default(),
            senders: [
                Sender::new(&handshake, 0, settings),
                Sender::new(&handshake, 1, settings),
            ],
            copies_seen: CopiesSeen::default(),
            skew: skew.map(Box::new),
            handshake,
        };
        packets.iter().for_each(|packet| duplex.push_any(packet));
        duplex
    }

    pub(super) fn push_all(&mut self, mut packets: &mut [Packet], state: &mut State) {
        while !packets.is_empty() {
            let mut taken = 0;
            if state.is_calm() && self.skew.is_none() {
                taken = self.push_ordinary(packets, state.clock.last);
                if let Some(last) = packets[..taken].last() {
                    state.clock.advance(last);
                }
            }
            let Some((packet, rest)) = packets[taken..].split_first_mut() else {
                return;
            };
            state.note(packet);
            self.push_any(packet);
            packets = rest;
        }
    }

    /// Takes packets for as long as they are ordinary and follow `last` closely and in order, and gives
    /// their number. It is never inlined, so that the analysis is one loop with no tests of flags.
    #[inline(never)]
    fn push_ordinary(&mut self, packets: &[Packet], mut last: Nanos) -> usize {
        for packet in packets {
            if !packet.is_ordinary() || !(0..LEAP).contains(&(packet.time - last)) {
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

    fn push_any(&mut self, packet: &Packet) {
        match self.skew.take() {
            Some(mut skew) => {
                skew.push(packet, |packet| self.push_corrected(packet));
                self.skew = Some(skew);
            }
            None => self.push_corrected(packet),
        }
    }

    #[inline(never)]
    fn push_corrected(&mut self, packet: &Packet) {
        if packet.is_foreign {
            self.counts[packet.side()].add(packet);
        } else {
            self.push(packet.side(), packet);
        }
    }

    #[inline(always)]
    fn push(&mut self, side: usize, packet: &Packet) {
        let counts = &mut self.counts[side];
        counts.add(packet);
        let [first, second] = &mut self.senders;
        let (own, peer) = if side == 1 {
            (second, first)
        } else {
            (first, second)
        };
        let copies = &mut self.copies[side];
        let is_data = packet.payload > 0 && !packet.has(Flags::RST);
        if copies.is_copy(packet, self.copies_seen)
            || is_data
                && own.on_data(packet, || copies.copy_hints(packet, self.copies_seen))
                    == DataKind::Copy
        {
            counts.copies += 1;
            self.copies_seen.any = true;
            self.copies_seen.at_two_points |= copies.copy_hints(packet, self.copies_seen).elsewhere;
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

    /// The sequence number after the highest data of `side`.
    pub fn next_seq(&self, side: usize) -> SeqNumber {
        self.senders[side].next_seq()
    }

    pub fn thin_to(&mut self, max_steps: usize) {
        for sender in &mut self.senders {
            sender.thin_to(max_steps);
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.senders.iter().map(Sender::heap_bytes).sum::<usize>()
            + self.skew.as_deref().map_or(0, Skew::heap_bytes)
    }

    pub fn finish(mut self) -> [Direction; 2] {
        let skew = self.skew.take();
        let is_skewed = skew.is_some();
        for packet in skew.map(|skew| skew.into_held()).unwrap_or_default() {
            self.push_corrected(&packet);
        }
        let mut directions: [Direction; 2] = Default::default();
        let mut inferred_shifts = [None; 2];
        for (side, sender) in self.senders.into_iter().enumerate() {
            let (counts, answers) = (&self.counts[side], &self.counts[1 - side]);
            if counts.packets == 0 {
                continue;
            }
            let direction = &mut directions[side];
            direction.packets = counts.packets;
            direction.payload_bytes = counts.payload_bytes;
            direction.duplicates = counts.copies;
            direction.ecn_marks = counts.ecn_marks;
            direction.syn = self.handshake.ends[side].syn;
            direction.window_scale = self.handshake.ends[side].window_scale;
            inferred_shifts[1 - side] = sender.finish(direction, answers.packets);
            let faults = [
                (CaptureFault::Duplicates, counts.copies > 0),
                (
                    CaptureFault::OneDirection,
                    answers.packets == 0 && counts.payload_bytes > 0,
                ),
                (CaptureFault::ClockSkew, is_skewed),
            ];
            let found = faults
                .into_iter()
                .filter_map(|(fault, is)| is.then_some(fault));
            direction.faults.extend(found);
            direction
                .faults
                .extend(CaptureFault::of_repairs(counts.repairs | answers.repairs));
        }
        for (direction, shift) in directions.iter_mut().zip(inferred_shifts) {
            direction.window_scale = direction.window_scale.or(shift);
        }
        directions
    }
}
