//! What one end sent and what its receiver answered, in terms that need no keys.
//!
//! A position counts the bytes of the packets with data that the sender has sent, as its
//! congestion window does. A retransmission is a new packet, and so takes a new position.

use whichcca_capture::Nanos;

/// A captured record with data.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sent {
    pub time: Nanos,
    /// The position just after it.
    pub end: i64,
    /// The flow-control credit that was used up with it, in bytes of streams.
    pub credit_used: i64,
    pub len: u32,
    /// The part of `len` that repeats earlier data.
    pub resent: u32,
    /// Data just before it that reached the receiver without passing the capture.
    pub missed: u32,
}

/// A packet from the receiver.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Answer {
    pub time: Nanos,
    /// The position after the newest packet that has been acknowledged.
    pub acked: i64,
    /// The time from that packet to this answer, less the receiver's ACK delay, if it is known.
    pub downstream: Option<Nanos>,
    /// What [`Sent::credit_used`] may reach; 0 if that is not known.
    pub credit: i64,
    /// How many more packets it reports as marked by a congested router.
    pub marked: u16,
    /// Whether it carries data of the receiver's own.
    pub is_reply: bool,
}

/// The start of a loss event: the first sign that the sender repairs a window of data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loss {
    /// The event begins with the first [`Sent`] that ends beyond this position.
    pub at: i64,
    /// The position of the first lost packet, and when it was sent, if they are known.
    pub lost: Option<(i64, Nanos)>,
    /// Whether the retransmission itself was seen, and not just taken to follow a hole.
    pub is_retransmission: bool,
}

/// A measure of the upstream leg: data captured at `time` answered a packet captured `leg` earlier.
#[derive(Clone, Copy, Debug)]
pub(super) struct UpstreamSample {
    pub time: Nanos,
    pub leg: Nanos,
}

/// One direction's events since the last block. Each list is in order.
#[derive(Clone, Debug, Default)]
pub(super) struct Events {
    pub sent: Vec<Sent>,
    pub answers: Vec<Answer>,
    pub losses: Vec<Loss>,
    pub upstream_samples: Vec<UpstreamSample>,
    /// Whether the answers had to be placed as if the path had no queue.
    pub hides_flight: bool,
}

impl Events {
    pub fn heap_bytes(&self) -> usize {
        self.sent.capacity() * size_of::<Sent>()
            + self.answers.capacity() * size_of::<Answer>()
            + self.losses.capacity() * size_of::<Loss>()
            + self.upstream_samples.capacity() * size_of::<UpstreamSample>()
    }
}
