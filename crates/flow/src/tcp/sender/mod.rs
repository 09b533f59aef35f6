//! One direction of a connection, as its sender saw it.
//!
//! Positions are 64-bit offsets into the stream, with the first byte of payload at 0. They have
//! the names of RFC 9293 and of the BSD and Linux stacks: `snd_una` is the first byte not
//! acknowledged, `snd_fack` the end of the highest data acknowledged or SACKed, and `snd_max` the
//! end of the highest data sent.

mod acks;
mod classify;
mod data;
mod echoes;
mod ecn;
mod feedback;
mod gaps;
mod history;
mod holes;
mod initial_window;
mod observers;
mod pauses;
mod recovery;
mod replies;
mod scoreboard;
mod segment_size;

use whichcca_capture::Nanos;

use self::ecn::EcnFeedback;
use self::feedback::{AckState, Feedback};
use self::gaps::Gaps;
use self::history::History;
use self::holes::Holes;
use self::initial_window::InitialWindow;
use self::observers::Observers;
use self::recovery::Recovery;
use self::replies::Replies;
use self::scoreboard::Scoreboard;
use self::segment_size::SegmentSize;
use super::handshake::{End, Handshake};
use super::seq::SeqNumber;
use super::{Packet, window_scale};
use crate::steps::{HandshakeTimes, RttEstimator, StepBuilder};
use crate::time::MILLISECOND;
use crate::{CaptureFault, Direction, Settings};

/// Linux's shortest retransmission timeout, on top of the RTT.
const MIN_RTO: Nanos = 200 * MILLISECOND;
/// When memory is short, this many RTT samples are kept for each step.
const SAMPLES_PER_STEP: usize = 2;

#[derive(Clone)]
pub(super) struct Sender {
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
    /// The newest TSval of the data.
    newest_tsval: Option<u32>,
    acks_seen: bool,
    /// The last ACK's acknowledgment and window fields, for as long as it covers all that was sent.
    idle_ack: Option<(SeqNumber, u16)>,
    /// When an ACK at the capture point last raised `snd_una`.
    last_advance: Nanos,
    /// Whether the handshake allowed SACK.
    sack_permitted: bool,
    /// Where the last hole began that a SACK block opened, and when that data was sent.
    first_hole: Option<(i64, Nanos)>,
    /// The end of the last zero-window probe.
    probed: Option<i64>,
    /// The data outstanding at the end of the last step in which the sender heard an ACK.
    heard_flight: i64,
    /// The times of the first and the last data packet.
    data_span: Option<(Nanos, Nanos)>,
    /// Whether the last new data ended in a short segment, so that the send buffer was empty.
    drained: bool,
    /// The data outstanding just after the last data packet left.
    outstanding: i64,
    /// The bytes of receive window that the last data packet needed.
    rwnd_wanted: f32,
    /// The receive window that the sender knew of then.
    rwnd_offered: f32,
    /// Whether the last step took several ticks of any usual timestamp clock.
    follows_long_round: bool,
    initial_window: InitialWindow,
    segment_size: SegmentSize,
    feedback: Feedback,
    replies: Replies,
    rtt: RttEstimator,
    history: History,
    holes: Holes,
    scoreboard: Scoreboard,
    ecn: EcnFeedback,
    gaps: Gaps,
    recovery: Recovery,
    steps: StepBuilder,
    observers: Option<Box<Observers>>,
}

impl Sender {
    pub fn new(handshake: &Handshake, side: usize, settings: &Settings) -> Self {
        let (own, peer) = (&handshake.ends[side], &handshake.ends[1 - side]);
        let mss = |end: &End| end.syn.and_then(|syn| syn.mss);
        Self {
            origin: own.origin,
            from_start: own.from_start,
            window_shift: peer.window_scale.unwrap_or(0),
            scale_known: peer.window_scale.is_some(),
            snd_max: 0,
            fin: None,
            captured: AckState::default(),
            newest_tsval: None,
            acks_seen: false,
            idle_ack: None,
            last_advance: 0,
            sack_permitted: [own, peer]
                .iter()
                .all(|end| end.syn.is_some_and(|syn| syn.sack_permitted)),
            probed: None,
            first_hole: None,
            heard_flight: 0,
            data_span: None,
            drained: true,
            outstanding: 0,
            rwnd_wanted: 0.0,
            rwnd_offered: 1.0,
            follows_long_round: false,
            initial_window: InitialWindow::new(own.from_start),
            segment_size: SegmentSize::new(mss(own), mss(peer)),
            feedback: Feedback::default(),
            replies: Replies::default(),
            rtt: RttEstimator::new(HandshakeTimes {
                upstream: peer.answer_delay,
                downstream: own.answer_delay,
                whole: own.turnaround,
            }),
            history: History::new(),
            holes: Holes::default(),
            scoreboard: Scoreboard::default(),
            ecn: EcnFeedback::new(handshake.accurate_ecn, own.from_start),
            gaps: Gaps::default(),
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
        self.fin = Some(self.offset(packet.end_seq()));
    }

    pub fn on_reverse_leg(&mut self, leg: Nanos) {
        self.rtt.on_reverse_leg(leg);
    }

    pub fn heap_bytes(&self) -> usize {
        self.feedback.heap_bytes()
            + self.replies.heap_bytes()
            + self.rtt.heap_bytes()
            + self.history.heap_bytes()
            + self.holes.heap_bytes()
            + self.steps.heap_bytes()
            + self.observers.as_deref().map_or(0, Observers::heap_bytes)
    }

    /// Keeps at most `max_steps` from now on, and fewer RTT samples.
    pub fn thin_to(&mut self, max_steps: usize) {
        self.steps.thin_to(max_steps);
        self.rtt.thin_to(max_steps * SAMPLES_PER_STEP);
    }

    /// The sequence number after the highest data.
    pub fn next_seq(&self) -> SeqNumber {
        self.origin + self.snd_max.max(self.captured.snd_una) as u32
    }

    /// Fills in `direction`, which has its counts of packets; the receiver sent `answers`. Gives
    /// the shift of the receiver's windows, if only the flight showed it.
    pub fn finish(mut self, direction: &mut Direction, answers: u64) -> Option<u8> {
        self.settle_last_holes();
        // An ACK one past the data may be for a FIN that the capture missed.
        let acked = Some(self.captured.snd_una).filter(|&acked| acked > self.snd_max + 1);
        let bytes = self.snd_max.max(self.fin.or(acked).unwrap_or(0));
        direction.bytes = bytes as u64;
        direction.missed_bytes = (self.holes.bytes + bytes - self.snd_max).max(0) as u64;
        direction.data_span = self.data_span;
        direction.acks_seen = self.acks_seen;
        direction.retransmissions = self.recovery.segments;
        direction.retransmitted_bytes = self.recovery.bytes;
        direction.loss_events = self.recovery.events;
        direction.timeouts = self.recovery.timeouts;
        direction.reordered = self.recovery.reordered;
        direction.ecn_echoes = self.ecn.echoes;
        direction.flight_max = self.steps.flight_max().map(|flight| flight as u64);
        direction.segment_size = self.segment_size.known();
        direction.initial_window = self.initial_window.found;
        direction.rounds = self.steps.count() as u64;

        let (mut steps, mut limited) = self.steps.finish();
        let mut shift = None;
        if self.acks_seen && !self.scale_known {
            shift = window_scale::infer(&mut steps, &mut limited, self.segment_size.get());
            direction.window_guessed = shift.is_none();
        }
        direction.limits = limited.shares(&steps, self.acks_seen, direction.window_guessed);
        direction.steps = steps;
        self.rtt.finish(direction);
        self.feedback.echoes.mark_blind_steps(direction);
        if let Some(observers) = self.observers {
            observers.finish(direction);
        }

        self.gaps.report(direction, bytes - self.snd_max, answers);
        if self.scoreboard.invalid_sacks + self.gaps.unsent_acks > 0 {
            direction.faults.insert(CaptureFault::InvalidAcks);
        }
        // An echo of an ACK that the capture lacks is refused too.
        let lacks = |fault| direction.faults.contains(fault);
        if self.feedback.echoes.refused > direction.packets.max(4) / 2
            && !lacks(CaptureFault::MissingAcks)
            && !lacks(CaptureFault::MissingData)
        {
            direction.faults.insert(CaptureFault::InvalidTimestamps);
        }
        shift
    }
}
