//! One connection in the table.

use whichcca_capture::Nanos;

use super::key::FlowKey;
use crate::tcp::{Packet, Tracking};
use crate::{Connection, Settings};

/// Further domains of one connection are not remembered, so their packets are compared each time.
const MAX_DOMAINS: usize = 16;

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
    pub tcp: Tracking,
}

impl Entry {
    pub fn new(id: u64, key: FlowKey, first: &Packet) -> Self {
        Self {
            id,
            key,
            domain: first.domain,
            other_domains: Box::default(),
            start: first.time,
            tcp: Tracking::new(first.time),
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

    /// The memory that the connection holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.tcp.heap_bytes()
    }

    pub fn finish(self, settings: &Settings) -> Connection {
        let end = self.tcp.end();
        let (client, [first, second]) = self.tcp.finish(settings);
        // The key's second end has the higher port.
        let client = client.unwrap_or(1);
        let (c2s, s2c) = match client {
            0 => (first, second),
            _ => (second, first),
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
