//! The connection: its handshake, what each ACK tells, its timers, and what may be sent when.

use anyhow::Result;
use fastrand::Rng;

use super::algorithms::{self, Ack, Algorithm, Signal};
use super::choices::{Choices, pick};
use super::rtt::Rtt;
use super::scoreboard::Scoreboard;
use super::window::{Flight, Window};
use crate::scenario::Conditions;
use crate::sim::packet::{from_seconds, position, to_seconds};
use crate::sim::{Application, Ecn, Endpoint, MILLISECOND, Nanos, Packet, flags};

/// Our own window scale. The receiver sends next to nothing, so any will do.
const WINDOW_SCALE: u8 = 7;
/// The segments that a self-tuning send buffer holds at first.
const LEAST_SEND_BUFFER: f64 = 16.0;

/// A TCP server that sends what its client asks for. Positions are offsets into its stream.
pub(crate) struct Sender {
    c: Conditions,
    choices: Choices,
    application: Application,
    window: Window,
    scoreboard: Scoreboard,
    rtt: Rtt,
    /// When the algorithm changes, from the first packet on, and to what.
    switch: Option<(Nanos, Box<dyn Algorithm>)>,

    /// The client's SYN, and when it came.
    syn: Option<(Packet, Nanos)>,
    origin: u32,
    rcv_nxt: u32,
    ts_recent: Option<u32>,
    ip_id: u16,
    snd_una: i64,
    snd_max: i64,
    /// The right edge of the receiver's window.
    window_end: i64,
    /// The count of delivered segments whose successor's ACK begins the next round.
    round_end: u64,
    /// The most segments in flight in this round and in the one before.
    used: [f64; 2],
    segments_sent: u64,
    /// The TSval of a reduction's first retransmission, until an ACK shows whether it was needed.
    first_resend: Option<u32>,
    /// The retransmissions since that reduction began which no D-SACK has shown to be needless.
    unrefuted: u32,
    /// Whether one segment may leave whatever the window says: a first retransmission or a probe.
    forced: bool,
    owes_cwr: bool,
    last_sent: Nanos,
    backoff: u32,
    rto_at: Option<Nanos>,
    probe_at: Option<Nanos>,
    rack_at: Option<Nanos>,
    /// When the pacer lets the next packet go.
    release_at: Nanos,
    wake_at: Option<Nanos>,
    /// The flags of a packet without data that is owed to the client.
    owed: Option<u8>,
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
            origin: rng.u32(..),
            rcv_nxt: 0,
            ts_recent: None,
            ip_id: rng.u16(..),
            snd_una: 0,
            snd_max: 0,
            window_end: 0,
            round_end: 0,
            used: [0.0; 2],
            segments_sent: 0,
            first_resend: None,
            unrefuted: 0,
            forced: false,
            owes_cwr: false,
            last_sent: 0,
            backoff: 0,
            rto_at: None,
            probe_at: None,
            rack_at: None,
            release_at: 0,
            wake_at: None,
            owed: None,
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

    fn used(&self) -> f64 {
        self.used[0].max(self.used[1])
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

    fn signal(&mut self, signal: Signal, now: Nanos) {
        let earlier = self.window.reduction.map(|reduction| reduction.signal);
        if earlier < Some(signal) || signal == Signal::Timeout {
            let flight = Flight {
                used: self.used(),
                outstanding: self.scoreboard.outstanding() as f64,
            };
            self.window.on_signal(signal, now, self.snd_max, flight);
            self.owes_cwr = self.c.ecn;
            self.forced = signal != Signal::Mark;
            if self.forced && earlier.is_none() {
                (self.first_resend, self.unrefuted) = (Some(self.tsval(now)), 0);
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
            self.forced |= repairs;
        }
        if self.scoreboard.has_lost() {
            self.signal(Signal::Loss, now);
        }
    }

    /// Whether this ACK shows that the latest reduction repaired nothing.
    fn was_needless(&mut self, packet: &Packet, advanced: bool) -> bool {
        let is_dsack =
            packet.sack[0].is_some_and(|(_, end)| packet.ack.wrapping_sub(end) as i32 >= 0);
        let refutes_last = is_dsack && self.unrefuted == 1;
        self.unrefuted = self.unrefuted.saturating_sub(is_dsack.into());
        let echoed = self
            .first_resend
            .take_if(|_| advanced)
            .zip(packet.timestamps);
        refutes_last || echoed.is_some_and(|(resent, (_, tsecr))| tsecr < resent)
    }

    fn on_ack(&mut self, now: Nanos, packet: &Packet, shift: u8) {
        let (origin, snd_una) = (self.origin, self.snd_una);
        let offset = |seq| position(seq, origin, snd_una);
        let ack = offset(packet.ack).min(self.snd_max);
        if ack < snd_una {
            return;
        }
        let (advanced, window_end) = (ack > snd_una, ack + (i64::from(packet.window) << shift));
        let duplicate = !self.uses_sack() && !advanced && packet.payload == 0 && ack < self.snd_max;
        let duplicate = duplicate && window_end == self.window_end;
        (self.snd_una, self.window_end) = (ack, window_end);

        let (prior_flight, prior_lost) = (self.scoreboard.pipe(), self.scoreboard.progress.lost);
        let believed = if self.uses_sack() {
            packet.sack.len()
        } else {
            0
        };
        let blocks = packet.sack[..believed]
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
        if self.was_needless(packet, advanced) && self.choices.undoes {
            self.window.undo();
            self.scoreboard.forgive();
        }
        self.find_losses(now, advanced);
        let marked = packet.has(flags::ECE);
        if marked && self.window.algorithm.heeds_marks() {
            self.signal(Signal::Mark, now);
        }
        let progress = self.scoreboard.progress;
        let round_begins = delivery
            .newest
            .is_some_and(|it| it.before.delivered >= self.round_end);
        if round_begins {
            (self.round_end, self.used) = (progress.delivered, [0.0, self.used[0]]);
        }
        let cwnd = self.window.cwnd;
        let is_used =
            self.used() * if cwnd.size < cwnd.ssthresh { 2.0 } else { 1.0 } + 1.0 > cwnd.size;
        let news = Ack {
            now,
            acked: delivery.segments as f64,
            lost: (progress.lost - prior_lost) as f64,
            marked,
            rtt,
            min_rtt: self.rtt.min,
            srtt: self.rtt.srtt,
            flight: self.scoreboard.pipe() as f64,
            prior_flight: prior_flight as f64,
            round_begins,
            recovering: self.window.reduction.is_some_and(|it| ack < it.until),
            paced: self.choices.pacing_gains.is_some(),
            progress,
            newest: delivery.newest,
        };
        self.window.on_ack(&news, ack, is_used);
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
            self.scoreboard.lose_all();
            self.signal(Signal::Timeout, now);
            self.backoff += 1;
            self.arm_timers(now);
        }
        if self.probe_at.take_if(is_due).is_some()
            && let Some(sent) = self.scoreboard.resend(now, true)
        {
            out.push(self.data(now, sent.start, sent.end, true));
        }
    }

    fn header(&mut self, now: Nanos, start: i64, flags: u8) -> Packet {
        self.ip_id = self.ip_id.wrapping_add(1);
        Packet {
            seq: self.origin.wrapping_add(start as u32),
            ack: self.rcv_nxt,
            flags: flags::ACK | flags,
            window: 512,
            ip_id: self.ip_id,
            timestamps: self.ts_recent.map(|tsecr| (self.tsval(now), tsecr)),
            ..Packet::default()
        }
    }

    fn data(&mut self, now: Nanos, start: i64, end: i64, resent: bool) -> Packet {
        self.unrefuted += u32::from(resent);
        let cwr = !resent && std::mem::take(&mut self.owes_cwr);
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
                let progress = self.scoreboard.progress.delivered + self.scoreboard.pipe();
                self.scoreboard.progress.app_limited_until = progress + 1;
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
        Some(self.data(now, start, end, false))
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
            let room = (self.window.cwnd.size as i64 - pipe).max(self.forced.into());
            let largest = i64::from(self.choices.offload_segments);
            let quantum = rate.map_or(largest, |rate| {
                ((rate * to_seconds(self.choices.pacing_quantum)) as i64).max(largest.min(2))
            });
            // Linux's tcp_tso_win_divisor: it waits for a third of the window at most.
            let wanted = quantum.min(largest).min(self.window.cwnd.size as i64 / 8);
            let defers = self.choices.defers && is_open && room < wanted;
            if room <= 0
                || pipe > 0
                    && (defers
                        || rate.is_none() && burst >= self.choices.max_burst && self.snd_una > 0)
            {
                return;
            }
            if rate.is_some() && now < self.release_at {
                self.wake_at = Some(self.release_at);
                return;
            }
            let packet = match self.scoreboard.resend(now, false) {
                Some(sent) => Some(self.data(now, sent.start, sent.end, true)),
                None => self.new_data(now, room.min(quantum).min(largest)),
            };
            self.forced = false;
            let Some(packet) = packet else { return };
            let segments = packet.payload.div_ceil(self.c.mss);
            (0..segments).for_each(|_| self.window.on_sent());
            burst += segments;
            self.segments_sent += u64::from(segments);
            self.used[0] = self.used[0].max(self.scoreboard.pipe() as f64);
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
            (self.last_sent, self.owed) = (now, None);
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
            (self.rcv_nxt, self.owed) = (packet.seq.wrapping_add(1), Some(flags::SYN));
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
            (self.rcv_nxt, self.owed) = (packet.seq.wrapping_add(length), Some(0));
        }
    }

    fn transmit(&mut self, now: Nanos, out: &mut Vec<Packet>) {
        self.wake_at = None;
        if self.owed.take_if(|owed| *owed == flags::SYN).is_some() {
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
            let segments =
                (windows * self.window.cwnd.size.min(2.0 * self.used())).max(LEAST_SEND_BUFFER);
            self.application
                .tune_buffer(segments as i64 * i64::from(self.c.mss));
        }
        self.application.write(now, self.snd_una);
        self.send_data(now, out);
        if self.owed.take().is_some() {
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
