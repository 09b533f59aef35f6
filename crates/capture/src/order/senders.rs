//! What each sender last sent, which tells a clock step from a late packet.
//!
//! In both cases the capture's time goes back. A late packet has lower sequence numbers than its
//! sender's last one, or has another sender. After a clock step the same sender's numbers go on rising.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::{JITTER, behind};
use crate::{Flags, Nanos, Repairs, Segment};

/// Senders that share a slot evict each other. One sender that stays is enough to show a clock step.
const SLOTS: usize = 1024;
/// The longest packet that offload makes, with BIG TCP.
const MAX_OFFLOAD_BYTES: u32 = 512 << 10;

#[derive(Clone, Copy, Debug, Default)]
struct Sender {
    /// A hash of its addresses, ports and domain.
    id: u64,
    /// The time of its last segment that differed from its highest in `seq` or `ack`.
    time: Nanos,
    /// The sort time of its last segment.
    sort_time: Nanos,
    highest_seq: u32,
    highest_ack: u32,
    /// Its longest payload of known length, which offload did not have to split.
    full_payload: u32,
    /// The number of the held segment at `highest_seq`, if its length is unknown.
    without_length: Option<u64>,
}

/// What comparing a segment with its sender's earlier ones shows.
pub(super) struct Comparison {
    /// Its sort time. Jitter never changes the order of one sender's segments.
    pub sort_time: Nanos,
    /// Its numbers are its sender's highest, yet its time is earlier than the last.
    pub clock_went_back: bool,
    /// The number of a held segment of unknown length, which ends where this one starts.
    pub ends_segment: Option<u64>,
    /// The payload's length. A retransmission of unknown length is taken for two full segments,
    /// the least that offload is used for.
    pub payload: u32,
}

#[derive(Debug, Default)]
pub(super) struct Senders {
    slots: Vec<Sender>,
}

impl Senders {
    /// Compares the held segment with this `number` to its sender's earlier ones, and remembers it.
    pub fn note(&mut self, segment: &Segment<'_>, number: u64, sort_time: Nanos) -> Comparison {
        self.slots.resize(SLOTS, Sender::default());
        let id = sender_id(segment);
        let slot = &mut self.slots[id as usize % SLOTS];
        let is_unknown = segment.repairs.any(Repairs::LENGTH_UNKNOWN);
        let this = Sender {
            id,
            time: segment.time,
            sort_time,
            highest_seq: segment.seq,
            highest_ack: segment.ack,
            full_payload: if is_unknown { 0 } else { segment.payload },
            without_length: is_unknown.then_some(number),
        };
        if slot.id != id || segment.flags.any(Flags::SYN) {
            *slot = this;
            return Comparison {
                sort_time,
                clock_went_back: false,
                ends_segment: None,
                payload: segment.payload,
            };
        }
        let [seq_gain, ack_gain] = progress([slot.highest_seq, slot.highest_ack], segment);
        slot.sort_time = behind(slot.sort_time, sort_time);
        let mut comparison = Comparison {
            sort_time: slot.sort_time,
            clock_went_back: is_progress([seq_gain, ack_gain]) && segment.time + JITTER < slot.time,
            ends_segment: None,
            payload: segment.payload,
        };
        if [seq_gain, ack_gain] != [0, 0] {
            slot.time = segment.time;
        }
        slot.full_payload = slot.full_payload.max(this.full_payload);
        if seq_gain < 0 && is_unknown {
            comparison.payload = segment.payload.max(slot.full_payload.saturating_mul(2));
        }
        if seq_gain >= 0 {
            slot.highest_seq = segment.seq;
            comparison.ends_segment =
                std::mem::replace(&mut slot.without_length, this.without_length);
        }
        if ack_gain > 0 {
            slot.highest_ack = segment.ack;
        }
        comparison
    }
}

fn sender_id(segment: &Segment<'_>) -> u64 {
    FixedState::default().hash_one((segment.src, segment.dst, segment.domain))
}

/// How far a segment's `seq` and `ack` lie past the given pair, in a space that wraps (RFC 1982).
fn progress([seq, ack]: [u32; 2], segment: &Segment<'_>) -> [i32; 2] {
    [segment.seq.wrapping_sub(seq), segment.ack.wrapping_sub(ack)].map(u32::cast_signed)
}

fn is_progress([seq, ack]: [i32; 2]) -> bool {
    seq.min(ack) >= 0 && seq.max(ack) > 0
}

/// Whether one sender sent `first` and then `second`.
pub(super) fn was_sent_before(first: &Segment<'_>, second: &Segment<'_>) -> bool {
    sender_id(first) == sender_id(second) && is_progress(progress([first.seq, first.ack], second))
}

/// Gives a segment of unknown length the one that its sender's next sequence number implies.
pub(super) fn infer_length(segment: &mut Segment<'_>, next_seq: u32) {
    let control = u32::from(segment.flags.any(Flags::SYN | Flags::FIN));
    let len = next_seq.wrapping_sub(segment.seq).wrapping_sub(control);
    if (segment.payload..=MAX_OFFLOAD_BYTES).contains(&len) {
        segment.repairs.remove(Repairs::LENGTH_UNKNOWN);
        if len > segment.payload {
            segment.repairs |= Repairs::LENGTH_INFERRED;
            segment.payload = len;
        }
    }
}
