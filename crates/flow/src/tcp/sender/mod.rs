//! One direction of a connection, as its sender saw it.
//!
//! Positions are 64-bit offsets into the stream, with the first byte of payload at 0. They have
//! the names of RFC 9293 and of the BSD and Linux stacks: `snd_una` is the first byte not
//! acknowledged, `snd_fack` the end of the highest data acknowledged or SACKed, and `snd_max` the
//! end of the highest data sent.

mod acks;
mod data;
mod feedback;
mod history;
mod observers;
mod recovery;
mod replies;
mod segment_size;

use whichcca_capture::Nanos;

use self::feedback::{AckState, Feedback};
use self::history::History;
use self::observers::Observers;
use self::recovery::Recovery;
use self::replies::Replies;
use self::segment_size::SegmentSize;
use super::handshake::Handshake;
use super::seq::SeqNumber;
use super::{Packet, window_scale};
use crate::steps::{self, HandshakeTimes, RttEstimator, StepBuilder};
use crate::{Basis, Direction, Settings};

#[derive(Clone)]
pub(crate) struct Sender {
    /// The sequence number at offset 0.
    origin: SeqNumber,
    /// Whether `origin` is the connection's very first byte.
    from_start: bool,
    /// The shift of the receiver's windows.
    window_shift: u8,
    /// Whether the handshake gave that shift.
    scale_known: bool,
    snd_max: i64,
    /// Where the stream ends, once a FIN has said so.
    fin: Option<i64>,
    /// The last ACK at the capture point, which the sender may not have yet.
    captured: AckState,
    /// The TSval of the receiver's last packet.
    receiver_tsval: Option<u32>,
    acks_seen: bool,
    /// The last ACK's acknowledgment and window fields, for as long as it covers all that was sent.
    idle_ack: Option<(SeqNumber, u16)>,
    /// When an ACK at the capture point last raised `snd_una`.
    last_advance: Nanos,
    sack_seen: bool,
    ecn_echoes: u64,
    /// The times of the first and the last data packet.
    data_span: Option<(Nanos, Nanos)>,
    /// Whether the last new data ended in a short segment, so that the send buffer was empty.
    drained: bool,
    /// The bytes of receive window that the last data packet needed.
    rwnd_wanted: f32,
    /// The receive window that the sender knew of then.
    rwnd_offered: f32,
    /// Whether the last step took several ticks of any usual timestamp clock.
    follows_long_round: bool,
    initial_window: Option<u32>,
    segment_size: SegmentSize,
    feedback: Feedback,
    replies: Replies,
    rtt: RttEstimator,
    history: History,
    recovery: Recovery,
    steps: StepBuilder,
    observers: Option<Box<Observers>>,
}

impl Sender {
    pub fn new(handshake: &Handshake, side: usize, settings: &Settings) -> Self {
        let (own, peer) = (&handshake.ends[side], &handshake.ends[1 - side]);
        Self {
            origin: own.origin,
            from_start: own.from_start,
            window_shift: peer.window_scale.unwrap_or(0),
            scale_known: peer.window_scale.is_some(),
            snd_max: 0,
            fin: None,
            captured: AckState::default(),
            receiver_tsval: None,
            acks_seen: false,
            idle_ack: None,
            last_advance: 0,
            sack_seen: false,
            ecn_echoes: 0,
            data_span: None,
            drained: true,
            rwnd_wanted: 0.0,
            rwnd_offered: 1.0,
            follows_long_round: false,
            initial_window: None,
            segment_size: SegmentSize::new(handshake.mss),
            feedback: Feedback::default(),
            replies: Replies::default(),
            rtt: RttEstimator::new(HandshakeTimes {
                upstream: peer.answer_delay,
                downstream: own.answer_delay,
                whole: own.turnaround,
            }),
            history: History::default(),
            recovery: Recovery::new(),
            steps: StepBuilder::new(settings.max_steps, peer.window_scale.is_some()),
            observers: Observers::new(settings),
        }
    }

    /// The offset of a sequence number, taken to be within 2^31 of the furthest one known.
    #[inline]
    fn offset(&self, seq: SeqNumber) -> i64 {
        let near = self.snd_max.max(self.captured.snd_una);
        near + (seq - (self.origin + near as u32))
    }

    pub fn on_fin(&mut self, packet: &Packet) {
        self.fin = Some(self.offset(packet.data_seq()) + i64::from(packet.payload));
    }

    pub fn on_reverse_leg(&mut self, leg: Nanos) {
        self.rtt.on_reverse_leg(leg);
    }

    pub fn heap_bytes(&self) -> usize {
        self.feedback.heap_bytes()
            + self.replies.heap_bytes()
            + self.rtt.heap_bytes()
            + self.history.heap_bytes()
            + self.steps.heap_bytes()
            + self.observers.as_deref().map_or(0, Observers::heap_bytes)
    }

    pub fn finish(self) -> Direction {
        // An ACK one past the data may be for a FIN that the capture missed.
        let acked = Some(self.captured.snd_una).filter(|&acked| acked > self.snd_max + 1);
        let bytes = self.snd_max.max(self.fin.or(acked).unwrap_or(0));
        let acks_seen = self.acks_seen;
        let window_guessed = acks_seen && !self.scale_known;
        let flight_max = self
            .steps
            .flight_max()
            .filter(|_| self.rtt.basis() != Basis::Guess);
        let rounds = self.steps.count() as u64;
        let (mut steps, limited) = self.steps.finish();
        if window_guessed {
            window_scale::apply_least(&mut steps);
        }
        let mut direction = Direction {
            bytes: bytes as u64,
            missed_bytes: (self.history.missing + bytes - self.snd_max).max(0) as u64,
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
            limits: steps::shares(limited, &steps, acks_seen, window_guessed),
            rounds,
            steps,
            ..Direction::default()
        };
        if let Some(observers) = self.observers {
            observers.finish(&mut direction);
        }
        direction
    }
}
