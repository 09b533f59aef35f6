//! What the tracker takes each packet for, and an optional record of those decisions.

use whichcca_capture::Nanos;

/// Decisions that are recorded of one direction. Later ones are dropped.
const MAX_ENTRIES: usize = 1 << 22;

/// What a packet with payload is to its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DataKind {
    /// Data that starts at or past the highest byte sent.
    New,
    /// Data that was sent before.
    Retransmission,
    /// The last segment again, to draw an ACK before the timeout (RFC 8985, section 7).
    TailLossProbe,
    /// A first sending that later packets overtook.
    Reordered,
    /// A packet that was sent once and captured again.
    Copy,
    /// The last byte again, to test an idle connection (RFC 9293, section 3.8.4).
    KeepAlive,
    /// One byte beyond a closed window (RFC 9293, section 3.8.6.1).
    ZeroWindowProbe,
}

/// What an acknowledgment tells the sender of the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AckKind {
    /// It acknowledges more data than any before it.
    Advance,
    /// It repeats the last acknowledgment because data arrived above a hole (RFC 5681, section 2).
    Duplicate,
    /// It only reports data that arrived twice (RFC 2883).
    DuplicateSack,
    /// It repeats the last acknowledgment, with another window or with data.
    Update,
    /// It repeats the last acknowledgment and window, and no data is outstanding.
    Idle,
    /// A later acknowledgment overtook it.
    Stale,
    /// It acknowledges data that was never sent, as far as the capture shows.
    Unsent,
}

/// What a packet is to one direction of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketKind {
    /// Payload from this direction's sender.
    Data(DataKind),
    /// An acknowledgment from its receiver.
    Ack(AckKind),
}

/// One decision of the tracker, as [`crate::Settings::trace`] records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceEntry {
    /// When the packet was captured.
    pub time: Nanos,
    /// Where its payload ends or what it acknowledges, in bytes from the start of the stream.
    pub offset: i64,
    /// What it was taken for.
    pub kind: PacketKind,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Trace(pub Vec<TraceEntry>);

impl Trace {
    #[cold]
    #[inline(never)]
    pub fn record(&mut self, time: Nanos, offset: i64, kind: PacketKind) {
        if self.0.len() < MAX_ENTRIES {
            self.0.push(TraceEntry { time, offset, kind });
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<TraceEntry>()
    }
}
