//! One entry of the table: which packets belong to a connection, and whether it has closed.

use whichcca_capture::{Endpoint, Flags, Nanos, Segment, SynOptions};

use crate::handshake::Handshake;
use crate::link::Link;
use crate::packet::{Packet, distance};
use crate::time::SECOND;
use crate::{Connection, Settings};

/// This many packets are kept before any is analysed. Most connections end sooner and never need
/// a [`Link`] on the heap, and a handshake can be read whole, in whatever order it was captured.
const OPENING_PACKETS: usize = 48;

#[derive(Clone)]
enum Analysis {
    Waiting(Vec<Packet>),
    Running(Box<Link>),
}

#[derive(Clone)]
pub(crate) struct Conversation {
    id: u64,
    /// The first is the sender of the first packet.
    ends: [Endpoint; 2],
    domain: u64,
    /// Each end's first sequence number after its SYN, as far as the first packets tell.
    origins: [Option<u32>; 2],
    syns: [Option<SynOptions>; 2],
    finished: [bool; 2],
    reset: bool,
    payload_bytes: u64,
    start: Nanos,
    last: Nanos,
    /// Added to packet times once the capture's clock has been set back.
    clock_shift: Nanos,
    analysis: Analysis,
}

impl Conversation {
    pub fn new(id: u64, first: &Segment<'_>) -> Self {
        Self {
            id,
            ends: [first.src, first.dst],
            domain: first.domain,
            origins: [None; 2],
            syns: [None; 2],
            finished: [false; 2],
            reset: false,
            payload_bytes: 0,
            start: first.time,
            last: first.time,
            clock_shift: 0,
            analysis: Analysis::Waiting(Vec::new()),
        }
    }

    /// Whether the second end sent `segment`; `None` if it is not part of this connection.
    #[inline]
    pub fn side_of(&self, segment: &Segment<'_>) -> Option<bool> {
        let from_second = segment.src != self.ends[0];
        let side = usize::from(from_second);
        let ours = segment.src == self.ends[side]
            && segment.dst == self.ends[1 - side]
            && segment.domain == self.domain
            && !(segment.flags.any(Flags::SYN) && self.is_restarted_by(segment, side));
        ours.then_some(from_second)
    }

    /// Port reuse. A second SYN-ACK to the same SYN is not, whatever its own sequence number.
    fn is_restarted_by(&self, syn: &Segment<'_>, side: usize) -> bool {
        // The first packet seen may lie a little after a SYN that was captured late.
        let is_new = |side: usize, first: u32| {
            let slack = if self.syns[side].is_some() {
                0
            } else {
                1 << 16
            };
            self.origins[side].is_some_and(|origin| !(0..=slack).contains(&distance(first, origin)))
        };
        let new_sequence = is_new(side, syn.seq.wrapping_add(1));
        if syn.flags.any(Flags::ACK) {
            // Data on the SYN moves the acknowledgment on.
            let answers = |origin| (0..1 << 16).contains(&distance(origin, syn.ack));
            new_sequence && !self.origins[1 - side].is_some_and(answers)
        } else {
            new_sequence
        }
    }

    /// Takes a packet, and tells whether it closed the connection.
    #[inline]
    pub fn push(&mut self, segment: &Segment<'_>, from_second: bool, settings: &Settings) -> bool {
        let mut packet = Packet::new(segment, from_second);
        packet.time = self.steady_time(packet.time);
        self.payload_bytes += u64::from(packet.payload);
        match &mut self.analysis {
            Analysis::Running(link) => link.push(&packet),
            Analysis::Waiting(_) => self.hold(segment, packet, settings),
        }
        if !packet.has(Flags::FIN | Flags::RST) {
            // The ends ignored that reset.
            self.reset &= packet.payload == 0;
            return false;
        }
        let was_closed = self.is_closed();
        self.finished[packet.side()] |= packet.has(Flags::FIN);
        self.reset |= packet.has(Flags::RST);
        !was_closed && self.is_closed()
    }

    /// Time never runs backwards within a connection.
    #[inline]
    fn steady_time(&mut self, captured: Nanos) -> Nanos {
        let time = captured.saturating_add(self.clock_shift).min(1 << 62);
        if time < self.last - SECOND {
            self.clock_shift = self.last - captured;
        }
        self.last = self.last.max(time);
        self.last
    }

    fn hold(&mut self, segment: &Segment<'_>, packet: Packet, settings: &Settings) {
        let side = packet.side();
        if packet.has(Flags::SYN) {
            self.origins[side] = Some(packet.data_seq());
            self.syns[side] = Some(SynOptions::parse(segment));
        } else if !packet.has(Flags::RST) {
            self.origins[side].get_or_insert(packet.seq);
        }
        if packet.has(Flags::ACK) {
            self.origins[1 - side].get_or_insert(packet.ack);
        }
        if let Analysis::Waiting(packets) = &mut self.analysis {
            // A scan's lone SYNs stay small, and a short exchange is moved once.
            if packets.len() == packets.capacity() {
                packets.reserve_exact(if packets.is_empty() {
                    2
                } else {
                    packets.len().max(14)
                });
            }
            packets.push(packet);
            if packets.len() == OPENING_PACKETS {
                self.analysis = Analysis::Running(Box::new(replay(packets, self.syns, settings)));
            }
        }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn identity(&self) -> ([Endpoint; 2], u64) {
        (self.ends, self.domain)
    }

    /// The capture's time at the last packet.
    pub fn last(&self) -> Nanos {
        self.last - self.clock_shift
    }

    pub fn payload_bytes(&self) -> u64 {
        self.payload_bytes
    }

    pub fn is_closed(&self) -> bool {
        self.reset || self.finished == [true; 2]
    }

    pub fn is_half_open(&self) -> bool {
        matches!(&self.analysis, Analysis::Waiting(packets) if packets.iter().all(|packet| packet.has(Flags::SYN)))
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.analysis {
                Analysis::Waiting(packets) => packets.capacity() * size_of::<Packet>(),
                Analysis::Running(link) => link.bytes(),
            }
    }

    pub fn finish(self, settings: &Settings) -> Connection {
        let link = match self.analysis {
            Analysis::Waiting(packets) => replay(&packets, self.syns, settings),
            Analysis::Running(link) => *link,
        };
        let client = link
            .client()
            .unwrap_or(usize::from(self.ends[1].port > self.ends[0].port));
        let [first, second] = link.finish();
        let (c2s, s2c) = if client == 0 {
            (first, second)
        } else {
            (second, first)
        };
        Connection {
            id: self.id,
            client: self.ends[client],
            server: self.ends[1 - client],
            start: self.start,
            end: self.last,
            c2s,
            s2c,
        }
    }
}

fn replay(packets: &[Packet], syns: [Option<SynOptions>; 2], settings: &Settings) -> Link {
    let mut link = Link::new(Handshake::read(packets, syns), settings);
    packets.iter().for_each(|packet| link.push(packet));
    link
}
