//! One TCP connection: which packets belong to it, and whether it has closed.

use whichcca_capture::{Flags, Nanos, SynOptions};

use super::Packet;
use super::duplex::Duplex;
use super::handshake::FIRST_WINDOW;
use super::seq::SeqNumber;
use super::state::State;
use crate::{Direction, Settings};

/// This many packets are kept before any is analysed. Most connections end sooner and never need
/// a [`Duplex`] on the heap, and a handshake can be read whole, in whatever order it was captured.
const OPENING_PACKETS: usize = 48;
/// No usual window is larger, so two sightings of one connection lie within this of each other.
const LARGE_WINDOW: i64 = 1 << 26;

#[derive(Clone)]
enum Analysis {
    Waiting(Vec<Packet>),
    Running(Box<Duplex>),
}

#[derive(Clone)]
pub(crate) struct Tracking {
    /// Each end's first sequence number after its SYN, as far as the first packets tell.
    origins: [Option<SeqNumber>; 2],
    syns: [Option<SynOptions>; 2],
    state: State,
    analysis: Analysis,
}

impl Tracking {
    pub fn new(start: Nanos) -> Self {
        Self {
            origins: [None; 2],
            syns: [None; 2],
            state: State::new(start),
            analysis: Analysis::Waiting(Vec::new()),
        }
    }

    /// Whether `syn` opens another connection on the same ports. A second SYN-ACK to the same SYN
    /// does not, whatever its own sequence number.
    pub fn is_restarted_by(&self, syn: &Packet) -> bool {
        let side = syn.side();
        // The first packet seen may lie a little after a SYN that was captured late.
        let slack = self.syns[side].map_or(FIRST_WINDOW, |_| 0);
        let is_new = self.origins[side]
            .is_some_and(|origin| !(0..=slack).contains(&(origin - syn.data_seq())));
        // Data on the SYN moves the acknowledgment on.
        let answers = |origin| (0..FIRST_WINDOW).contains(&(syn.ack - origin));
        is_new && !(syn.has(Flags::ACK) && self.origins[1 - side].is_some_and(answers))
    }

    /// Whether `packet`, which has the same ends in another domain, belongs to this connection:
    /// its numbers lie within a window of this one's, and one of them close by.
    pub fn agrees_with(&self, packet: &Packet) -> bool {
        let side = packet.side();
        if packet.has(Flags::SYN) && self.syns[side].is_some() {
            return self.origins[side] == Some(packet.data_seq());
        }
        let distance = |side: usize, seq: SeqNumber| {
            let origin = self.origins[side]?;
            let newest = match &self.analysis {
                Analysis::Waiting(packets) => {
                    let last = packets.iter().rfind(|packet| packet.side() == side);
                    last.map_or(origin, Packet::end_seq)
                }
                Analysis::Running(duplex) => duplex.next_seq(side),
            };
            Some((seq - origin).abs().min((seq - newest).abs()))
        };
        let acked = distance(1 - side, packet.ack).filter(|_| packet.has(Flags::ACK));
        let mut distances = distance(side, packet.data_seq()).into_iter().chain(acked);
        distances.clone().all(|it| it <= LARGE_WINDOW) && distances.any(|it| it <= FIRST_WINDOW)
    }

    /// Keeps at most `max_steps` of each direction from now on.
    pub fn thin_to(&mut self, max_steps: usize) {
        if let Analysis::Running(duplex) = &mut self.analysis {
            duplex.thin_to(max_steps);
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
        if let Analysis::Running(duplex) = &mut self.analysis {
            duplex.push_all(&mut packets[held..], &mut self.state);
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
                self.analysis =
                    Analysis::Running(Box::new(Duplex::open(packets, self.syns, settings)));
            }
        }
    }

    /// The capture's time at the last packet.
    pub fn last(&self) -> Nanos {
        self.state.clock.captured_last()
    }

    /// The time of the last packet, on a clock that never ran backwards.
    pub fn end(&self) -> Nanos {
        self.state.clock.last
    }

    pub fn payload_bytes(&self) -> u64 {
        match &self.analysis {
            Analysis::Waiting(packets) => {
                packets.iter().map(|packet| u64::from(packet.payload)).sum()
            }
            Analysis::Running(duplex) => duplex.payload_bytes(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.state.is_closed()
    }

    pub fn is_half_open(&self) -> bool {
        matches!(&self.analysis, Analysis::Waiting(packets) if packets.iter().all(|packet| packet.has(Flags::SYN)))
    }

    pub fn heap_bytes(&self) -> usize {
        match &self.analysis {
            Analysis::Waiting(packets) => packets.capacity() * size_of::<Packet>(),
            Analysis::Running(duplex) => duplex.bytes(),
        }
    }

    /// Gives the side that sent the SYN, if that shows, and what each side sent.
    pub fn finish(self, settings: &Settings) -> (Option<usize>, [Direction; 2]) {
        let duplex = match self.analysis {
            Analysis::Waiting(mut packets) => Duplex::open(&mut packets, self.syns, settings),
            Analysis::Running(duplex) => *duplex,
        };
        let (client, mut directions) = (duplex.client(), duplex.finish());
        for direction in directions.iter_mut().filter(|it| it.packets > 0) {
            self.state.clock.report(direction);
        }
        (client, directions)
    }
}
