//! One round trip, as the sender saw it.

use whichcca_capture::Nanos;

/// A sender that uses this share of the receive window is held by it.
pub(crate) const WINDOW_FULL: f32 = 0.9;

/// What told how long an ACK takes to reach the sender and its data to come back to the capture
/// point. Flight and RTT are only as good as this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// Echoes, all the time: TCP's timestamps, or QUIC's spin bit and its ACKs of the receiver's packets.
    Timestamps,
    /// The handshake, a reply, the sender's prompt answers or a repaired hole, so a queue
    /// before the capture point is unseen.
    Fixed,
    /// Nothing did; a step's length is a guess.
    #[default]
    Guess,
}

/// What held the rate down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Limit {
    /// The congestion window, pacing or loss recovery.
    #[default]
    Network,
    /// The receive window.
    Receiver,
    /// The sender had nothing more to send.
    Application,
}

impl Limit {
    /// The name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Network => "network",
            Self::Receiver => "receiver",
            Self::Application => "application",
        }
    }
}

/// One round trip of a sender, or 1 ms if that is longer. A step lasts until the next one's first
/// segment, so it includes any pause. Sizes are in bytes and times in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// When its first segment was captured.
    pub start: Nanos,
    /// Its number in the flow. A jump means that a long flow's steps were thinned here.
    pub index: u32,
    /// How much of the stream had been sent when it began.
    pub first_byte: u64,
    /// Its length.
    pub duration: f32,
    /// The time from its first data packet to its last.
    pub busy: f32,
    /// The mean time from its start to its data packets, each weighted by its payload.
    pub mean_offset: f32,
    /// The most data in flight just after a segment left: the congestion window, when that is the
    /// limit. Where ACKs do not show it, the data sent in one RTT.
    pub flight: f32,
    /// The mean of the data in flight just after each segment left.
    pub flight_mean: f32,
    /// The least data in flight just after a segment left.
    pub flight_low: f32,
    /// Whether ACKs showed the flight.
    pub flight_seen: bool,
    /// The most data sent and not cumulatively acknowledged, as the sender knew it: what its send
    /// buffer held at least. It is 0 where ACKs do not show it.
    pub outstanding: f32,
    /// Payload sent, with retransmissions and with `missed`.
    pub sent: f32,
    /// Payload that was sent but is not in the capture.
    pub missed: f32,
    /// Payload retransmitted.
    pub resent: f32,
    /// How far the highest acknowledged or SACKed byte advanced. Without SACK, each duplicate ACK
    /// counts as a segment.
    pub delivered: f32,
    /// The share of `delivered` whose ACKs echoed a congestion mark.
    pub marked: f32,
    /// Data packets, however many segments each stands for.
    pub packets: u32,
    /// Packets of new data that ended in a segment of less than full size.
    pub short_packets: u32,
    /// Data packets with the PSH flag.
    pub pushes: u32,
    /// ACKs that advanced `delivered`.
    pub acks: u32,
    /// The receiver's packets with payload that reached the sender.
    pub replies: u32,
    /// The lowest RTT, which leaves out delayed ACKs. Without a sample, the RTT last known.
    pub rtt: f32,
    /// The part of `rtt` that lies between the capture point and the receiver.
    pub downstream: f32,
    /// The mean RTT; `rtt` without a sample.
    pub rtt_mean: f32,
    /// The highest RTT, or 0 without a sample.
    pub rtt_high: f32,
    /// What the RTT and the flight rest on.
    pub basis: Basis,
    /// The receive window at the last segment, or 0 if none was seen.
    pub window: f32,
    /// The smallest receive window that the sender heard of, or 0 if none was seen.
    pub window_low: f32,
    /// The largest receive window that the sender heard of, or 0 if none was seen.
    pub window_high: f32,
    /// The largest share of the receive window in use.
    pub window_used: f32,
    /// The longest time between two data packets.
    pub gap: f32,
    /// How long after hearing its last ACK the sender ended that gap: about 0 if it was waiting for the ACK.
    pub gap_lag: f32,
    /// The mean square of the gaps over their squared mean: 1 for even pacing, `packets` for one burst.
    pub burstiness: f32,
    /// The share of data packets that left right after an ACK arrived.
    pub clocked: f32,
    /// Time in which the sender seemed to have nothing to send.
    pub starved: f32,
    /// The part of `starved` in pauses during which a reply reached the sender.
    pub prompted: f32,
    /// Time with nothing in flight and an open receive window.
    pub idle: f32,
    /// The share of data packets sent in loss recovery.
    pub recovering: f32,
    /// Whether a loss event began: the first retransmission of a window.
    pub loss: bool,
    /// Whether a retransmission timer fired.
    pub timeout: bool,
    /// Whether the receiver echoed a congestion mark.
    pub ecn_echo: bool,
    /// At a loss event, when the first lost segment was captured, or else the packet after it.
    /// It is 0 if that is not remembered.
    pub lost_at: Nanos,
    /// At a loss event, where in the stream the first lost segment began.
    pub lost_byte: u64,
    /// At a loss event, the time from `lost_at` to the retransmission: about one RTT.
    pub repair_delay: f32,
    /// At a loss event, the data sent in that time: about one flight.
    pub repair_flight: f32,
    /// What held the rate down.
    pub limit: Limit,
    /// Whether it rests on data or ACKs that the capture lacks, so that its measures mislead.
    pub missing: bool,
}

impl Step {
    /// When the next step began.
    pub fn end(&self) -> Nanos {
        self.start + (f64::from(self.duration) * 1e9) as Nanos
    }

    /// Whether it used all of the receive window, or of the least that the window can have been.
    pub fn fills_window(&self) -> bool {
        self.window_used >= WINDOW_FULL
    }

    /// Whether `next` is the very next step of the flow.
    pub fn precedes(&self, next: &Self) -> bool {
        self.index.wrapping_add(1) == next.index
    }
}
