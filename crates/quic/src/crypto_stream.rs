//! Puts CRYPTO frames together, in whatever order and pieces they come.

use crate::cursor::Cursor;

/// Only this much of a handshake is kept. A ClientHello with post-quantum keys takes about 2 KB.
pub const MAX_CRYPTO_BYTES: usize = 16 << 10;

/// The start of the TLS handshake at one encryption level.
#[derive(Clone, Default)]
pub struct CryptoStream {
    bytes: Vec<u8>,
    has_arrived: Vec<bool>,
    /// Every byte before this one has arrived.
    contiguous: usize,
}

impl CryptoStream {
    /// Takes a frame's data. Where frames overlap, the first counts.
    pub fn insert(&mut self, offset: u64, data: &[u8]) {
        let start = offset.min(MAX_CRYPTO_BYTES as u64) as usize;
        let end = (start + data.len()).min(MAX_CRYPTO_BYTES);
        if start < end && self.bytes.len() < end {
            self.bytes.resize(end, 0);
            self.has_arrived.resize(end, false);
        }
        for (at, &byte) in (start..end).zip(data) {
            if !std::mem::replace(&mut self.has_arrived[at], true) {
                self.bytes[at] = byte;
            }
        }
        while self.has_arrived.get(self.contiguous) == Some(&true) {
            self.contiguous += 1;
        }
    }

    /// The bytes from the start up to the first that is missing.
    pub fn prefix(&self) -> &[u8] {
        &self.bytes[..self.contiguous]
    }

    /// The first TLS message with its type and length, once all of it has arrived.
    pub fn first_message(&self) -> Option<&[u8]> {
        let len = Cursor(self.prefix().get(1..)?).integer(3)?;
        self.prefix().get(..4 + len as usize)
    }

    /// The memory that it holds.
    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + self.has_arrived.capacity()
    }
}
