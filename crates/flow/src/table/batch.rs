//! Segments made ready for the tracker, which another thread can do.
//!
//! A batch gathers each connection's packets into a run. The tracker then looks a connection up
//! once for many packets, and has its state in the cache while it analyses them.

use whichcca_capture::{Datagram, Endpoint, Flags, Segment, SynOptions};
use whichcca_quic::Keylog;

use super::datagrams::{DatagramInfo, Datagrams, Place};
use super::key::FlowKey;
use crate::tcp::Packet;

/// The fewest segments of a full batch: enough to make a hand-over between threads cheap, and few
/// enough to stay in the cache.
const MIN_FULL: usize = 4_096;
/// A batch of many connections grows up to this many segments, so that its runs are not tiny.
const MAX_FULL: usize = 16_384;
const FULL_PER_LANE: usize = 32;
/// The room that a batch starts with. One that needs more gets all of it at once.
const FEW: usize = 64;
const CACHE_BITS: u32 = 15;

/// One direction of a run. A run is packets of one connection, of which only the first can be a SYN.
#[derive(Clone, Copy, Debug)]
struct Lane {
    key: FlowKey,
    packets: u32,
}

/// What a batch gives the tracker.
pub(super) enum Item<'a> {
    /// A run of one connection's segments, with the options of its SYN.
    Run(&'a FlowKey, &'a mut [Packet], Option<&'a SynOptions>),
    /// A datagram, what was kept of its payload, and the secrets that may open it.
    Datagram(&'a DatagramInfo, &'a [u8], &'a [Keylog]),
}

/// Segments and datagrams for [`crate::Tracker::push_batch`].
#[derive(Clone, Debug, Default)]
pub struct Batch {
    packets: Vec<Packet>,
    /// Each run's two lanes, by side, in the order of the runs' first packets.
    lanes: Vec<Lane>,
    /// The options of each SYN, in order.
    syns: Vec<SynOptions>,
    /// By a key's digest, its latest lane. A key that loses its place only starts another run.
    cache: Vec<u16>,
    /// The number of packets at which it is full.
    full_at: usize,
    /// How many packets at the front are known to be sorted by run.
    sorted: usize,
    spare: Vec<Packet>,
    places: Vec<u32>,
    datagrams: Datagrams,
}

impl Batch {
    /// Adds the next segment, and tells whether the batch is now full and must be handed over.
    #[inline(always)]
    pub fn push(&mut self, segment: &Segment<'_>) -> bool {
        if self.packets.len() == self.packets.capacity() {
            let room = if self.packets.len() < FEW {
                FEW
            } else {
                MIN_FULL
            };
            self.packets.reserve(room - self.packets.len() % room);
        }
        if !self.extend_run(segment) {
            self.start_run(segment);
        }
        self.packets.len() >= self.full_at
    }

    /// Adds the next segment if the batch has its connection and stays short of full, and tells
    /// whether it did. It suits [`whichcca_capture::Sink::try_take`].
    #[inline(always)]
    pub fn try_push(&mut self, segment: &Segment<'_>) -> bool {
        self.packets.len() + 1 < self.full_at && self.extend_run(segment)
    }

    /// Adds the next QUIC datagram, and tells whether the batch is now full and must be handed over.
    #[inline]
    pub fn push_datagram(&mut self, datagram: &Datagram<'_>) -> bool {
        self.datagrams.push(datagram, self.lanes.len() / 2)
    }

    /// The TLS secrets that may open this batch's datagrams, and those of its later fillings.
    pub fn keylogs(&mut self) -> &mut Vec<Keylog> {
        &mut self.datagrams.keylogs
    }

    #[inline(always)]
    fn extend_run(&mut self, segment: &Segment<'_>) -> bool {
        let key = FlowKey::of(segment);
        if let Some(&index) = self.cache.get(slot(&key))
            && let index = usize::from(index)
            && let Some(lane) = self.lanes.get_mut(index)
            && lane.key == key
            && !segment.flags.any(Flags::SYN)
            && self.packets.len() != self.packets.capacity()
        {
            self.packets.push(Packet::new(segment, index));
            lane.packets += 1;
            return true;
        }
        false
    }

    #[inline(always)]
    fn start_run(&mut self, segment: &Segment<'_>) {
        let key = FlowKey::of(segment);
        let (first, side) = (self.lanes.len(), key.side());
        assert!(
            first < Packet::MAX_LANES,
            "a full batch was not handed over"
        );
        let mut lanes = [(key, 1), (key.reversed(), 0)].map(|(key, packets)| Lane { key, packets });
        if self.cache.is_empty() {
            self.cache = vec![0; 1 << CACHE_BITS];
        }
        // The packet's own key comes last, as a socket that is connected to itself has but one.
        self.cache[slot(&lanes[1].key)] = (first + 1 - side) as u16;
        self.cache[slot(&key)] = (first + side) as u16;
        lanes.swap(0, side);
        self.lanes.extend(lanes);
        self.full_at = match self.lanes.len() {
            Packet::MAX_LANES => 0,
            lanes => (lanes * FULL_PER_LANE).clamp(MIN_FULL, MAX_FULL),
        };
        self.packets.push(Packet::new(segment, first + side));
        if segment.flags.any(Flags::SYN) {
            self.syns.push(SynOptions::parse(segment));
        }
    }

    /// Drops the TCP connections whose two ends `admits` refuses, which it may get in either order.
    pub fn retain(&mut self, admits: impl Fn(Endpoint, Endpoint) -> bool) {
        for lane in &mut self.lanes {
            if !admits(lane.key.end(0), lane.key.end(1)) {
                lane.packets = 0;
            }
        }
        let is_kept = |packet: &Packet| self.lanes[packet.lane()].packets > 0;
        let mut syns = self.packets.iter().filter(|packet| packet.has(Flags::SYN));
        self.syns.retain(|_| syns.next().is_some_and(is_kept));
        self.packets.retain(is_kept);
        self.sorted = 0;
    }

    /// A counting sort, which keeps the order within each run.
    fn sort(&mut self) {
        let is_known = self.lanes.len() == 2 || self.sorted == self.packets.len();
        if is_known || self.packets.is_sorted_by_key(|packet| packet.lane() / 2) {
            return;
        }
        let mut end = 0;
        self.places.clear();
        self.places.extend(runs(&self.lanes).map(|(_, length)| {
            end += length;
            end - length
        }));
        self.spare.resize(self.packets.len(), Packet::default());
        let (places, spare) = (&mut self.places[..], &mut self.spare[..]);
        for packet in &self.packets {
            let place = &mut places[packet.lane() / 2];
            spare[*place as usize] = *packet;
            *place += 1;
        }
        std::mem::swap(&mut self.packets, &mut self.spare);
    }

    /// Moves the segments into `empty`, for another thread. Filling memory packet by packet is slow
    /// while a distant core's cache holds it, and copying it in one go is not.
    pub fn move_into(&mut self, empty: &mut Self) {
        self.sort();
        empty.packets.append(&mut self.packets);
        empty.lanes.append(&mut self.lanes);
        empty.syns.append(&mut self.syns);
        self.datagrams.move_into(&mut empty.datagrams);
        (empty.sorted, self.sorted) = (empty.packets.len(), 0);
    }

    /// Gives `take` each run and datagram in the order of their first packets, and empties the batch.
    #[inline]
    pub(super) fn drain(&mut self, mut take: impl FnMut(Item<'_>)) {
        let mut next = Place::default();
        self.sort();
        let (mut rest, mut syns) = (self.packets.as_mut_slice(), self.syns.iter());
        let kept = runs(&self.lanes).enumerate().filter(|(_, run)| run.1 > 0);
        for (number, (key, length)) in kept {
            self.datagrams.take_before(number, &mut next, &mut take);
            let packets;
            (packets, rest) = rest.split_at_mut(length as usize);
            let syn = if packets[0].has(Flags::SYN) {
                syns.next()
            } else {
                None
            };
            take(Item::Run(key, packets, syn));
        }
        self.datagrams.take_before(usize::MAX, &mut next, &mut take);
        self.packets.clear();
        self.lanes.clear();
        self.syns.clear();
        self.datagrams.clear();
        self.sorted = 0;
    }
}

#[inline(always)]
fn slot(key: &FlowKey) -> usize {
    (key.digest() >> (u32::BITS - CACHE_BITS)) as usize
}

/// Each run's connection and number of packets.
fn runs(lanes: &[Lane]) -> impl Iterator<Item = (&FlowKey, u32)> {
    let (pairs, _) = lanes.as_chunks();
    pairs
        .iter()
        .map(|[first, second]| (&first.key, first.packets + second.packets))
}
