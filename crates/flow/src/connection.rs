//! What was measured of a connection.

use std::borrow::Cow;

use whichcca_capture::{Endpoint, Nanos, SynOptions};

use crate::steps::RUN;
use crate::thinned::Thinned;
use crate::time::seconds;
use crate::{
    Basis, CaptureFault, CaptureFaults, Decryption, Interval, Limit, Quic, Step, TraceEntry,
    Transport,
};

/// One TCP or QUIC connection.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Connection {
    /// Counts the tracker's connections in the order of their first packets.
    pub id: u64,
    /// The end that sent the SYN or the ClientHello. Without a handshake, the end with the higher port.
    pub client: Endpoint,
    /// The other end.
    pub server: Endpoint,
    /// A digest of the VLANs and virtual networks around its first packet; 0 if there were none.
    pub scope: u32,
    /// The time of the first packet.
    pub start: Nanos,
    /// The time of the last packet.
    pub end: Nanos,
    /// What the client sent.
    pub c2s: Direction,
    /// What the server sent.
    pub s2c: Direction,
}

impl Connection {
    /// Its protocol.
    pub fn transport(&self) -> Transport {
        self.c2s.transport()
    }

    /// Each direction with its sender and its receiver, the client's first.
    pub fn directions(&self) -> [(Endpoint, Endpoint, &Direction); 2] {
        [
            (self.client, self.server, &self.c2s),
            (self.server, self.client, &self.s2c),
        ]
    }
}

/// What one end sent, and how the path treated it. What the capture cannot show is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Direction {
    /// Packets as captured, with retransmissions and duplicates.
    pub packets: u64,
    /// Payload as captured, with retransmissions and duplicates.
    pub payload_bytes: u64,
    /// Payload without retransmissions, by sequence numbers or stream offsets: it includes
    /// `missed_bytes`. If it [is opaque](Self::is_opaque), the UDP payload of the datagrams with data.
    pub bytes: u64,
    /// Payload that was sent but is not in the capture.
    pub missed_bytes: u64,
    /// The times of the first and the last data packet.
    pub data_span: Option<(Nanos, Nanos)>,
    /// Whether the capture holds the other end's ACKs.
    pub acks_seen: bool,
    /// The round-trip time.
    pub rtt: Option<Rtt>,
    /// Whether only the lowest RTT is known, as for QUIC whose capture hides the queue.
    pub rtt_is_floor: bool,
    /// Retransmitted segments.
    pub retransmissions: u64,
    /// Retransmitted payload.
    pub retransmitted_bytes: u64,
    /// Windows of data with at least one retransmission.
    pub loss_events: u64,
    /// Retransmissions after a timer's worth of silence.
    pub timeouts: u64,
    /// Packets that were overtaken on the way, not sent again.
    pub reordered: u64,
    /// Packets that were captured more than once, not counting the first time.
    pub duplicates: u64,
    /// Packets marked Congestion Experienced.
    pub ecn_marks: u64,
    /// ACKs from the other end that echoed such a mark.
    pub ecn_echoes: u64,
    /// The most data in flight.
    pub flight_max: Option<u64>,
    /// The payload of a full segment on the wire.
    pub segment_size: Option<u32>,
    /// The options of this end's SYN.
    pub syn: Option<SynOptions>,
    /// `None` for TCP.
    pub quic: Option<Quic>,
    /// The shift of the windows that this end advertises: from the handshake, or else as the other
    /// end's flight proves it.
    pub window_scale: Option<u8>,
    /// Whether the receive window's scale had to be guessed, so that steps show the least it can be.
    pub window_guessed: bool,
    /// Segments sent before the first ACK, if the sender had more to send.
    pub initial_window: Option<u32>,
    /// Where the capture was taken.
    pub vantage: Option<Vantage>,
    /// What held the rate down.
    pub limits: Option<LimitShares>,
    /// What was wrong with the capture of this direction, repaired or not.
    pub faults: CaptureFaults,
    /// How many steps the flow had.
    pub rounds: u64,
    /// The steps; of a long flow, evenly spread runs of them.
    pub steps: Vec<Step>,
    /// The 100 ms intervals in which something was sent, if the settings ask for them.
    pub intervals: Vec<Interval>,
    /// What each data packet and ACK was taken for, if the settings ask for that.
    pub trace: Vec<TraceEntry>,
}

impl Direction {
    /// Its protocol.
    pub fn transport(&self) -> Transport {
        self.quic.map_or(Transport::Tcp, |_| Transport::Quic)
    }

    /// Whether it is QUIC that was not decrypted. Its flight, RTT and loss events are then inferred
    /// from sizes and times, and retransmissions, timeouts, reordering and flow control do not show.
    pub fn is_opaque(&self) -> bool {
        self.quic
            .is_some_and(|quic| quic.decryption != Decryption::Decrypted)
    }

    /// The round-trip times, if more than the lowest is known.
    pub fn loaded_rtt(&self) -> Option<Rtt> {
        self.rtt.filter(|_| !self.rtt_is_floor)
    }

    /// Whether the capture has the connection's start.
    pub fn has_handshake(&self) -> bool {
        self.syn.is_some() || self.quic.is_some_and(|quic| quic.from_start)
    }

    /// Names the fault of packets that are out of order beyond repair, and withdraws what it spoils.
    pub(crate) fn mark_disordered(&mut self) {
        self.faults.insert(CaptureFault::Disordered);
        self.steps.iter_mut().for_each(|it| it.missing = true);
        (self.rtt, self.vantage) = (None, None);
        (self.flight_max, self.limits) = (None, None);
    }

    /// A copy of the measures alone, without the steps, intervals and trace, which can be large.
    pub fn without_steps(&self) -> Self {
        Self {
            steps: Vec::new(),
            intervals: Vec::new(),
            trace: Vec::new(),
            ..*self
        }
    }

    /// With only the steps that a lower [`crate::Settings::max_steps`] would have kept.
    pub fn thinned(&self, max_steps: usize) -> Cow<'_, Self> {
        if self.steps.len() <= max_steps {
            return Cow::Borrowed(self);
        }
        let mut kept = Thinned::new(max_steps, RUN);
        self.steps.iter().for_each(|&step| kept.push(step));
        Cow::Owned(Self {
            steps: kept.into_vec(),
            intervals: self.intervals.clone(),
            ..self.without_steps()
        })
    }

    /// Seconds from the first data packet to the last.
    pub fn duration(&self) -> Option<f64> {
        self.data_span.map(|(first, last)| seconds(last - first))
    }

    /// `bytes` over `duration`, in bits a second.
    pub fn goodput(&self) -> Option<f64> {
        let duration = self.duration().filter(|&duration| duration > 0.0)?;
        Some(self.bytes as f64 * 8.0 / duration)
    }

    /// Whether the flight and the RTT of `step` lack a queue: any before the capture point, or
    /// any at all where QUIC's ACKs could not be matched with its data.
    pub fn hides_queue(&self, step: &Step) -> bool {
        step.basis != Basis::Timestamps && self.vantage != Some(Vantage::Sender)
            || self.is_opaque() && !step.flight_seen
    }

    /// The share of the payload sent that was a retransmission.
    pub fn loss(&self) -> Option<f64> {
        let sent = self.bytes.saturating_add(self.retransmitted_bytes);
        (sent > 0 && !self.is_opaque()).then(|| self.retransmitted_bytes as f64 / sent as f64)
    }
}

/// Round-trip times in seconds, from a sample at each ACK of new data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rtt {
    /// The lowest.
    pub min: f64,
    /// The median.
    pub median: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The mean difference between consecutive samples.
    pub jitter: Option<f64>,
}

/// Where on a direction's path the capture was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vantage {
    /// Within a tenth of the lowest RTT of the sender.
    Sender,
    /// Near neither end.
    Middle,
    /// Within a tenth of the lowest RTT of the receiver.
    Receiver,
}

impl Vantage {
    /// The name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sender => "sender",
            Self::Middle => "middle",
            Self::Receiver => "receiver",
        }
    }
}

/// Shares of the time from the first data packet to the last whole step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LimitShares {
    /// Limited by the network; `None` where the capture cannot tell it from the receiver.
    pub network: Option<f64>,
    /// Limited by the receive window; `None` where the capture cannot tell it from the network.
    pub receiver: Option<f64>,
    /// Limited by the sending application.
    pub application: f64,
}

impl LimitShares {
    /// The limit that held for longest, if the capture shows it.
    pub fn main(&self) -> Option<Limit> {
        match self.network.zip(self.receiver) {
            Some((network, receiver)) if self.application <= network.max(receiver) => {
                Some(if receiver > network {
                    Limit::Receiver
                } else {
                    Limit::Network
                })
            }
            None if self.application <= 0.5 => None,
            _ => Some(Limit::Application),
        }
    }
}
