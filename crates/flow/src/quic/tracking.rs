//! One QUIC connection.

use whichcca_capture::{Count, Nanos};
use whichcca_quic::{ConnectionId, Keylog, LongHeader, SPIN_BIT, is_long};

use super::clock::Clock;
use super::copies::Copies;
use super::counts::Counts;
use super::decrypted::Decrypted;
use super::handshake::Handshake;
use super::key_search::{HeaderFacts, HeldDatagram, KeySearch};
use super::opaque::Opaque;
use super::sender::Sender;
use super::spin::Spin;
use super::{CLIENT, SERVER};
use crate::table::DatagramInfo;
use crate::{Decryption, Direction, Quic, Settings};

/// Events are processed in blocks of this many datagrams, which take 4 MB, or 12 MB decrypted.
/// That is 20 s at 100 Mbit/s, and so holds several of a sender's cycles.
const BLOCK: usize = 1 << 18;
/// Where few steps may be kept, a block has at most this many datagrams for each.
const BLOCK_PER_STEP: usize = 256;
/// When memory is short, a block is processed early if it has this many datagrams for each step.
const WAITING_PER_STEP: usize = 8;

#[derive(Clone)]
enum View {
    Opaque(Box<Opaque>),
    Decrypted(Box<Decrypted>),
}

#[derive(Clone)]
pub(crate) struct Tracking {
    settings: Settings,
    counts: Counts,
    copies: Copies,
    clock: Clock,
    handshake: Handshake,
    spin: Spin,
    /// The search for secrets, from the first datagram that came with a key log.
    key_search: Option<Box<KeySearch>>,
    view: View,
    /// The datagrams since the last block.
    in_block: usize,
    /// Whether `view` has every 1-RTT packet from the first on.
    from_start: bool,
    /// Whether the server has sent a 1-RTT packet.
    is_established: bool,
    /// `None` until the first block is processed.
    senders: Option<Box<[Sender; 2]>>,
}

impl Tracking {
    /// For a connection whose first datagram came at `start`.
    pub fn new(start: Nanos, settings: &Settings) -> Self {
        Self {
            settings: *settings,
            counts: Counts::default(),
            copies: Copies::default(),
            clock: Clock::new(start),
            handshake: Handshake::default(),
            spin: Spin::default(),
            key_search: None,
            view: View::Opaque(Box::default()),
            in_block: 0,
            from_start: true,
            is_established: false,
            senders: None,
        }
    }

    /// Takes a datagram from `side`. `id_lens` has the length of the connection id in each side's
    /// 1-RTT packets, if that is known.
    #[inline]
    pub fn push(
        &mut self,
        side: usize,
        info: &DatagramInfo,
        captured: &[u8],
        id_lens: [Option<usize>; 2],
        keylogs: &[Keylog],
    ) {
        let is_copy = self.copies.is_copy(captured, id_lens[side]);
        self.counts.add(side, info, captured, is_copy);
        if is_copy {
            return;
        }
        let time = self.clock.advance(info.time);
        let (len, first_byte) = (info.payload, captured.first().copied().unwrap_or(0));
        if is_long(first_byte) {
            if let Some(header) = LongHeader::parse(captured, len as usize) {
                self.handshake.on_long(side, time, len, &header);
            }
        } else {
            self.is_established |= side == SERVER;
            self.spin.on_packet(side, time, first_byte & SPIN_BIT != 0);
        }
        match &mut self.view {
            View::Decrypted(view) => view.push(side, time, len, captured, id_lens[side]),
            View::Opaque(view) => {
                if !is_long(first_byte) {
                    view.push(side, time, len, info.is_marked);
                }
                if !keylogs.is_empty() && self.seeks_keys() {
                    let datagram = HeldDatagram {
                        side,
                        time,
                        len,
                        captured: captured.into(),
                    };
                    self.search_keys(datagram, id_lens, keylogs);
                }
            }
        }
        self.in_block += 1;
        if self.in_block >= BLOCK.min(self.settings.max_steps.saturating_mul(BLOCK_PER_STEP)) {
            self.flush_block();
        }
    }

    /// Steps that rest on sizes and times are never mixed with those that rest on frames.
    fn seeks_keys(&self) -> bool {
        self.senders.is_none()
            && self
                .key_search
                .as_ref()
                .is_none_or(|search| search.may_succeed())
    }

    #[cold]
    fn search_keys(
        &mut self,
        datagram: HeldDatagram,
        id_lens: [Option<usize>; 2],
        keylogs: &[Keylog],
    ) {
        let facts = HeaderFacts {
            version: self.handshake.version,
            from_start: self.handshake.is_seen,
            id_lens,
        };
        let key_search = self.key_search.get_or_insert_default();
        let Some(mut found) = key_search.push(datagram, facts, keylogs) else {
            return;
        };
        let held = std::mem::take(&mut found.held);
        self.from_start = held.len() > self.in_block;
        let mut view = Decrypted::new(found, self.from_start && self.handshake.is_seen);
        for held in held {
            view.push(
                held.side,
                held.time,
                held.len,
                &held.captured,
                id_lens[held.side],
            );
        }
        (self.view, self.key_search) = (View::Decrypted(Box::new(view)), None);
    }

    /// Adds the events so far to the steps, and frees their memory.
    #[cold]
    fn flush_block(&mut self) {
        self.in_block = 0;
        let flips = self.spin.take();
        let mut legs = self.handshake.legs();
        for side in [CLIENT, SERVER] {
            let spin_legs = flips[side].iter().map(|flip| flip.leg);
            legs[side] = spin_legs.chain(legs[side]).min();
        }
        let events = match &mut self.view {
            View::Opaque(view) => view.take_events(legs, &flips),
            View::Decrypted(view) => view.take_events(),
        };
        let senders = self.senders.get_or_insert_with(|| {
            let new = |side: usize| Sender::new(legs[side], legs[1 - side], &self.settings);
            Box::new([CLIENT, SERVER].map(new))
        });
        for ((sender, mut events), flips) in senders.iter_mut().zip(events).zip(&flips) {
            events
                .upstream_samples
                .extend(flips.iter().filter_map(|flip| flip.upstream_sample()));
            events.upstream_samples.sort_by_key(|sample| sample.time);
            sender.replay(events);
        }
    }

    /// The id of a NEW_CONNECTION_ID frame since the last call, and the side that may send to it.
    #[inline]
    pub fn pop_new_id(&mut self) -> Option<(usize, ConnectionId)> {
        match &mut self.view {
            View::Decrypted(view) => view.new_ids.pop(),
            View::Opaque(_) => None,
        }
    }

    /// Keeps at most `max_steps` of each direction from now on.
    pub fn thin_to(&mut self, max_steps: usize) {
        self.settings.max_steps = self.settings.max_steps.min(max_steps);
        if self.in_block >= max_steps * WAITING_PER_STEP {
            self.flush_block();
        }
        for sender in self.senders.iter_mut().flat_map(|pair| pair.iter_mut()) {
            sender.thin_to(max_steps);
        }
    }

    /// The capture's time at the last datagram.
    pub fn last(&self) -> Nanos {
        self.clock.captured_last()
    }

    /// The time of the last datagram, on a clock that never ran backwards.
    pub fn end(&self) -> Nanos {
        self.clock.last
    }

    pub fn payload_bytes(&self) -> u64 {
        self.counts.payload_bytes()
    }

    /// Only the secrets show that a connection has closed.
    pub fn is_closed(&self) -> bool {
        matches!(&self.view, View::Decrypted(view) if view.is_closed)
    }

    pub fn is_established(&self) -> bool {
        self.is_established
    }

    /// The packets, if they turned out to be some other protocol's.
    pub fn not_quic(&self) -> Option<Count> {
        let is_quic = self.handshake.version.is_some()
            || matches!(self.view, View::Decrypted(_))
            || self.counts.look_like_quic();
        (!is_quic).then(|| self.counts.total())
    }

    pub fn heap_bytes(&self) -> usize {
        let view = match &self.view {
            View::Opaque(view) => view.heap_bytes(),
            View::Decrypted(view) => view.heap_bytes(),
        };
        let senders = self.senders.iter().flat_map(|pair| pair.iter());
        self.copies.heap_bytes()
            + self.spin.heap_bytes()
            + self
                .key_search
                .as_ref()
                .map_or(0, |search| search.heap_bytes())
            + view
            + senders.map(Sender::bytes).sum::<usize>()
    }

    /// What the client sent, and what the server sent.
    pub fn finish(mut self) -> [Direction; 2] {
        self.flush_block();
        let quic = Quic {
            decryption: match (&self.view, &self.key_search) {
                (View::Decrypted(_), _) => Decryption::Decrypted,
                (View::Opaque(_), Some(key_search)) => key_search.outcome(),
                (View::Opaque(_), None) => Decryption::NoSecrets,
            },
            from_start: self.from_start && self.handshake.is_seen,
        };
        let mut directions = [Direction::default(), Direction::default()];
        let senders = self.senders.into_iter().flat_map(|pair| *pair);
        for (side, (sender, direction)) in senders.zip(&mut directions).enumerate() {
            direction.quic = Some(quic);
            match &self.view {
                View::Opaque(view) => view.report(side, direction),
                View::Decrypted(view) => view.report(side, direction),
            }
            sender.finish(direction);
            self.counts.report(side, direction);
            if direction.packets > 0 {
                self.clock.report(direction);
            }
        }
        directions
    }
}
