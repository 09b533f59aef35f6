//! One direction of a connection, as its sender saw it.
//!
//! Positions are 64-bit offsets into the stream, with the first byte of payload at 0.

mod feedback;
mod limits;
mod recovery;
mod resends;
mod rounds;
mod rtt;
mod segment_size;

use whichcca_capture::{Flags, Nanos};

use self::feedback::{Ack, Feedback};
use self::recovery::Recovery;
use self::resends::{Old, Resends, Sent};
use self::rounds::{MIN_STEP, Rounds};
use self::rtt::{REACTION, RttEstimator};
use self::segment_size::SegmentSize;
use crate::handshake::Handshake;
use crate::interval::Intervals;
use crate::packet::{Packet, distance};
use crate::step::WINDOW_FULL;
use crate::time::MILLISECOND;
use crate::{Basis, Direction, Settings};

/// Linux's shortest retransmission timeout, on top of the RTT.
const MIN_TIMEOUT: Nanos = 200 * MILLISECOND;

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
    latest: Ack,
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
    /// Whether the last packet filled the receive window.
    window_full: bool,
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
            latest: Ack::default(),
            acks_seen: false,
            settled: None,
            progress: 0,
            sack_seen: false,
            ecn_echoes: 0,
            data_span: None,
            drained: true,
            window_full: false,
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

    /// Takes a packet from the receiver. Gives the downstream leg, if it measures that.
    #[inline(always)]
    pub fn on_ack(&mut self, packet: &Packet) -> Option<Nanos> {
        // The packets of a download say nothing new about the request before it.
        if self.settled == Some((packet.ack, packet.window)) {
            self.latest.clock = packet.clock();
            return None;
        }
        let (acked, clock) = (self.offset(packet.ack), packet.clock());
        let opening = packet.has(Flags::SYN);
        if !self.acks_seen {
            self.latest = Ack {
                acked,
                reached: acked.min(0),
                ..Ack::default()
            };
        }
        let before = self.latest;
        let ack = Ack {
            time: packet.time,
            acked,
            reached: before.reached.max(acked + i64::from(packet.sack_reach)),
            // A SYN's window is never scaled (RFC 7323, section 2.2).
            window: u32::from(packet.window) << if opening { 0 } else { self.window_shift },
            clock,
            echo: packet.timestamps.map_or(0, |timestamps| timestamps.echo),
            first_of_tick: clock != before.clock && (opening || self.acks_seen),
            ecn_echo: packet.has(Flags::ECE) && !opening,
        };
        if let Some(intervals) = &mut self.intervals {
            intervals.on_ack(ack.time, acked, ack.window.into());
        }
        if acked < before.acked {
            return None;
        }
        (self.latest, self.acks_seen) = (ack, true);
        self.ecn_echoes += u64::from(ack.ecn_echo);
        let is_settled = acked >= self.high && !opening && self.intervals.is_none();
        self.settled = is_settled.then_some((packet.ack, packet.window));
        if acked == before.acked && acked >= self.high && ack.window == before.window {
            return None;
        }
        self.feedback.push(ack);
        self.sack_seen |= packet.sack_reach > 0;
        if acked > before.acked {
            self.progress = ack.time;
        }
        if ack.reached == before.reached {
            return None;
        }
        let sent = self.resends.on_reached(ack.reached)?;
        let leg = self
            .recovery
            .can_time(&sent, ack.reached > acked)
            .then_some(ack.time - sent.time)?;
        if let (Some(rtt), Some(intervals)) = (self.rtt.on_downstream(leg), &mut self.intervals) {
            intervals.on_rtt(ack.time, rtt);
        }
        Some(leg)
    }

    /// Takes a packet with payload, and tells whether it is an original and not a copy.
    #[inline(always)]
    pub fn on_data(&mut self, packet: &Packet, ip_ids_vary: bool) -> bool {
        let sent = Sent::new(
            packet,
            self.offset(packet.data_seq()) + i64::from(packet.payload),
        );
        let mut resend = None;
        if sent.start() < self.high {
            // A keep-alive repeats the last byte (RFC 9293, section 3.8.4).
            if sent.length == 1 && self.acks_seen && self.latest.acked == sent.end {
                return true;
            }
            match self
                .resends
                .classify(sent, &self.rtt, ip_ids_vary, self.segment_size.get())
            {
                Old::Copy => return false,
                Old::Reordered => self.recovery.on_reordered(sent.time),
                Old::Resend(delay) => resend = Some(delay),
            }
        }
        self.catch_up(packet, resend.is_none());
        let gap = self.pass_time(sent.time, sent.start() == self.high);
        if let Some(delay) = resend {
            self.on_resend(sent, delay, gap);
        }
        if sent.end > self.high {
            self.drained = self.segment_size.observe(packet);
            self.resends.on_new(sent, self.high, self.acks_seen);
            (self.high, self.settled) = (sent.end, None);
        }
        let flight = self.measure(&sent);
        if let Some(intervals) = &mut self.intervals {
            let awaited = sent.end + i64::from(packet.has(Flags::FIN));
            intervals.on_data(sent.time, awaited, sent.length, flight);
        }
        true
    }

    /// Lets the ACKs arrive that the sender had when it sent `packet`.
    #[inline(always)]
    fn catch_up(&mut self, packet: &Packet, is_new: bool) {
        let is_beside = self.rtt.is_beside_sender();
        let leg = if is_beside { 0 } else { self.rtt.upstream() };
        match packet.timestamps {
            Some(timestamps) => {
                let slow = !is_beside && self.rounds.open.follows_long_round;
                if let Some(leg) = self
                    .feedback
                    .learn_by_echo(packet.time, timestamps, leg, slow)
                {
                    self.rtt.on_upstream(leg, is_new && !self.drained);
                }
            }
            None => self.feedback.learn_by_delay(packet.time, leg),
        }
        self.resends.on_acked(self.feedback.known.acked);
    }

    /// Accounts for the gap since the last data packet, ends the step if it is over, and gives the gap.
    #[inline(always)]
    fn pass_time(&mut self, now: Nanos, in_order: bool) -> Nanos {
        let Some((first, last)) = self.data_span else {
            self.data_span = Some((now, now));
            self.rounds.begin(now, self.high);
            return 0;
        };
        self.data_span = Some((first, now));
        let (gap, known, round) = (now - last, &self.feedback.known, &mut self.rounds.open);
        round.on_gap(gap);
        if in_order {
            let idle = match self.acks_seen {
                true if known.acked < self.high => 0,
                true => (now - known.time)
                    .saturating_sub(self.rtt.upstream())
                    .clamp(0, gap),
                false if self.drained => gap.saturating_sub(self.rtt.current()).max(0),
                false => 0,
            };
            if self.drained || idle > 0 && self.rtt.is_beside_sender() {
                round.idle += idle;
                round.starved += if self.drained && !self.window_full {
                    gap
                } else {
                    idle
                };
            } else if idle >= MIN_TIMEOUT && !self.window_full {
                // A whole window was lost before the capture point, so its resending looks new.
                round.timeout = true;
            }
        }
        let elapsed = now - round.start;
        if elapsed >= MIN_STEP {
            // While the cumulative ACK is stuck and no SACK shows progress, time alone ends a step.
            let by_time = !self.acks_seen || self.recovery.is_open(known.acked);
            let patience = if by_time {
                elapsed
            } else {
                (elapsed - MIN_TIMEOUT) / 4
            };
            if known.reached > round.first_byte || patience >= self.rtt.round() {
                self.end_step(now);
            }
        }
        gap
    }

    #[inline(never)]
    fn end_step(&mut self, now: Nanos) {
        let timed = self.rtt.basis() != Basis::Guess && self.rtt.current() >= MIN_STEP;
        if self.rounds.count() == 0 && self.from_start && timed && !self.drained && self.acks_seen {
            let segments = self.high as f64 / f64::from(self.segment_size.get().max(1));
            self.initial_window = (!self.window_full).then_some(segments.round() as u32);
        }
        let news = std::mem::take(&mut self.feedback.news);
        self.rounds
            .close(now, news, self.rtt.end_step(), self.rtt.basis());
        self.rounds.begin(now, self.high);
    }

    #[inline(never)]
    fn on_resend(&mut self, sent: Sent, delay: Option<Nanos>, gap: Nanos) {
        let stalled = sent.time
            - self
                .progress
                .max(self.data_span.map_or(0, |(first, _)| first));
        let timeout = gap >= MIN_TIMEOUT && gap > self.rtt.current() && stalled >= MIN_TIMEOUT;
        let round = &mut self.rounds.open;
        if self
            .recovery
            .on_resend(&sent, self.high, self.segment_size.get(), timeout)
        {
            round.loss = true;
            if let Some(delay) = delay.filter(|_| !timeout) {
                round.repair = (delay, self.high - sent.start());
                self.rtt.on_repair(delay);
            }
        }
        round.timeout |= timeout;
        round.resent += i64::from(sent.length);
        self.resends.on_resend(sent);
    }

    /// Adds a packet to the step. Gives the data then in flight, if the ACKs show it.
    #[inline(always)]
    fn measure(&mut self, sent: &Sent) -> Option<i64> {
        let (known, round) = (&self.feedback.known, &mut self.rounds.open);
        round.packets += 1;
        round.sent += i64::from(sent.length);
        let resent = self
            .resends
            .resent_since(sent.time.saturating_sub(self.rtt.current()));
        if !self.feedback.any_known && (!self.acks_seen || !self.from_start) {
            round.recovering += u32::from(resent > 0);
            return None;
        }
        let recovering = self.recovery.is_open(known.acked);
        round.recovering += u32::from(recovering);
        round.clocked += u32::from(sent.time - known.time - REACTION <= self.rtt.upstream());
        if known.window > 0 {
            // Less room than a segment is none.
            let wanted = self.high - known.acked + i64::from(self.segment_size.get()) - 1;
            let scaled = self.scale_known;
            let used = if scaled {
                wanted
            } else {
                self.high - known.acked
            } as f32
                / known.window as f32;
            self.window_full = scaled && used >= WINDOW_FULL;
            round.window_used = round.window_used.max(used);
            round.window = known.window;
        }
        if recovering && (!self.sack_seen || self.recovery.timed_out) {
            return None;
        }
        // Whatever lies below the highest SACK has arrived or is lost, as in FACK.
        let flight = (self.high - known.reached + if recovering { resent } else { 0 })
            .max(sent.length.into());
        round.on_flight(flight);
        Some(flight)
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
