//! The table of open connections, and when each leaves it.

mod batch;
mod datagrams;
mod entry;
mod index;
mod key;
mod pressure;
mod quic_entry;
mod quic_index;
mod settings;

use std::collections::VecDeque;

use whichcca_capture::{Flags, Nanos, Segment, SynOptions};

pub use self::batch::Batch;
use self::batch::Item;
pub(crate) use self::datagrams::{DatagramInfo, HEAD_BYTES};
use self::entry::{Entry, Protocol};
use self::index::Index;
use self::key::FlowKey;
use self::pressure::AUDIT_PACKETS;
pub use self::pressure::Evictions;
use self::quic_index::QuicIndex;
pub use self::settings::Settings;
use crate::Connection;
use crate::tcp::{Packet, Tracking};
use crate::time::SECOND;

/// A closed connection stays this long for repeated FINs, and longer while there is room.
const LINGER: Nanos = 10 * SECOND;
/// Up to this many closed connections stay for any length of time.
const FEW_CLOSED: usize = 2_048;
/// Past this many closed connections, the oldest leaves at once.
const MAX_CLOSED: usize = 16_384;
/// A QUIC connection that is silent for this long has reached the usual idle timeout. Without
/// secrets, nothing else shows its end.
const QUIC_IDLE_TIMEOUT: Nanos = 30 * SECOND;

/// Sorts segments and datagrams into connections, and hands each one over when it is finished.
pub struct Tracker {
    settings: Settings,
    slots: Vec<Option<Entry>>,
    free: Vec<usize>,
    index: Index,
    quic_index: QuicIndex,
    /// Reused for segments that come one at a time.
    single: Batch,
    /// Slot and id, in the order of closing.
    closed: VecDeque<(usize, u64)>,
    opened: u64,
    until_audit: usize,
    evictions: Evictions,
}

impl Tracker {
    /// An empty table.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            slots: Vec::new(),
            free: Vec::new(),
            index: Index::default(),
            quic_index: QuicIndex::default(),
            single: Batch::default(),
            closed: VecDeque::new(),
            opened: 0,
            until_audit: AUDIT_PACKETS,
            evictions: Evictions::default(),
        }
    }

    /// Takes the next segment. `done` gets any connection that leaves the table.
    pub fn push(&mut self, segment: &Segment<'_>, done: &mut dyn FnMut(Connection)) {
        let mut batch = std::mem::take(&mut self.single);
        batch.push(segment);
        self.push_batch(&mut batch, done);
        self.single = batch;
    }

    /// The same for many segments and datagrams, and faster. It leaves `batch` empty.
    pub fn push_batch(&mut self, batch: &mut Batch, done: &mut dyn FnMut(Connection)) {
        batch.drain(|item| match item {
            Item::Run(key, packets, syn) => {
                self.until_audit = self.until_audit.saturating_sub(packets.len());
                self.push_run(key, packets, syn, done);
            }
            Item::Datagram(info, captured, keylogs) => {
                self.until_audit = self.until_audit.saturating_sub(1);
                self.push_datagram(info, captured, keylogs, done);
            }
        });
        if self.until_audit == 0 {
            self.audit(done);
        }
    }

    /// A run has one pair of ends, which may be several connections in several domains.
    #[inline]
    fn push_run(
        &mut self,
        key: &FlowKey,
        mut packets: &mut [Packet],
        mut syn: Option<&SynOptions>,
        done: &mut dyn FnMut(Connection),
    ) {
        while let Some(first) = packets.first() {
            let slot = self.find_or_open(key, first, done);
            let Some(entry) = &mut self.slots[slot] else {
                return;
            };
            let own;
            (own, packets) = packets.split_at_mut(entry.count_own(packets));
            if let Protocol::Tcp(tcp) = &mut entry.protocol
                && tcp.push(own, syn.take(), &self.settings)
            {
                let now = tcp.last();
                self.closed.push_back((slot, entry.id));
                self.release_closed(now, done);
            }
        }
    }

    /// The slot of the connection that `packet` belongs to.
    #[inline]
    fn find_or_open(
        &mut self,
        key: &FlowKey,
        packet: &Packet,
        done: &mut dyn FnMut(Connection),
    ) -> usize {
        let holds = |slot: usize, test: fn(&Tracking, &Packet) -> bool| {
            let protocol = self.slots[slot].as_ref().map(|entry| &entry.protocol);
            matches!(protocol, Some(Protocol::Tcp(tcp)) if test(tcp, packet))
        };
        let agrees = |slot| holds(slot, Tracking::agrees_with);
        match self.index.find(key, packet.domain, agrees) {
            Ok(slot) if packet.has(Flags::SYN) && holds(slot, Tracking::is_restarted_by) => {
                self.release(slot, done);
            }
            Ok(slot) => return slot,
            Err(Some(slot)) => {
                let entry = self.slots[slot].as_mut();
                if entry.is_some_and(|entry| entry.add_domain(packet.domain)) {
                    self.index.insert(*key, packet.domain, slot);
                }
                return slot;
            }
            Err(None) => {}
        }
        let protocol = Protocol::Tcp(Tracking::new(packet.time));
        let slot = self.add_entry(*key, packet.domain, packet.time, protocol, done);
        self.index.insert(*key, packet.domain, slot);
        slot
    }

    /// Makes room for a connection whose first packet came at `start`, and gives its slot.
    #[inline]
    fn add_entry(
        &mut self,
        key: FlowKey,
        domain: u32,
        start: Nanos,
        protocol: Protocol,
        done: &mut dyn FnMut(Connection),
    ) -> usize {
        if self.len() >= self.settings.max_connections {
            self.evict(done);
        }
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(Entry::new(self.opened, key, domain, start, protocol));
        self.opened += 1;
        slot
    }

    fn release(&mut self, slot: usize, done: &mut dyn FnMut(Connection)) {
        if let Some(entry) = self.slots[slot].take() {
            match entry.quic() {
                Some(quic) => self.quic_index.remove(slot, &quic.identifiers),
                None => self.index.remove(entry.key, entry.domains()),
            }
            self.free.push(slot);
            match entry.not_quic() {
                Some(count) => self.evictions.not_quic += count,
                None => done(entry.finish(&self.settings)),
            }
        }
    }

    fn release_closed(&mut self, now: Nanos, done: &mut dyn FnMut(Connection)) {
        while self.closed.len() > FEW_CLOSED {
            let (slot, id) = self.closed[0];
            match self.slots[slot]
                .as_ref()
                .filter(|open| open.id == id && open.is_closed())
            {
                Some(open) if now - open.last() < LINGER && self.closed.len() <= MAX_CLOSED => {
                    return;
                }
                Some(_) => self.release(slot, done),
                None => {}
            }
            self.closed.pop_front();
        }
    }

    fn open(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.slots
            .iter()
            .enumerate()
            .filter_map(|(slot, open)| Some((slot, open.as_ref()?)))
    }

    fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    fn release_where(&mut self, over: impl Fn(&Entry) -> bool, done: &mut dyn FnMut(Connection)) {
        let finished = self.open().filter(|(_, open)| over(open));
        let mut order: Vec<_> = finished.map(|(slot, open)| (open.id, slot)).collect();
        order.sort_unstable();
        for (_, slot) in order {
            self.release(slot, done);
        }
    }

    /// Hands over closed connections whose last packet came before `closed_before`, and all
    /// whose last packet came before `idle_before`. Live capture calls this now and then.
    pub fn expire(
        &mut self,
        closed_before: Nanos,
        idle_before: Nanos,
        done: &mut dyn FnMut(Connection),
    ) {
        let over = |open: &Entry| {
            let closed_at = match open.is_closed() {
                true => Some(open.last()),
                false => open.quic().map(|_| open.last() + QUIC_IDLE_TIMEOUT),
            };
            open.last() < idle_before || closed_at.is_some_and(|time| time < closed_before)
        };
        self.release_where(over, done);
    }

    /// The connections as they stand, of those with `payload_bytes` or more and a packet at or
    /// after `since`. They stay in the table.
    pub fn snapshot(&self, payload_bytes: u64, since: Nanos) -> impl Iterator<Item = Connection> {
        self.open()
            .filter(move |(_, open)| {
                open.payload_bytes() >= payload_bytes
                    && open.last() >= since
                    && open.not_quic().is_none()
            })
            .map(|(_, open)| open.clone().finish(&self.settings))
    }

    /// Hands over every connection that is left, oldest first.
    pub fn finish(mut self, done: &mut dyn FnMut(Connection)) -> Evictions {
        self.release_where(|_| true, done);
        self.evictions
    }
}
