//! The simulator's receiver: it connects, asks for data and acknowledges it.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Endpoint;
use super::packet::{
    Ecn, MILLISECOND, Nanos, Packet, REQUEST_BYTES, SECOND, flags, from_ms, from_seconds, position,
};
use crate::scenario::Conditions;

/// The window of a receiver whose buffer is too large to matter.
const AMPLE: i64 = 1 << 27;

/// A receive buffer that grows with the rate, as Linux's and Windows' do.
struct Tuning {
    /// It is set to this many times the data of one RTT, every so many RTTs, up to `largest`.
    factor: f64,
    rounds: f64,
    largest: i64,
    /// When it is next set, and `rcv_nxt` when it last was.
    due: Nanos,
    from: i64,
}

/// Positions are offsets into the sender's stream.
pub(super) struct Receiver {
    c: Conditions,
    rng: Rng,
    /// Whether each ACK echoes the marks of just its own data, as DCTCP needs (RFC 8257).
    exact_echo: bool,
    tick: Nanos,
    /// ACKs that are still to be sent without delay, as many stacks do while a connection is young.
    quick_acks: u32,
    shift: u8,
    sack: bool,

    syn_at: Option<Nanos>,
    /// The sequence number of the sender's first byte, once connected.
    origin: Option<u32>,
    snd_nxt: u32,
    ip_id: u16,
    ts_recent: Option<u32>,
    rcv_nxt: i64,
    /// The start and end of each run of data past a hole.
    out_of_order: BTreeMap<i64, i64>,
    /// Positions in the runs that grew last, the newest first.
    recent: [i64; 3],
    fin: Option<i64>,
    echoing: bool,
    /// The position that the last ACK acknowledged.
    acked: i64,
    ack_at: Option<Nanos>,
    buffer: i64,
    tuning: Tuning,
    read: i64,
    read_at: Option<Nanos>,
    requested: i64,
    request_at: Option<Nanos>,
    outgoing: Vec<Packet>,
}

impl Receiver {
    pub fn new(c: &Conditions, start: Nanos, exact_echo: bool, mut rng: Rng) -> Self {
        let fixed = c.receive_window().map(i64::from);
        let largest = fixed.unwrap_or(if c.autotune {
            rng.i64(2..=16) << 20
        } else {
            AMPLE
        });
        let least_shift = (0..14)
            .find(|shift| largest >> shift <= 0xffff)
            .unwrap_or(14);
        Self {
            exact_echo,
            tick: MILLISECOND * [1, 1, 1, 1, 4, 10, 10, 100][rng.usize(..8)],
            quick_acks: [0, 0, 2, 8, 16, 16, 16, 50][rng.usize(..8)],
            shift: least_shift,
            sack: false,
            syn_at: Some(start),
            origin: None,
            snd_nxt: rng.u32(..),
            ip_id: rng.u16(..),
            ts_recent: None,
            rcv_nxt: 0,
            out_of_order: BTreeMap::new(),
            recent: [0; 3],
            fin: None,
            echoing: false,
            acked: 0,
            ack_at: None,
            buffer: if c.autotune {
                largest.min(i64::from(c.mss) * [10, 20, 44, 44][rng.usize(..4)])
            } else {
                largest
            },
            tuning: Tuning {
                factor: 2.0 + 4.0 * rng.f64(),
                rounds: [1.0, 1.0, 2.0, 3.0][rng.usize(..4)],
                largest,
                due: 0,
                from: 0,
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
        (now / self.tick) as u32 + 1000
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
            window: self.buffer.min(0xffff) as u16,
            timestamps: self.c.timestamps.then_some((self.tsval(now), 0)),
            mss: Some((self.c.mss + self.c.option_bytes()) as u16),
            window_scale: self.c.window_scaling.then_some(self.shift),
            sack_permitted: self.c.sack,
            ..Packet::default()
        });
    }

    fn acknowledge(&mut self, now: Nanos, payload: u32, duplicate: Option<(i64, i64)>) {
        let Some(origin) = self.origin else { return };
        let seq = |position: i64| origin.wrapping_add(position as u32);
        let mut sack = [None; 3];
        if self.sack && (duplicate.is_some() || !self.out_of_order.is_empty()) {
            let runs = self.recent.iter().filter_map(|&at| {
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
        let room = Some(self.buffer - unread).filter(|&room| room >= i64::from(self.c.mss));
        let bits = [
            (self.echoing, flags::ECE),
            (self.is_closed(), flags::FIN),
            (payload > 0, flags::PSH),
        ];
        self.send(Packet {
            seq: self.snd_nxt,
            ack: seq(self.rcv_nxt + i64::from(self.is_closed())),
            flags: bits
                .iter()
                .fold(flags::ACK, |all, &(on, flag)| all | (u8::from(on) * flag)),
            window: (room.unwrap_or(0) >> self.shift).min(0xffff) as u16,
            payload,
            timestamps: self.ts_recent.map(|tsecr| (self.tsval(now), tsecr)),
            sack,
            ..Packet::default()
        });
        self.snd_nxt = self.snd_nxt.wrapping_add(payload);
        (self.acked, self.ack_at) = (self.rcv_nxt, None);
    }

    fn note_marks(&mut self, now: Nanos, packet: &Packet) {
        let marked = packet.ecn == Ecn::Ce;
        if !self.exact_echo {
            self.echoing = marked || self.echoing && !packet.has(flags::CWR);
        } else if marked != self.echoing {
            if self.acked < self.rcv_nxt {
                self.acknowledge(now, 0, None);
            }
            self.echoing = marked;
        }
    }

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
        let same = self.recent.iter().position(|at| (start..end).contains(at));
        self.recent[..=same.unwrap_or(2)].rotate_right(1);
        self.recent[0] = start;
    }

    fn on_data(&mut self, now: Nanos, packet: &Packet, start: i64) {
        let end = start + i64::from(packet.payload);
        if start <= self.acked && self.ts_recent.is_some() {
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
        if let Tuning {
            factor,
            rounds,
            largest,
            due,
            from,
        } = &mut self.tuning
            && now >= *due
        {
            let wanted = (*factor * (self.rcv_nxt - *from) as f64 / *rounds) as i64;
            self.buffer = self.buffer.max(wanted.min(*largest));
            (*due, *from) = (now + from_ms(*rounds * self.c.rtt_ms), self.rcv_nxt);
        }
        if self.rcv_nxt >= self.requested && self.request_at.is_none() {
            self.request_at = Some(now + from_seconds(self.c.pause_s * (0.5 + self.rng.f64())));
        }
        let segments = match self.c.segments_per_ack {
            _ if self.c.quickack || self.quick_acks > 0 => 1,
            0 => 2,
            segments => segments,
        };
        let due = self.rcv_nxt - self.acked > i64::from((segments - 1) * self.c.mss);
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
        match self.origin {
            None if packet.has(flags::SYN) => {
                (self.origin, self.syn_at) = (Some(packet.seq.wrapping_add(1)), None);
                self.ts_recent = packet.timestamps.map(|(tsval, _)| tsval);
                self.sack = packet.sack_permitted;
                self.shift = packet.window_scale.map_or(0, |_| self.shift);
                self.acknowledge(now, 0, None);
                self.request_at = Some(now);
            }
            Some(origin) if !packet.has(flags::SYN) => {
                let start = position(packet.seq, origin, self.rcv_nxt);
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
