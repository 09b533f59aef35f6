//! The connection: its handshake, what each ACK tells, its timers, and what may be sent when.

use anyhow::Result;
use fastrand::Rng;

use super::algorithms::{self, Ack, Algorithm, Signal};
use super::choices::{Choices, pick};
use super::rtt::Rtt;
use super::scoreboard::Scoreboard;
use super::window::{Flight, Window};
use crate::scenario::Conditions;
use crate::sim::{
    Application, Ecn, Endpoint, MILLISECOND, Nanos, Packet, flags, from_seconds, stream_offset,
    to_seconds,
};

/// The sender's window scale. The receiver sends next to nothing, so any will do.
const WINDOW_SCALE: u8 = 7;
/// The segments that a self-tuning send buffer holds at first.
const LEAST_SEND_BUFFER: f64 = 16.0;

/// A TCP server that sends what its client asks for. Each `i64` is an offset into its stream.
pub(crate) struct Sender {
    c: Conditions,
    choices: Choices,
    application: Application,
    window: Window,
    scoreboard: Scoreboard,
    rtt: Rtt,
    /// How long after the SYN the algorithm changes, and to what.
    switch: Option<(Nanos, Box<dyn Algorithm>)>,

    /// The client's SYN, and when it came.
    syn: Option<(Packet, Nanos)>,
    /// The sequence number of the stream's first byte.
    first_seq: u32,
    rcv_nxt: u32,
    ts_recent: Option<u32>,
    ip_id: u16,
    snd_una: i64,
    snd_max: i64,
    /// The right edge of the receiver's window.
    window_end: i64,
    /// The next round begins with the ACK of a segment that was sent after this many were delivered.
    round_end: u64,
    /// The most segments in flight in this round and in the one before.
    max_flights: [f64; 2],
    segments_sent: u64,
    /// The TSval of a recovery's first retransmission, until an ACK shows whether it was spurious.
    retrans_stamp: Option<u32>,
    /// That recovery's retransmissions which no D-SACK has shown to be spurious.
    undo_retrans: u32,
    /// Whether one segment may leave whatever the window says: a first retransmission or a probe.
    may_exceed_cwnd: bool,
    /// Whether the next new data carries CWR.
    sends_cwr: bool,
    last_sent: Nanos,
    /// The timeouts in a row, each of which doubles the next.
    backoff: u32,
    rto_at: Option<Nanos>,
    /// The timers for a tail loss probe, and for RACK's reordering window.
    probe_at: Option<Nanos>,
    rack_at: Option<Nanos>,
    /// When the pacer lets the next packet go.
    release_at: Nanos,
    wake_at: Option<Nanos>,
    /// The flags, other than ACK, of a packet without data that is yet to be sent.
    pending_flags: Option<u8>,
}

impl Sender {
    /// A sender that runs `algorithm`, with choices drawn from `rng`.
    pub fn new(algorithm: &str, c: &Conditions, mut rng: Rng) -> Result<Self> {
        let choices = Choices::draw(algorithm, c, &mut rng);
        let switch = match c.switch_to.as_str() {
            "" => None,
            next => Some((
                from_seconds(c.switch_at_s),
                algorithms::draw(next, c, &mut rng)?,
            )),
        };
        let algorithm = algorithms::draw(algorithm, c, &mut rng)?;
        Ok(Self {
            application: Application::new(c, pick(&mut rng, &[0.0, 0.05, 0.05, 0.2, 0.33])),
            window: Window::new(algorithm, c.initcwnd.into(), choices.clone()),
            scoreboard: Scoreboard::default(),
            rtt: Rtt::default(),
            switch,
            syn: None,
            first_seq: rng.u32(..),
            rcv_nxt: 0,
            ts_recent: None,
            ip_id: rng.u16(..),
            snd_una: 0,
            snd_max: 0,
            window_end: 0,
            round_end: 0,
            max_flights: [0.0; 2],
            segments_sent: 0,
            retrans_stamp: None,
            undo_retrans: 0,
            may_exceed_cwnd: false,
            sends_cwr: false,
            last_sent: 0,
            backoff: 0,
            rto_at: None,
            probe_at: None,
            rack_at: None,
            release_at: 0,
            wake_at: None,
            pending_flags: None,
            c: c.clone(),
            choices,
        })
    }

    fn tsval(&self, now: Nanos) -> u32 {
        (now / self.choices.timestamp_tick) as u32 + 5000
    }

    fn uses_sack(&self) -> bool {
        self.c.sack && !self.choices.ignores_sack
    }

    fn recent_max_flight(&self) -> f64 {
        self.max_flights[0].max(self.max_flights[1])
    }

    fn arm_timers(&mut self, now: Nanos) {
        let waiting = !self.scoreboard.is_empty();
        self.rto_at = waiting.then(|| now + self.rtt.rto(self.choices.min_rto, self.backoff));
        // RFC 8985, section 7.2: a lone segment's ACK may be delayed.
        let delayed_ack = if self.scoreboard.pipe() == 1 { 200 } else { 2 } * MILLISECOND;
        let probes = waiting && self.choices.loss_probes && self.uses_sack();
        self.probe_at = (probes && self.window.reduction.is_none())
            .then_some(now + 2 * self.rtt.srtt + delayed_ack);
    }

    fn on_signal(&mut self, signal: Signal, now: Nanos) {
        let earlier = self.window.reduction.map(|reduction| reduction.signal);
        if earlier < Some(signal) || signal == Signal::Timeout {
            let flight = Flight {
                recent_max: self.recent_max_flight(),
                outstanding: self.scoreboard.outstanding() as f64,
            };
            self.window.on_signal(signal, now, self.snd_max, flight);
            self.sends_cwr = self.c.ecn;
            self.may_exceed_cwnd = signal != Signal::Mark;
            if self.may_exceed_cwnd && earlier.is_none() {
                (self.retrans_stamp, self.undo_retrans) = (Some(self.tsval(now)), 0);
            }
        }
    }

    fn find_losses(&mut self, now: Nanos, advanced: bool) {
        if self.uses_sack() {
            self.rack_at = self
                .scoreboard
                .find_losses(now, self.choices.loss_detection, &self.rtt);
        } else {
            let reduction = self.window.reduction.filter(|it| it.signal == Signal::Loss);
            let partial = advanced && reduction.is_some_and(|it| self.snd_una < it.until);
            if partial && !self.choices.new_reno {
                self.window.end_reduction();
            }
            let repairs = partial && self.choices.new_reno;
            self.scoreboard.find_loss_without_sack(repairs);
            self.may_exceed_cwnd |= repairs;
        }
        if self.scoreboard.has_lost() {
            self.on_signal(Signal::Loss, now);
        }
    }

    /// Whether this ACK shows, by a D-SACK or its TSecr, that the latest recovery was spurious.
    fn was_spurious(&mut self, packet: &Packet, advanced: bool) -> bool {
        let is_dsack =
            packet.sack[0].is_some_and(|(_, end)| packet.ack.wrapping_sub(end) as i32 >= 0);
        let refutes_last = is_dsack && self.undo_retrans == 1;
        self.undo_retrans = self.undo_retrans.saturating_sub(is_dsack.into());
        let echoed = self
            .retrans_stamp
            .take_if(|_| advanced)
            .zip(packet.timestamps);
        refutes_last || echoed.is_some_and(|(resent, (_, tsecr))| tsecr < resent)
    }

    fn on_ack(&mut self, now: Nanos, packet: &Packet, shift: u8) {
        let (first_seq, snd_una) = (self.first_seq, self.snd_una);
        let offset = |seq| stream_offset(seq, first_seq, snd_una);
        let ack = offset(packet.ack).min(self.snd_max);
        if ack < snd_una {
            return;
        }
        let (advanced, window_end) = (ack > snd_una, ack + (i64::from(packet.window) << shift));
        let duplicate = !self.uses_sack() && !advanced && packet.payload == 0 && ack < self.snd_max;
        let duplicate = duplicate && window_end == self.window_end;
        (self.snd_una, self.window_end) = (ack, window_end);

        let (prior_flight, prior_lost) =
            (self.scoreboard.pipe(), self.scoreboard.delivery_state.lost);
        let block_count = if self.uses_sack() {
            packet.sack.len()
        } else {
            0
        };
        let blocks = packet.sack[..block_count]
            .iter()
            .flatten()
            .map(|&(from, to)| (offset(from), offset(to)));
        let delivery = self
            .scoreboard
            .on_ack(now, ack, blocks, duplicate, &self.rtt);
        let timed = delivery.newest.filter(|sent| !sent.resent);
        let rtt = timed.map(|sent| now - sent.time);
        if let Some(rtt) = rtt {
            self.rtt.sample(rtt);
        }
        if self.was_spurious(packet, advanced) && self.choices.undoes {
            self.window.undo();
            self.scoreboard.unmark_lost();
        }
        self.find_losses(now, advanced);
        let marked = packet.has(flags::ECE);
        if marked && self.window.algorithm.reacts_to_ecn() {
            self.on_signal(Signal::Mark, now);
        }
        let delivery_state = self.scoreboard.delivery_state;
        let round_begins = delivery
            .newest
            .is_some_and(|it| it.before.delivered >= self.round_end);
        if round_begins {
            (self.round_end, self.max_flights) =
                (delivery_state.delivered, [0.0, self.max_flights[0]]);
        }
        let cwnd = self.window.cwnd;
        let is_cwnd_limited =
            self.recent_max_flight() * if cwnd.size < cwnd.ssthresh { 2.0 } else { 1.0 } + 1.0
                > cwnd.size;
        let summary = Ack {
            now,
            acked: delivery.segments as f64,
            lost: (delivery_state.lost - prior_lost) as f64,
            marked,
            rtt,
            min_rtt: self.rtt.min,
            srtt: self.rtt.srtt,
            flight: self.scoreboard.pipe() as f64,
            prior_flight: prior_flight as f64,
            round_begins,
            recovering: self.window.reduction.is_some_and(|it| ack < it.until),
            paced: self.choices.pacing_gains.is_some(),
            delivery_state,
            newest: delivery.newest,
        };
        self.window.on_ack(&summary, ack, is_cwnd_limited);
        if advanced {
            self.backoff = 0;
            self.arm_timers(now);
        }
    }

    fn run_timers(&mut self, now: Nanos, out: &mut Vec<Packet>) {
        let is_due = |time: &mut Nanos| *time <= now;
        let opened = self.syn.map_or(now, |(_, time)| time);
        if let Some((_, next)) = self.switch.take_if(|(after, _)| opened + *after <= now) {
            self.window.algorithm = next;
            self.window.cwnd.ssthresh = self.window.cwnd.size;
        }
        if self.rack_at.take_if(is_due).is_some() {
            self.find_losses(now, false);
        }
        if self.rto_at.take_if(is_due).is_some() {
            self.scoreboard.mark_all_lost();
            self.on_signal(Signal::Timeout, now);
            self.backoff += 1;
            self.arm_timers(now);
        }
        if self.probe_at.take_if(is_due).is_some()
            && let Some(sent) = self.scoreboard.resend(now, true)
        {
            out.push(self.data_packet(now, sent.start, sent.end, true));
        }
    }

    fn header(&mut self, now: Nanos, start: i64, flags: u8) -> Packet {
        self.ip_id = self.ip_id.wrapping_add(1);
        Packet {
            seq: self.first_seq.wrapping_add(start as u32),
            ack: self.rcv_nxt,
            flags: flags::ACK | flags,
            window: 512,
            ip_id: self.ip_id,
            timestamps: self.ts_recent.map(|tsecr| (self.tsval(now), tsecr)),
            ..Packet::default()
        }
    }

    fn data_packet(&mut self, now: Nanos, start: i64, end: i64, resent: bool) -> Packet {
        self.undo_retrans += u32::from(resent);
        let cwr = !resent && std::mem::take(&mut self.sends_cwr);
        let flags = (u8::from(cwr) * flags::CWR)
            | (u8::from(end == self.application.written) * flags::PSH)
            | (u8::from(end == self.application.total) * flags::FIN);
        let header = self.header(now, start, flags);
        let payload = (end - start) as u32;
        self.ip_id = self
            .ip_id
            .wrapping_add((payload.div_ceil(self.c.mss) - 1) as u16);
        Packet {
            payload,
            segment_size: self.c.mss as u16,
            ecn: if self.c.ecn && !resent {
                Ecn::Ect0
            } else {
                Ecn::NotEct
            },
            ..header
        }
    }

    /// One packet of at most `room` new segments, if the application and the receiver allow any.
    fn new_data(&mut self, now: Nanos, room: i64) -> Option<Packet> {
        let (start, mss) = (self.snd_max, i64::from(self.c.mss));
        let allowed = room.min((self.window_end - start) / mss) * mss;
        let end = self.application.written.min(start + allowed);
        if end <= start {
            if start == self.application.written {
                let sent = self.scoreboard.delivery_state.delivered + self.scoreboard.pipe();
                self.scoreboard.delivery_state.app_limited_until = sent + 1;
            }
            return None;
        }
        let idle = self.scoreboard.is_empty()
            && now - self.last_sent > self.rtt.rto(self.choices.min_rto, 0);
        if idle && start > 0 {
            let restart = self
                .c
                .slow_start_after_idle
                .then_some(self.c.initcwnd.into());
            self.last_sent = now;
            self.window
                .algorithm
                .on_idle(&mut self.window.cwnd, restart);
            return self.new_data(now, room.min(self.window.cwnd.size as i64));
        }
        for from in (start..end).step_by(mss as usize) {
            self.scoreboard.send_new(now, from, end.min(from + mss));
        }
        self.snd_max = end;
        Some(self.data_packet(now, start, end, false))
    }

    /// The segments a second that the algorithm or the socket's cap allows, if either paces.
    fn pacing_rate(&self) -> Option<f64> {
        let own = self.window.pacing_rate(self.rtt.srtt);
        let own = own.filter(|_| self.segments_sent >= self.choices.unpaced_segments);
        own.into_iter()
            .chain(self.c.pacing_cap_segments())
            .reduce(f64::min)
    }

    fn send_data(&mut self, now: Nanos, out: &mut Vec<Packet>) {
        let mut burst = 0;
        loop {
            let is_open = self.window.reduction.is_none();
            let pipe = if is_open && !self.choices.limited_transmit {
                self.scoreboard.outstanding()
            } else {
                self.scoreboard.pipe()
            } as i64;
            let rate = self.pacing_rate();
            let room = (self.window.cwnd.size as i64 - pipe).max(self.may_exceed_cwnd.into());
            let largest = i64::from(self.choices.offload_segments);
            let quantum = rate.map_or(largest, |rate| {
                ((rate * to_seconds(self.choices.pacing_quantum)) as i64).max(largest.min(2))
            });
            // As with Linux's tcp_tso_win_divisor, a share of the window is enough: here an eighth.
            let wanted = quantum.min(largest).min(self.window.cwnd.size as i64 / 8);
            let defers_offload = self.choices.defers_offload && is_open && room < wanted;
            let ends_burst = rate.is_none() && burst >= self.choices.max_burst && self.snd_una > 0;
            // With nothing in flight, no ACK would come to end the wait.
            if room <= 0 || pipe > 0 && (defers_offload || ends_burst) {
                return;
            }
            if rate.is_some() && now < self.release_at {
                self.wake_at = Some(self.release_at);
                return;
            }
            let packet = match self.scoreboard.resend(now, false) {
                Some(sent) => Some(self.data_packet(now, sent.start, sent.end, true)),
                None => self.new_data(now, room.min(quantum).min(largest)),
            };
            self.may_exceed_cwnd = false;
            let Some(packet) = packet else { return };
            let segments = packet.payload.div_ceil(self.c.mss);
            (0..segments).for_each(|_| self.window.on_sent());
            burst += segments;
            self.segments_sent += u64::from(segments);
            self.max_flights[0] = self.max_flights[0].max(self.scoreboard.pipe() as f64);
            if let Some(rate) = rate {
                // A pacer without offload catches up on one quantum in single packets.
                let credit = if largest == 1 {
                    self.choices.pacing_quantum
                } else {
                    0
                };
                let next =
                    self.release_at.max(now - credit) + from_seconds(f64::from(segments) / rate);
                self.release_at = next;
            }
            (self.last_sent, self.pending_flags) = (now, None);
            if self.rto_at.is_none() {
                self.arm_timers(now);
            }
            out.push(packet);
        }
    }
}

impl Endpoint for Sender {
    fn receive(&mut self, now: Nanos, packet: &Packet) {
        self.ts_recent = packet.timestamps.map(|(tsval, _)| tsval);
        if packet.has(flags::SYN) {
            self.syn = Some((*packet, now));
            (self.rcv_nxt, self.pending_flags) = (packet.seq.wrapping_add(1), Some(flags::SYN));
            return;
        }
        let Some((syn, opened)) = self.syn else {
            return;
        };
        if self.rtt.srtt == 0 {
            self.rtt.sample(now - opened);
            self.window.algorithm.on_open(now, self.rtt.srtt);
        }
        self.on_ack(now, packet, syn.window_scale.unwrap_or(0));
        if packet.payload > 0 {
            self.application.on_request();
        }
        if packet.payload > 0 || packet.has(flags::FIN) {
            let length = packet.payload + u32::from(packet.has(flags::FIN));
            (self.rcv_nxt, self.pending_flags) = (packet.seq.wrapping_add(length), Some(0));
        }
    }

    fn transmit(&mut self, now: Nanos, out: &mut Vec<Packet>) {
        self.wake_at = None;
        if self
            .pending_flags
            .take_if(|pending| *pending == flags::SYN)
            .is_some()
        {
            let ecn = u8::from(self.c.ecn) * flags::ECE;
            return out.push(Packet {
                window: u16::MAX,
                mss: Some((self.c.mss + self.c.option_bytes()) as u16),
                window_scale: self
                    .syn
                    .and_then(|(syn, _)| syn.window_scale)
                    .map(|_| WINDOW_SCALE),
                sack_permitted: self.c.sack,
                ..self.header(now, -1, flags::SYN | ecn)
            });
        }
        self.run_timers(now, out);
        if let Some(windows) = self.choices.send_buffer_windows {
            let segments = (windows * self.window.cwnd.size.min(2.0 * self.recent_max_flight()))
                .max(LEAST_SEND_BUFFER);
            self.application
                .tune_buffer(segments as i64 * i64::from(self.c.mss));
        }
        self.application.write(now, self.snd_una);
        self.send_data(now, out);
        if self.pending_flags.take().is_some() {
            let closed = self.snd_max == self.application.total;
            out.push(self.header(now, self.snd_max + i64::from(closed), 0));
        }
        self.wake_at = self
            .wake_at
            .into_iter()
            .chain(self.application.next_write(now))
            .min();
    }

    fn next_wake(&self) -> Option<Nanos> {
        let timers = [self.wake_at, self.rto_at, self.probe_at, self.rack_at];
        timers.into_iter().flatten().min()
    }
}
