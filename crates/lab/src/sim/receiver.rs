//! The simulator's receiver: it connects, asks for data and acknowledges it.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Endpoint;
use super::ip::Ecn;
use super::packet::{Packet, flags, stream_offset};
use super::time::{MILLISECOND, Nanos, SECOND, from_ms, from_seconds};
use crate::scenario::{Conditions, REQUEST_BYTES};

/// The window of a receiver whose buffer is too large to matter.
const AMPLE_WINDOW_BYTES: i64 = 1 << 27;

/// A receive buffer that grows with the rate, as Linux's and Windows' do.
struct Buffer {
    bytes: i64,
    max_bytes: i64,
    /// The buffer grows to this many times the data that arrived in one RTT.
    factor: f64,
    /// The RTTs between two adjustments.
    rounds: f64,
    adjust_at: Nanos,
    /// `rcv_nxt` at the last adjustment.
    adjusted_rcv_nxt: i64,
}

impl Buffer {
    fn autotune(&mut self, now: Nanos, rcv_nxt: i64, rtt_ms: f64) {
        if now >= self.adjust_at {
            let arrived = (rcv_nxt - self.adjusted_rcv_nxt) as f64;
            let wanted = (self.factor * arrived / self.rounds) as i64;
            self.bytes = self.bytes.max(wanted.min(self.max_bytes));
            self.adjust_at = now + from_ms(self.rounds * rtt_ms);
            self.adjusted_rcv_nxt = rcv_nxt;
        }
    }
}

/// A TCP client. Each `i64` that marks a place is an offset into the sender's stream.
pub(super) struct Receiver {
    c: Conditions,
    rng: Rng,
    /// Whether each ACK echoes the marks of just its own data, as DCTCP needs (RFC 8257).
    echoes_each_mark: bool,
    /// The unit of TSval.
    timestamp_tick: Nanos,
    /// ACKs that are still to be sent without delay, as many stacks do while a connection is young.
    quick_acks: u32,
    window_scale: u8,
    sack_permitted: bool,

    /// When the SYN is next sent, until the sender answers.
    syn_at: Option<Nanos>,
    /// The sequence number of the sender's first byte, once connected.
    first_seq: Option<u32>,
    snd_nxt: u32,
    ip_id: u16,
    ts_recent: Option<u32>,
    rcv_nxt: i64,
    /// The start and end of each run of data past a hole.
    out_of_order: BTreeMap<i64, i64>,
    /// An offset in each of the runs that grew last, the newest first: the SACK blocks to send.
    recent_runs: [i64; 3],
    /// The end of the stream, once a FIN has shown it.
    fin: Option<i64>,
    /// Whether ACKs carry ECE.
    sends_ece: bool,
    /// RFC 7323's Last.ACK.sent.
    last_ack_sent: i64,
    /// When the delayed ACK is due.
    ack_at: Option<Nanos>,
    buffer: Buffer,
    /// How far a slow application has read, and when it next reads.
    read: i64,
    read_at: Option<Nanos>,
    /// The end of what the application has asked for, and when it next asks.
    requested: i64,
    request_at: Option<Nanos>,
    outgoing: Vec<Packet>,
}

impl Receiver {
    pub fn new(c: &Conditions, start: Nanos, echoes_each_mark: bool, mut rng: Rng) -> Self {
        let fixed = c.receive_window().map(i64::from);
        let largest = fixed.unwrap_or(if c.autotune {
            rng.i64(2..=16) << 20
        } else {
            AMPLE_WINDOW_BYTES
        });
        let least_shift = (0..14)
            .find(|shift| largest >> shift <= 0xffff)
            .unwrap_or(14);
        Self {
            echoes_each_mark,
            timestamp_tick: MILLISECOND * [1, 1, 1, 1, 4, 10, 10, 100][rng.usize(..8)],
            quick_acks: [0, 0, 2, 8, 16, 16, 16, 50][rng.usize(..8)],
            window_scale: least_shift,
            sack_permitted: false,
            syn_at: Some(start),
            first_seq: None,
            snd_nxt: rng.u32(..),
            ip_id: rng.u16(..),
            ts_recent: None,
            rcv_nxt: 0,
            out_of_order: BTreeMap::new(),
            recent_runs: [0; 3],
            fin: None,
            sends_ece: false,
            last_ack_sent: 0,
            ack_at: None,
            buffer: Buffer {
                bytes: if c.autotune {
                    largest.min(i64::from(c.mss) * [10, 20, 44, 44][rng.usize(..4)])
                } else {
                    largest
                },
                max_bytes: largest,
                factor: 2.0 + 4.0 * rng.f64(),
                rounds: [1.0, 1.0, 2.0, 3.0][rng.usize(..4)],
                adjust_at: 0,
                adjusted_rcv_nxt: 0,
            },
            read: 0,
            read_at: (c.read_interval_ms > 0.0).then_some(start),
            requested: 0,
            request_at: None,
            outgoing: Vec::new(),
            c: c.clone(),
            rng,
        }
    }

    /// The bytes that have arrived in order.
    pub fn received(&self) -> u64 {
        self.rcv_nxt as u64
    }

    fn is_closed(&self) -> bool {
        self.fin == Some(self.rcv_nxt)
    }

    fn tsval(&self, now: Nanos) -> u32 {
        (now / self.timestamp_tick) as u32 + 1000
    }

    fn send(&mut self, packet: Packet) {
        self.ip_id = self.ip_id.wrapping_add(1);
        self.outgoing.push(Packet {
            ip_id: self.ip_id,
            ..packet
        });
    }

    fn connect(&mut self, now: Nanos) {
        self.syn_at = Some(now + SECOND + from_ms(self.c.rtt_ms));
        self.send(Packet {
            seq: self.snd_nxt.wrapping_sub(1),
            flags: flags::SYN
                | if self.c.ecn {
                    flags::ECE | flags::CWR
                } else {
                    0
                },
            window: self.buffer.bytes.min(0xffff) as u16,
            timestamps: self.c.timestamps.then_some((self.tsval(now), 0)),
            mss: Some((self.c.mss + self.c.option_bytes()) as u16),
            window_scale: self.c.window_scaling.then_some(self.window_scale),
            sack_permitted: self.c.sack,
            ..Packet::default()
        });
    }

    /// Sends an ACK with `payload` bytes of a request. `duplicate` is a range to report in a D-SACK.
    fn acknowledge(&mut self, now: Nanos, payload: u32, duplicate: Option<(i64, i64)>) {
        let Some(first_seq) = self.first_seq else {
            return;
        };
        let seq = |offset: i64| first_seq.wrapping_add(offset as u32);
        let mut sack = [None; 3];
        if self.sack_permitted && (duplicate.is_some() || !self.out_of_order.is_empty()) {
            let runs = self.recent_runs.iter().filter_map(|&at| {
                let (&start, &end) = self.out_of_order.range(..=at).next_back()?;
                (at < end).then_some((start, end))
            });
            for (slot, (start, end)) in sack.iter_mut().zip(duplicate.into_iter().chain(runs)) {
                *slot = Some((seq(start), seq(end)));
            }
        }
        let unread = if self.read_at.is_some() {
            self.rcv_nxt - self.read
        } else {
            0
        };
        // RFC 9293, section 3.8.6.2.2: less room than a segment is advertised as none.
        let room = Some(self.buffer.bytes - unread).filter(|&room| room >= i64::from(self.c.mss));
        let bits = [
            (self.sends_ece, flags::ECE),
            (self.is_closed(), flags::FIN),
            (payload > 0, flags::PSH),
        ];
        self.send(Packet {
            seq: self.snd_nxt,
            ack: seq(self.rcv_nxt + i64::from(self.is_closed())),
            flags: bits
                .iter()
                .fold(flags::ACK, |all, &(on, flag)| all | (u8::from(on) * flag)),
            window: (room.unwrap_or(0) >> self.window_scale).min(0xffff) as u16,
            payload,
            timestamps: self.ts_recent.map(|tsecr| (self.tsval(now), tsecr)),
            sack,
            ..Packet::default()
        });
        self.snd_nxt = self.snd_nxt.wrapping_add(payload);
        (self.last_ack_sent, self.ack_at) = (self.rcv_nxt, None);
    }

    fn note_marks(&mut self, now: Nanos, packet: &Packet) {
        let marked = packet.ecn == Ecn::Ce;
        if !self.echoes_each_mark {
            self.sends_ece = marked || self.sends_ece && !packet.has(flags::CWR);
        } else if marked != self.sends_ece {
            if self.last_ack_sent < self.rcv_nxt {
                self.acknowledge(now, 0, None);
            }
            self.sends_ece = marked;
        }
    }

    /// Adds data to what has arrived, joined with any run that it touches.
    fn store(&mut self, mut start: i64, mut end: i64) {
        while let Some((&from, &to)) = self.out_of_order.range(..=end).next_back()
            && to >= start
        {
            self.out_of_order.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        if start <= self.rcv_nxt {
            self.rcv_nxt = end;
            return;
        }
        self.out_of_order.insert(start, end);
        let same = self
            .recent_runs
            .iter()
            .position(|at| (start..end).contains(at));
        self.recent_runs[..=same.unwrap_or(2)].rotate_right(1);
        self.recent_runs[0] = start;
    }

    fn on_data(&mut self, now: Nanos, packet: &Packet, start: i64) {
        let end = start + i64::from(packet.payload);
        if start <= self.last_ack_sent && self.ts_recent.is_some() {
            self.ts_recent = packet.timestamps.map(|(tsval, _)| tsval).or(self.ts_recent);
        }
        if packet.has(flags::FIN) {
            self.fin = Some(end);
        }
        if end <= self.rcv_nxt {
            return self.acknowledge(now, 0, (start < end).then_some((start, end)));
        }
        self.note_marks(now, packet);
        let in_order = start <= self.rcv_nxt && self.out_of_order.is_empty();
        self.store(start, end);
        self.buffer.autotune(now, self.rcv_nxt, self.c.rtt_ms);
        if self.rcv_nxt >= self.requested && self.request_at.is_none() {
            self.request_at = Some(now + from_seconds(self.c.pause_s * (0.5 + self.rng.f64())));
        }
        let segments = match self.c.segments_per_ack {
            _ if self.c.quickack || self.quick_acks > 0 => 1,
            0 => 2,
            segments => segments,
        };
        let due = self.rcv_nxt - self.last_ack_sent > i64::from((segments - 1) * self.c.mss);
        if due || !in_order || self.is_closed() {
            self.quick_acks = self.quick_acks.saturating_sub(1);
            self.acknowledge(now, 0, None);
        } else {
            self.ack_at
                .get_or_insert(now + from_ms(self.c.ack_delay_ms.into()));
        }
    }
}

impl Endpoint for Receiver {
    fn receive(&mut self, now: Nanos, packet: &Packet) {
        match self.first_seq {
            None if packet.has(flags::SYN) => {
                (self.first_seq, self.syn_at) = (Some(packet.seq.wrapping_add(1)), None);
                self.ts_recent = packet.timestamps.map(|(tsval, _)| tsval);
                self.sack_permitted = packet.sack_permitted;
                self.window_scale = packet.window_scale.map_or(0, |_| self.window_scale);
                self.acknowledge(now, 0, None);
                self.request_at = Some(now);
            }
            Some(first_seq) if !packet.has(flags::SYN) => {
                let start = stream_offset(packet.seq, first_seq, self.rcv_nxt);
                if packet.payload > 0 || packet.has(flags::FIN) || start < self.rcv_nxt {
                    self.on_data(now, packet, start);
                }
            }
            _ => {}
        }
    }

    fn transmit(&mut self, now: Nanos, out: &mut Vec<Packet>) {
        let due = |time: Option<Nanos>| time.is_some_and(|time| time <= now);
        if due(self.syn_at) {
            self.connect(now);
        }
        if due(self.read_at) {
            let before = self.read;
            self.read = self
                .rcv_nxt
                .min(self.read.saturating_add(self.c.read_bytes() as i64));
            self.read_at = Some(now + from_ms(self.c.read_interval_ms));
            if self.read > before {
                self.acknowledge(now, 0, None);
            }
        }
        if due(self.request_at) {
            self.request_at = None;
            self.requested = self.requested.saturating_add(self.c.chunk_bytes() as i64);
            self.acknowledge(now, REQUEST_BYTES, None);
        }
        if due(self.ack_at) {
            self.acknowledge(now, 0, None);
        }
        out.append(&mut self.outgoing);
    }

    fn next_wake(&self) -> Option<Nanos> {
        let timers = [self.syn_at, self.ack_at, self.read_at, self.request_at];
        timers.into_iter().flatten().min()
    }
}
