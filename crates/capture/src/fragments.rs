//! Joins IP fragments. Only a datagram's first bytes are kept, since only headers are wanted.

use std::collections::HashMap;
use std::mem;

use crate::wire::{Fragment, Layer, Packet};
use crate::{Address, Count, Ecn, Nanos};

/// The most datagrams that wait for fragments at once. Past it, the older half is given up.
pub const MAX_PENDING_DATAGRAMS: usize = 4096;

/// A datagram waits at least this long, as in Linux (`ipfrag_time`).
const TIMEOUT: Nanos = 30_000_000_000;
/// Enough for the deepest tunnels met in practice and a TCP header.
pub(crate) const HEAD_BYTES: usize = 512;
/// Offsets are in units of 8 bytes, and have 13 bits (RFC 791).
const UNITS: usize = 1 << 13;

#[derive(Debug, PartialEq, Eq, Hash)]
struct Key {
    src: Address,
    dst: Address,
    domain: u64,
    id: u64,
}

/// An IP datagram, as far as its fragments have arrived.
#[derive(Debug)]
pub(crate) struct Reassembled {
    head: [u8; HEAD_BYTES],
    /// Where the snap length first cut `head`.
    head_len: usize,
    /// One bit for each unit that has arrived.
    arrived: [u64; UNITS / 64],
    /// Known once the last fragment has arrived.
    len: Option<usize>,
    protocol: u8,
    congested: bool,
    pub count: Count,
}

impl Reassembled {
    const EMPTY: Self = Self {
        head: [0; HEAD_BYTES],
        head_len: HEAD_BYTES,
        arrived: [0; UNITS / 64],
        len: None,
        protocol: 0,
        congested: false,
        count: Count {
            packets: 0,
            bytes: 0,
        },
    };

    fn add(&mut self, packet: &Packet, fragment: Fragment) {
        let (start, end) = (fragment.offset, fragment.offset + packet.len);
        let captured = &packet.bytes[..packet.bytes.len().min(packet.len)];
        if let Some(room) = self.head.get_mut(start..) {
            let kept = room.len().min(captured.len());
            room[..kept].copy_from_slice(&captured[..kept]);
        }
        if captured.len() < packet.len {
            self.head_len = self.head_len.min(start + captured.len());
        }
        let end_unit = if fragment.more {
            end / 8
        } else {
            end.div_ceil(8)
        };
        for unit in start / 8..end_unit.min(UNITS) {
            self.arrived[unit / 64] |= 1 << (unit % 64);
        }
        if start == 0 {
            self.protocol = fragment.protocol;
        }
        if !fragment.more {
            self.len = Some(end);
        }
        // A mark on any fragment marks the datagram (RFC 3168, section 5.3).
        self.congested |= packet.ip.ecn == Ecn::Congested;
    }

    fn is_complete(&self) -> bool {
        let full_words = self
            .arrived
            .iter()
            .take_while(|&&word| word == u64::MAX)
            .count();
        let rest = self
            .arrived
            .get(full_words)
            .map_or(0, |word| word.trailing_ones());
        self.len
            .is_some_and(|len| (full_words * 64 + rest as usize) * 8 >= len)
    }

    /// The whole datagram's payload, in the place of `last`, the fragment that completed it.
    pub fn as_packet(&self, last: &Packet) -> (Packet<'_>, Layer) {
        let len = self.len.unwrap_or(0);
        let mut packet = last.with_payload(&self.head[..self.head_len.min(len)], len);
        if self.congested {
            packet.ip.ecn = Ecn::Congested;
        }
        (packet, Layer::Protocol(self.protocol))
    }
}

/// Two generations of waiting datagrams, so that giving up the old ones needs no search.
#[derive(Debug, Default)]
pub(crate) struct Reassembly {
    young: HashMap<Key, Reassembled>,
    old: HashMap<Key, Reassembled>,
    young_since: Nanos,
    given_up: Count,
}

impl Reassembly {
    /// Returns the datagram if this fragment completes it.
    pub fn add(
        &mut self,
        packet: &Packet,
        fragment: Fragment,
        count: Count,
    ) -> Option<Reassembled> {
        let age = (packet.time - self.young_since).abs();
        // After two timeouts both generations are stale, and the two steps below give up both.
        if age / 2 > TIMEOUT {
            self.start_generation(packet.time);
        }
        if age > TIMEOUT || self.young.len() >= MAX_PENDING_DATAGRAMS / 2 {
            self.start_generation(packet.time);
        }
        let key = Key {
            src: packet.ip.src,
            dst: packet.ip.dst,
            domain: packet.domain,
            id: fragment.id,
        };
        let waiting = self.young.remove(&key).or_else(|| self.old.remove(&key));
        let mut datagram = waiting.unwrap_or(Reassembled::EMPTY);
        datagram.add(packet, fragment);
        datagram.count += count;
        if datagram.is_complete() {
            return Some(datagram);
        }
        self.young.insert(key, datagram);
        None
    }

    /// The fragments that were given up or still wait.
    pub fn incomplete(&self) -> Count {
        let mut sum = self.given_up;
        for datagram in self.young.values().chain(self.old.values()) {
            sum += datagram.count;
        }
        sum
    }

    /// Gives up the old generation, and makes the young one old.
    fn start_generation(&mut self, now: Nanos) {
        self.old
            .values()
            .for_each(|datagram| self.given_up += datagram.count);
        self.old.clear();
        mem::swap(&mut self.young, &mut self.old);
        self.young_since = now;
    }
}
