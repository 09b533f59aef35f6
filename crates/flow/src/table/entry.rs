//! One connection in the table.

use whichcca_capture::{Count, Nanos};

use super::key::FlowKey;
use super::quic_entry::QuicEntry;
use crate::tcp::{Packet, Tracking};
use crate::{Connection, Settings};

/// Further domains of one connection are not remembered, so their packets are compared each time.
const MAX_DOMAINS: usize = 16;

#[derive(Clone)]
pub(super) enum Protocol {
    Tcp(Tracking),
    Quic(Box<QuicEntry>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub id: u64,
    pub key: FlowKey,
    /// The domain of the first packet.
    domain: u32,
    /// The other domains in which the connection was seen.
    other_domains: Box<[u32]>,
    /// The time of the first packet.
    start: Nanos,
    pub protocol: Protocol,
}

impl Entry {
    pub fn new(id: u64, key: FlowKey, domain: u32, start: Nanos, protocol: Protocol) -> Self {
        Self {
            id,
            key,
            domain,
            other_domains: Box::default(),
            start,
            protocol,
        }
    }

    pub fn domains(&self) -> impl Iterator<Item = u32> {
        std::iter::once(self.domain).chain(self.other_domains.iter().copied())
    }

    /// Tells whether `domain` is remembered as one of the connection's.
    pub fn add_domain(&mut self, domain: u32) -> bool {
        let has_room = self.other_domains.len() < MAX_DOMAINS;
        if has_room {
            self.other_domains = [&self.other_domains[..], &[domain]].concat().into();
        }
        has_room
    }

    /// How many of `packets` belong to the connection, given that the first does.
    #[inline]
    pub fn count_own(&self, packets: &[Packet]) -> usize {
        let first = packets[0].domain;
        let is_other = |packet: &Packet| {
            packet.domain != first && self.domains().all(|domain| domain != packet.domain)
        };
        packets.iter().position(is_other).unwrap_or(packets.len())
    }

    #[inline]
    pub fn quic(&self) -> Option<&QuicEntry> {
        match &self.protocol {
            Protocol::Tcp(_) => None,
            Protocol::Quic(quic) => Some(quic),
        }
    }

    /// The capture's time at the last packet.
    pub fn last(&self) -> Nanos {
        match &self.protocol {
            Protocol::Tcp(tcp) => tcp.last(),
            Protocol::Quic(quic) => quic.tracking.last(),
        }
    }

    /// Payload of both directions, as captured.
    pub fn payload_bytes(&self) -> u64 {
        match &self.protocol {
            Protocol::Tcp(tcp) => tcp.payload_bytes(),
            Protocol::Quic(quic) => quic.tracking.payload_bytes(),
        }
    }

    /// Whether its ends were seen to close it.
    pub fn is_closed(&self) -> bool {
        match &self.protocol {
            Protocol::Tcp(tcp) => tcp.is_closed(),
            Protocol::Quic(quic) => quic.tracking.is_closed(),
        }
    }

    /// Whether it never got past the handshake.
    pub fn is_half_open(&self) -> bool {
        match &self.protocol {
            Protocol::Tcp(tcp) => tcp.is_half_open(),
            Protocol::Quic(quic) => !quic.tracking.is_established(),
        }
    }

    /// The memory that the connection holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.protocol {
                Protocol::Tcp(tcp) => tcp.heap_bytes(),
                Protocol::Quic(quic) => {
                    size_of::<QuicEntry>()
                        + quic.tracking.heap_bytes()
                        + quic.identifiers.heap_bytes()
                }
            }
    }

    /// Keeps at most `max_steps` of each direction from now on.
    pub fn thin_to(&mut self, max_steps: usize) {
        match &mut self.protocol {
            Protocol::Tcp(tcp) => tcp.thin_to(max_steps),
            Protocol::Quic(quic) => quic.tracking.thin_to(max_steps),
        }
    }

    /// Its packets, if they were taken for QUIC and proved to be some other protocol's.
    pub fn not_quic(&self) -> Option<Count> {
        self.quic()?.tracking.not_quic()
    }

    pub fn finish(self, settings: &Settings) -> Connection {
        let (end, client, [c2s, s2c]) = match self.protocol {
            Protocol::Tcp(tcp) => {
                let end = tcp.end();
                let (client, mut directions) = tcp.finish(settings);
                // The key's second end has the higher port.
                let client = client.unwrap_or(1);
                directions.swap(0, client);
                (end, client, directions)
            }
            Protocol::Quic(quic) => (quic.tracking.end(), quic.client, quic.tracking.finish()),
        };
        Connection {
            id: self.id,
            client: self.key.end(client),
            server: self.key.end(1 - client),
            scope: self.domain,
            start: self.start,
            end,
            c2s,
            s2c,
        }
    }
}
