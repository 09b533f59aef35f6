//! Datagrams that were captured twice. QUIC never sends the same bytes twice, not even to repair a
//! loss, so equal ciphertext is a copy.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use whichcca_quic::{ConnectionId, is_long};

use crate::table::HEAD_BYTES;

/// This many bytes of ciphertext tell one datagram from another.
const DISTINCT_BYTES: usize = 4;
/// A long header's fields can fill this many bytes, so a shorter capture may hold no ciphertext.
const LONG_HEADER_BYTES: usize = 64;
/// The size of a connection's table for its first [`FEW_DATAGRAMS`].
const SMALL_TABLE: usize = 32;
const FEW_DATAGRAMS: u64 = 4 * SMALL_TABLE as u64;
/// The size from then on. A copy that comes n datagrams after its original is missed about n times
/// in this many, as one of those datagrams can take the original's place.
const LARGE_TABLE: usize = 2_048;

#[derive(Clone, Debug, Default)]
pub(super) struct Copies {
    /// The high half of each recent datagram's hash, at the index that its low bits give.
    table: Vec<u32>,
    datagrams: u64,
}

impl Copies {
    /// Whether the datagram was seen lately. `id_len` is the length of its connection id, if known.
    #[inline]
    pub fn is_copy(&mut self, captured: &[u8], id_len: Option<usize>) -> bool {
        self.datagrams += 1;
        let Some(bytes) = distinct_bytes(captured, id_len.unwrap_or(ConnectionId::MAX_LEN)) else {
            return false;
        };
        let size = match self.datagrams {
            ..=FEW_DATAGRAMS => SMALL_TABLE,
            _ => LARGE_TABLE,
        };
        if self.table.len() != size {
            self.grow(size);
        }
        let hash = FixedState::default().hash_one(bytes);
        let check = (hash >> 32) as u32;
        std::mem::replace(&mut self.table[hash as usize & (size - 1)], check) == check
    }

    /// Repeating the small table keeps each hash at the index that its low bits give.
    #[cold]
    fn grow(&mut self, size: usize) {
        self.table = self.table.repeat(size / SMALL_TABLE);
        self.table.resize(size, 0);
    }

    pub fn heap_bytes(&self) -> usize {
        self.table.capacity() * size_of::<u32>()
    }
}

/// The bytes by which a datagram is compared; `None` if too little ciphertext was captured.
#[inline]
fn distinct_bytes(captured: &[u8], id_len: usize) -> Option<&[u8]> {
    let bytes = match is_long(*captured.first()?) {
        true => (captured.len() >= LONG_HEADER_BYTES).then_some(captured)?,
        false => captured.get(1 + id_len..captured.len().min(HEAD_BYTES))?,
    };
    // Tools that anonymise a capture may zero the payload.
    (*bytes.last_chunk()? != [0; DISTINCT_BYTES]).then_some(bytes)
}
