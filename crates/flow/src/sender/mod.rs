//! One direction of a connection, as its sender saw it.
//!
//! Positions are 64-bit offsets into the stream, with the first byte of payload at 0.

mod acks;
mod data;
mod feedback;
mod limits;
mod recovery;
mod resends;
mod rounds;
mod rtt;
mod segment_size;

use whichcca_capture::Nanos;

use self::feedback::{Feedback, Receipt};
use self::recovery::Recovery;
use self::resends::Resends;
use self::rounds::Rounds;
use self::rtt::RttEstimator;
use self::segment_size::SegmentSize;
use crate::handshake::Handshake;
use crate::interval::Intervals;
use crate::packet::{Packet, distance};
use crate::{Basis, Direction, Settings};

#[derive(Clone)]
pub(crate) struct Sender {
    origin: u32,
    from_start: bool,
    /// The shift of the receiver's windows.
    window_shift: u8,
    /// Whether the handshake gave that shift.
    scale_known: bool,
    /// The highest byte sent.
    high: i64,
    fin: Option<i64>,
    /// The last ACK at the capture point, which the sender may not have yet.
    latest: Receipt,
    /// The TSval of the receiver's last packet.
    latest_clock: Option<u32>,
    acks_seen: bool,
    /// The acknowledgment and window fields, while they cover all that was sent.
    settled: Option<(u32, u16)>,
    /// When an ACK at the capture point last acknowledged more.
    progress: Nanos,
    sack_seen: bool,
    ecn_echoes: u64,
    data_span: Option<(Nanos, Nanos)>,
    /// Whether the last new data ended in a short segment, so that the send buffer was empty.
    drained: bool,
    /// What the last packet needed of the receive window, and that window.
    window_use: (f32, f32),
    initial_window: Option<u32>,
    segment_size: SegmentSize,
    feedback: Feedback,
    rtt: RttEstimator,
    resends: Resends,
    recovery: Recovery,
    rounds: Rounds,
    intervals: Option<Box<Intervals>>,
}

impl Sender {
    pub fn new(handshake: &Handshake, side: usize, settings: &Settings) -> Self {
        let (own, peer) = (&handshake.ends[side], &handshake.ends[1 - side]);
        Self {
            origin: own.origin,
            from_start: own.from_start,
            window_shift: peer.window_scale.unwrap_or(0),
            scale_known: peer.window_scale.is_some(),
            high: 0,
            fin: None,
            latest: Receipt::default(),
            latest_clock: None,
            acks_seen: false,
            settled: None,
            progress: 0,
            sack_seen: false,
            ecn_echoes: 0,
            data_span: None,
            drained: true,
            window_use: (0.0, 1.0),
            initial_window: None,
            segment_size: SegmentSize::new(handshake.mss),
            feedback: Feedback::default(),
            rtt: RttEstimator::new(own, peer),
            resends: Resends::default(),
            recovery: Recovery::new(),
            rounds: Rounds::new(settings.max_steps, peer.window_scale.is_some()),
            intervals: settings.intervals.then(Box::default),
        }
    }

    /// The offset of a sequence number, taken to be within 2^31 of the furthest one known.
    #[inline]
    fn offset(&self, seq: u32) -> i64 {
        let near = self.high.max(self.latest.acked);
        near + distance(self.origin.wrapping_add(near as u32), seq)
    }

    pub fn on_fin(&mut self, packet: &Packet) {
        self.fin = Some(self.offset(packet.data_seq()) + i64::from(packet.payload));
    }

    pub fn on_reverse_leg(&mut self, leg: Nanos) {
        self.rtt.on_reverse_leg(leg);
    }

    pub fn heap_bytes(&self) -> usize {
        let intervals = self
            .intervals
            .as_ref()
            .map_or(0, |intervals| intervals.heap_bytes());
        self.feedback.heap_bytes()
            + self.rtt.heap_bytes()
            + self.resends.heap_bytes()
            + self.rounds.heap_bytes()
            + intervals
    }

    pub fn finish(self) -> Direction {
        // An ACK one past the data may be for a FIN that the capture missed.
        let acked = Some(self.latest.acked).filter(|&acked| acked > self.high + 1);
        let bytes = self.high.max(self.fin.or(acked).unwrap_or(0));
        let acks_seen = self.acks_seen;
        let window_guessed = acks_seen && !self.scale_known;
        let flight_max = self
            .rounds
            .flight_max()
            .filter(|_| self.rtt.basis() != Basis::Guess);
        let rounds = self.rounds.count() as u64;
        let (mut steps, limited) = self.rounds.finish();
        if window_guessed {
            limits::guess_window_scale(&mut steps);
        }
        Direction {
            bytes: bytes as u64,
            missed_bytes: (self.resends.missing + bytes - self.high).max(0) as u64,
            data_span: self.data_span,
            acks_seen,
            vantage: self.rtt.vantage(),
            rtt: self.rtt.finish(),
            retransmissions: self.recovery.segments,
            retransmitted_bytes: self.recovery.bytes,
            loss_events: self.recovery.events,
            timeouts: self.recovery.timeouts,
            reordered: self.recovery.reordered,
            ecn_echoes: self.ecn_echoes,
            flight_max: flight_max.map(|flight| flight as u64),
            segment_size: Some(self.segment_size.get()).filter(|&size| size > 0),
            window_guessed,
            initial_window: self.initial_window,
            limits: limits::shares(limited, &steps, acks_seen, window_guessed),
            rounds,
            steps,
            intervals: self
                .intervals
                .map(|intervals| intervals.finish())
                .unwrap_or_default(),
            ..Direction::default()
        }
    }
}
