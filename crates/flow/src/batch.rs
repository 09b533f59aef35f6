//! Segments made ready for the tracker, which another thread can do.
//!
//! A batch gathers each connection's packets into a run. The tracker then looks a connection up
//! once for many packets, and has its state in the cache while it analyses them.

use whichcca_capture::{Flags, Segment, SynOptions};

use crate::key::Key;
use crate::packet::Packet;

/// Enough segments to make a hand-over between threads cheap, and few enough to stay in the cache.
const CAPACITY: usize = 4_096;
const CACHE_BITS: u32 = 12;

/// Packets of one connection, in order. Only the first can be a SYN.
#[derive(Clone, Copy, Debug)]
struct Run {
    key: Key,
    length: u32,
}

/// Segments for [`crate::Tracker::push_batch`].
#[derive(Clone, Debug, Default)]
pub struct Batch {
    packets: Vec<Packet>,
    /// In the order of their first packets.
    runs: Vec<Run>,
    /// The options of each SYN, in order.
    syns: Vec<SynOptions>,
    /// The run of the last packet.
    current: usize,
    /// By a key's digest, its latest run. A key that loses its place only starts another run.
    cache: Vec<u16>,
    /// Whether `packets` has to be sorted by run.
    interleaved: bool,
    spare: Vec<Packet>,
    places: Vec<u32>,
}

impl Batch {
    /// Adds the next segment, and tells whether the batch is now full and must be handed over.
    #[inline(always)]
    pub fn push(&mut self, segment: &Segment<'_>) -> bool {
        let (key, from_second) = Key::of(segment);
        let is_syn = segment.flags.any(Flags::SYN);
        if is_syn {
            self.syns.push(SynOptions::parse(&{ *segment }));
        }
        match self.runs.get_mut(self.current) {
            Some(run) if run.key == key && !is_syn => run.length += 1,
            _ => self.switch_to(key, is_syn),
        }
        self.packets
            .push(Packet::new(segment, from_second, self.current as u16));
        let is_full = self.packets.len() >= CAPACITY;
        if is_full {
            assert!(
                self.packets.len() == CAPACITY,
                "a full batch was not handed over"
            );
            self.sort();
        }
        is_full
    }

    #[inline(always)]
    fn switch_to(&mut self, key: Key, is_syn: bool) {
        if self.cache.is_empty() {
            self.cache = vec![0; 1 << CACHE_BITS];
        }
        let cached = &mut self.cache[(key.digest() >> (64 - CACHE_BITS)) as usize];
        match self.runs.get_mut(usize::from(*cached)) {
            Some(run) if run.key == key && !is_syn => {
                run.length += 1;
                self.interleaved = true;
            }
            _ => {
                *cached = self.runs.len() as u16;
                self.runs.push(Run { key, length: 1 });
            }
        }
        self.current = usize::from(*cached);
    }

    /// A counting sort, which keeps the order within each run.
    fn sort(&mut self) {
        if !std::mem::take(&mut self.interleaved) {
            return;
        }
        let mut end = 0;
        self.places.clear();
        self.places.extend(self.runs.iter().map(|run| {
            end += run.length;
            end - run.length
        }));
        self.spare.resize(self.packets.len(), self.packets[0]);
        for packet in &self.packets {
            let place = &mut self.places[usize::from(packet.run)];
            self.spare[*place as usize] = *packet;
            *place += 1;
        }
        std::mem::swap(&mut self.packets, &mut self.spare);
    }

    /// Moves the segments into `empty`, for another thread. Filling memory packet by packet is slow
    /// while a distant core's cache holds it, and copying it in one go is not.
    pub fn move_into(&mut self, empty: &mut Self) {
        self.sort();
        empty.packets.append(&mut self.packets);
        empty.runs.append(&mut self.runs);
        empty.syns.append(&mut self.syns);
    }

    /// Gives `take` each run, with the options of its SYN, and empties the batch.
    #[inline]
    pub(crate) fn drain(&mut self, mut take: impl FnMut(&Key, &mut [Packet], Option<&SynOptions>)) {
        self.sort();
        let (mut rest, mut syns) = (self.packets.as_mut_slice(), self.syns.iter());
        for run in &self.runs {
            let packets;
            (packets, rest) = rest.split_at_mut(run.length as usize);
            let syn = if packets[0].has(Flags::SYN) {
                syns.next()
            } else {
                None
            };
            take(&run.key, packets, syn);
        }
        self.packets.clear();
        self.runs.clear();
        self.syns.clear();
    }
}
