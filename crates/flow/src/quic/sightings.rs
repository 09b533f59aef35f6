//! The datagrams as the capture has them: their counts, their copies, their clock, and whether they
//! are QUIC at all.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use whichcca_capture::{Count, MAX_TIME, Nanos, Repairs};
use whichcca_quic::{ConnectionId, is_long};

use crate::table::{Envelope, HEAD_BYTES};
use crate::time::JITTER;
use crate::{CaptureFault, Direction};

/// The bits of a short header's first byte that header protection makes random.
const PROTECTED_BITS: u8 = 0x1f;
/// It is set in every packet, unless the handshake agreed on making it random (RFC 9287).
const FIXED_BIT: u8 = 0x40;
/// Fewer packets than this can pass for random by chance, and must have the fixed bit too.
const ENOUGH_TO_TELL: u64 = 8;
/// This many bytes of ciphertext tell one datagram from another.
const DISTINCT_BYTES: usize = 4;
/// A copy is found among about this many earlier datagrams: few in a small connection, and enough
/// for the queue between two interfaces of a router in a large one.
const REMEMBERED: [usize; 2] = [32, 2_048];
/// A clock that is set back this often is packets out of order.
const TOO_MANY_STEPS_BACK: u32 = 4;
/// A connection's clock stops after two years, so that sums of its spans cannot overflow.
const MAX_SPAN: Nanos = 1 << 56;

#[derive(Clone, Copy, Debug, Default)]
struct Side {
    packets: u64,
    payload_bytes: u64,
    duplicates: u64,
    ecn_marks: u64,
    repairs: Repairs,
    last_first_byte: Option<u8>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sightings {
    sides: [Side; 2],
    pub count: Count,
    /// Datagrams whose first byte is unlike that of a 1-RTT packet.
    unlike_quic: u64,
    lacks_fixed_bit: bool,
    /// Hashes of recent datagrams' first bytes, each in the place that its low bits give.
    recent: Vec<u32>,
    /// The time of the last datagram, which never runs backwards.
    pub last: Nanos,
    start: Option<Nanos>,
    /// Added to the capture's times, for each time that its clock was set back.
    shift: Nanos,
    steps_back: u32,
}

impl Sightings {
    /// Counts a datagram, and gives its time on the connection's clock unless it is a copy.
    /// `id_len` is the length of its connection id, if that is known.
    #[inline]
    pub fn note(
        &mut self,
        side: usize,
        envelope: &Envelope,
        captured: &[u8],
        id_len: Option<usize>,
    ) -> Option<Nanos> {
        self.count += Count {
            packets: 1,
            bytes: envelope.frame_len.into(),
        };
        let is_copy = self.is_copy(captured, id_len.unwrap_or(ConnectionId::MAX_LEN));
        let own = &mut self.sides[side];
        own.packets += 1;
        own.payload_bytes += u64::from(envelope.payload);
        own.repairs |= envelope.repairs;
        if is_copy {
            own.duplicates += 1;
            return None;
        }
        own.ecn_marks += u64::from(envelope.is_marked);
        if let Some(&first) = captured.first() {
            let last = own.last_first_byte.replace(first);
            let repeats = last.is_some_and(|last| (last ^ first) & PROTECTED_BITS == 0);
            self.unlike_quic += u64::from(repeats || is_long(first));
            self.lacks_fixed_bit |= first & FIXED_BIT == 0;
        }
        let start = *self.start.get_or_insert(envelope.time);
        let time = envelope
            .time
            .saturating_add(self.shift)
            .min(MAX_TIME)
            .min(start + MAX_SPAN);
        if time + JITTER < self.last {
            self.shift = self.shift.saturating_add(self.last - time);
            self.steps_back = self.steps_back.saturating_add(1);
        }
        self.last = self.last.max(time);
        Some(self.last)
    }

    /// QUIC never sends the same bytes twice, not even to repair a loss.
    #[inline]
    fn is_copy(&mut self, captured: &[u8], id_len: usize) -> bool {
        let distinct = match captured.first() {
            Some(&first) if is_long(first) => captured.get(2 * HEAD_BYTES..).map(|_| captured),
            _ => captured.get(1 + id_len..captured.len().min(HEAD_BYTES)),
        };
        // Tools that anonymise a capture may zero the payload.
        let is_ciphertext = |bytes: &&[u8]| {
            bytes
                .last_chunk()
                .is_some_and(|it| *it != [0; DISTINCT_BYTES])
        };
        let Some(bytes) = distinct.filter(is_ciphertext) else {
            return false;
        };
        let places = REMEMBERED[usize::from(self.count.packets > 4 * REMEMBERED[0] as u64)];
        if self.recent.len() != places {
            self.recent = self.recent.repeat(places / REMEMBERED[0]);
            self.recent.resize(places, 0);
        }
        let hash = FixedState::default().hash_one(bytes);
        let check = (hash >> 32) as u32;
        std::mem::replace(&mut self.recent[hash as usize & (places - 1)], check) == check
    }

    /// Whether the first bytes are those of 1-RTT packets: a clear top bit, and random low bits that
    /// repeat once in 32 times. DTLS, WireGuard, OpenVPN and TURN also use port 443, and repeat theirs.
    pub fn look_like_quic(&self) -> bool {
        let copies: u64 = self.sides.iter().map(|side| side.duplicates).sum();
        let originals = self.count.packets - copies;
        4 * self.unlike_quic <= originals
            && copies <= 16 * originals
            && (originals >= ENOUGH_TO_TELL || !self.lacks_fixed_bit)
    }

    pub fn payload_bytes(&self) -> u64 {
        self.sides.iter().map(|side| side.payload_bytes).sum()
    }

    /// The capture's time at the last datagram.
    pub fn captured_last(&self) -> Nanos {
        self.last - self.shift
    }

    pub fn heap_bytes(&self) -> usize {
        self.recent.capacity() * size_of::<u32>()
    }

    /// Fills in the counts and the faults of what `side` sent.
    pub fn report(&self, side: usize, direction: &mut Direction) {
        let own = &self.sides[side];
        direction.packets = own.packets;
        direction.payload_bytes = own.payload_bytes;
        direction.duplicates = own.duplicates;
        direction.ecn_marks = own.ecn_marks;
        if own.packets == 0 {
            return;
        }
        let faults = &mut direction.faults;
        faults.extend(CaptureFault::of_repairs(own.repairs));
        faults.extend((own.duplicates > 0).then_some(CaptureFault::Duplicates));
        faults.extend((self.sides[1 - side].packets == 0).then_some(CaptureFault::OneDirection));
        match self.steps_back {
            0 => {}
            1..TOO_MANY_STEPS_BACK => faults.insert(CaptureFault::WrongTimes),
            _ => direction.mark_disordered(),
        }
    }
}
