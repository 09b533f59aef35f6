//! Reassembles the start of each TCP stream, as far as the name in its ClientHello.

use std::ops::Range;

use hashlink::LruCache;
use whichcca_capture::Endpoint;

use crate::Name;
use crate::tls::{self, Hello};

/// The most streams that wait for the rest of their ClientHello. Each waits about a round trip.
const MAX_STREAMS: usize = 4096;
/// A name must lie within this many bytes. A ClientHello with a post-quantum key share has
/// about 2,000.
const MAX_BYTES: usize = 8192;
/// The most segments of a stream that wait behind a hole.
const MAX_EARLY_SEGMENTS: usize = 16;

#[derive(Debug)]
struct StreamStart {
    /// The sequence number of `bytes[0]`.
    first_seq: u32,
    /// With zeros in the holes.
    bytes: Vec<u8>,
    /// Where the first hole starts.
    in_order: usize,
    /// The parts of `bytes` that arrived beyond that hole.
    early: Vec<Range<usize>>,
}

impl StreamStart {
    fn at(first_seq: u32) -> Self {
        Self {
            first_seq,
            bytes: Vec::new(),
            in_order: 0,
            early: Vec::new(),
        }
    }

    fn offset(&self, seq: u32) -> usize {
        seq.wrapping_sub(self.first_seq) as usize
    }

    fn add(&mut self, seq: u32, payload: &[u8]) -> Hello {
        let start = self.offset(seq);
        if start >= MAX_BYTES {
            return Hello::Nameless;
        }
        let end = MAX_BYTES.min(start + payload.len());
        self.bytes.resize(end.max(self.bytes.len()), 0);
        self.bytes[start..end].copy_from_slice(&payload[..end - start]);
        if start > self.in_order {
            self.early.truncate(MAX_EARLY_SEGMENTS - 1);
            self.early.push(start..end);
            return Hello::Unfinished;
        }
        self.in_order = self.in_order.max(end);
        while let Some(next) = self.early.iter().position(|it| it.start <= self.in_order) {
            self.in_order = self.in_order.max(self.early.swap_remove(next).end);
        }
        tls::from_records(&self.bytes[..self.in_order])
    }
}

/// The streams that may be in their ClientHello, by their sender and receiver.
#[derive(Debug)]
pub(crate) struct TcpHellos(LruCache<[Endpoint; 2], StreamStart>);

impl Default for TcpHellos {
    fn default() -> Self {
        Self(LruCache::new(MAX_STREAMS))
    }
}

impl TcpHellos {
    /// Notes where a client's stream starts, so that its first segment need not be the first to come.
    pub fn expect(&mut self, ends: [Endpoint; 2], first_seq: u32) {
        if (self.0.peek(&ends)).is_none_or(|start| start.first_seq != first_seq) {
            self.0.insert(ends, StreamStart::at(first_seq));
        }
    }

    /// Takes a segment's payload, and gives the name that it completes. A ClientHello also counts
    /// where it starts a later segment, as it does after STARTTLS.
    pub fn add(&mut self, ends: [Endpoint; 2], seq: u32, payload: &[u8]) -> Option<Name> {
        if tls::starts_hello(payload) {
            self.expect(ends, seq);
        }
        match self.0.get_mut(&ends)?.add(seq, payload) {
            Hello::Unfinished => None,
            Hello::Nameless => {
                self.0.remove(&ends);
                None
            }
            Hello::Named(name) => {
                self.0.remove(&ends);
                Some(name)
            }
        }
    }
}
