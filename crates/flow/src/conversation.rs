//! One entry of the table: which packets belong to a connection, and whether it has closed.

use whichcca_capture::{Flags, Nanos, SynOptions};

use crate::handshake::Handshake;
use crate::link::Link;
use crate::packet::{Packet, distance};
use crate::route::Key;
use crate::state::State;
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
    key: Key,
    /// Each end's first sequence number after its SYN, as far as the first packets tell.
    origins: [Option<u32>; 2],
    syns: [Option<SynOptions>; 2],
    start: Nanos,
    state: State,
    analysis: Analysis,
}

impl Conversation {
    pub fn new(id: u64, key: Key, start: Nanos) -> Self {
        Self {
            id,
            key,
            origins: [None; 2],
            syns: [None; 2],
            start,
            state: State::new(start),
            analysis: Analysis::Waiting(Vec::new()),
        }
    }

    /// Port reuse. A second SYN-ACK to the same SYN is not, whatever its own sequence number.
    pub fn is_restarted_by(&self, syn: &Packet) -> bool {
        let side = syn.side();
        // The first packet seen may lie a little after a SYN that was captured late.
        let is_new = |side: usize, first: u32| {
            let slack = if self.syns[side].is_some() {
                0
            } else {
                1 << 16
            };
            self.origins[side].is_some_and(|origin| !(0..=slack).contains(&distance(first, origin)))
        };
        let new_sequence = is_new(side, syn.data_seq());
        if syn.has(Flags::ACK) {
            // Data on the SYN moves the acknowledgment on.
            let answers = |origin| (0..1 << 16).contains(&distance(origin, syn.ack));
            new_sequence && !self.origins[1 - side].is_some_and(answers)
        } else {
            new_sequence
        }
    }

    /// Takes a run of packets, the first of which is the SYN that `syn` describes, if there is
    /// one. Tells whether they closed the connection.
    #[inline]
    pub fn push(
        &mut self,
        packets: &mut [Packet],
        syn: Option<&SynOptions>,
        settings: &Settings,
    ) -> bool {
        let was_closed = self.is_closed();
        let mut held = 0;
        while let Analysis::Waiting(_) = self.analysis
            && let Some(packet) = packets.get_mut(held)
        {
            self.state.note(packet);
            self.hold(packet, syn.filter(|_| held == 0), settings);
            held += 1;
        }
        if let Analysis::Running(link) = &mut self.analysis {
            link.push_all(&mut packets[held..], &mut self.state);
        }
        !was_closed && self.is_closed()
    }

    fn hold(&mut self, packet: &Packet, syn: Option<&SynOptions>, settings: &Settings) {
        let side = packet.side();
        if let Some(&syn) = syn {
            self.origins[side] = Some(packet.data_seq());
            self.syns[side] = Some(syn);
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
            packets.push(*packet);
            if packets.len() == OPENING_PACKETS {
                self.analysis = Analysis::Running(Box::new(replay(packets, self.syns, settings)));
            }
        }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The capture's time at the last packet.
    pub fn last(&self) -> Nanos {
        self.state.captured_last()
    }

    pub fn payload_bytes(&self) -> u64 {
        match &self.analysis {
            Analysis::Waiting(packets) => {
                packets.iter().map(|packet| u64::from(packet.payload)).sum()
            }
            Analysis::Running(link) => link.payload_bytes(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.state.is_closed()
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
            Analysis::Waiting(mut packets) => replay(&mut packets, self.syns, settings),
            Analysis::Running(link) => *link,
        };
        // The second end has the higher port.
        let client = link.client().unwrap_or(1);
        let [first, second] = link.finish();
        let (c2s, s2c) = if client == 0 {
            (first, second)
        } else {
            (second, first)
        };
        Connection {
            id: self.id,
            client: self.key.end(client),
            server: self.key.end(1 - client),
            start: self.start,
            end: self.state.last,
            c2s,
            s2c,
        }
    }
}

fn replay(packets: &mut [Packet], syns: [Option<SynOptions>; 2], settings: &Settings) -> Link {
    let mut link = Link::new(Handshake::read(packets, syns), settings);
    // The connection's own state has had these packets.
    link.push_all(packets, &mut State::default());
    link
}
