//! Short scripts of packets between a client and a server, which sends the data.

#![allow(dead_code, reason = "each test file uses a part")]

use std::net::IpAddr;

use whichcca_capture::{Ecn, Endpoint, Flags, SackBlocks, Segment, Timestamps};
use whichcca_flow::{Connection, Direction, Settings, Tracker};

pub const MSS: u32 = 1000;
/// MSS 1000 and a window scale of 7.
const SYN_OPTIONS: &[u8] = &[2, 4, 0x03, 0xe8, 1, 3, 3, 7];

pub fn endpoint(host: u8, port: u16) -> Endpoint {
    Endpoint {
        address: IpAddr::from([192, 0, 2, host]).into(),
        port,
    }
}

/// The default settings with one `change`.
pub fn settings(change: impl Fn(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

#[derive(Clone)]
pub struct Line {
    pub segment: Segment<'static>,
    sack: Vec<u8>,
}

impl Line {
    pub fn flags(&mut self, flags: Flags) -> &mut Self {
        self.segment.flags = self.segment.flags | flags;
        self
    }

    pub fn stamps(&mut self, value: u32, echo: u32) -> &mut Self {
        self.segment.timestamps = Some(Timestamps { value, echo });
        self
    }

    /// SACKs from `from` to `to` bytes past the acknowledgment.
    pub fn sack(&mut self, from: u32, to: u32) -> &mut Self {
        self.sack = [from, to]
            .iter()
            .flat_map(|edge| self.segment.ack.wrapping_add(*edge).to_be_bytes())
            .collect();
        self
    }

    pub fn marked(&mut self) -> &mut Self {
        self.segment.ecn = Ecn::Congested;
        self
    }
}

#[derive(Clone)]
pub struct Script {
    pub lines: Vec<Line>,
    pub client: Endpoint,
    pub client_isn: u32,
    pub server_isn: u32,
    /// The client's window field.
    pub window: u16,
}

impl Default for Script {
    fn default() -> Self {
        Self {
            lines: Vec::new(),
            client: endpoint(1, 40_000),
            client_isn: 100,
            server_isn: 5_000,
            window: 30_000,
        }
    }
}

impl Script {
    fn add(&mut self, ms: f64, from_client: bool, offset: u32, payload: u32) -> &mut Line {
        let (client, server) = (self.client, endpoint(2, 443));
        let (own, stream) = (
            self.client_isn.wrapping_add(1),
            self.server_isn.wrapping_add(1).wrapping_add(offset),
        );
        let (src, dst, seq, ack) = if from_client {
            (client, server, own, stream)
        } else {
            (server, client, stream, own)
        };
        let segment = Segment {
            time: 1_000_000_000_000 + (ms * 1e6).round() as i64,
            src,
            dst,
            seq,
            ack,
            flags: Flags::ACK,
            window: self.window,
            payload,
            ip_id: Some(self.lines.len() as u16 | 0x8000),
            ..Segment::default()
        };
        self.lines.push(Line {
            segment,
            sack: Vec::new(),
        });
        self.lines.last_mut().unwrap()
    }

    fn opening(&mut self, ms: f64, from_client: bool, flags: Flags) -> &mut Line {
        let line = self.add(ms, from_client, 0, 0);
        line.segment.seq = line.segment.seq.wrapping_sub(1);
        (
            line.segment.flags,
            line.segment.options,
            line.segment.options_len,
        ) = (flags, SYN_OPTIONS, 8);
        line
    }

    pub fn syn(&mut self, ms: f64) -> &mut Line {
        self.opening(ms, true, Flags::SYN)
    }

    pub fn syn_ack(&mut self, ms: f64) -> &mut Line {
        self.opening(ms, false, Flags::SYN | Flags::ACK)
    }

    /// A handshake that ends at time 0, seen `up` ms of round trip from the server and `down` from the client.
    pub fn opened(up: f64, down: f64) -> Self {
        let mut script = Self::default();
        script.syn(-up - down);
        script.syn_ack(-down);
        script.ack(0.0, 0);
        script
    }

    pub fn data(&mut self, ms: f64, offset: u32, length: u32) -> &mut Line {
        self.add(ms, false, offset, length)
    }

    pub fn ack(&mut self, ms: f64, offset: u32) -> &mut Line {
        self.add(ms, true, offset, 0)
    }

    /// The place of the first ACK of this many segments.
    pub fn ack_place(&self, segments: u32) -> usize {
        let ack = self.server_isn + 1 + segments * MSS;
        self.lines
            .iter()
            .position(|line| line.segment.ack == ack)
            .unwrap()
    }

    /// The line at `index` again, at `ms`.
    pub fn copy(&mut self, index: usize, ms: f64) {
        let mut line = self.lines[index].clone();
        line.segment.time = 1_000_000_000_000 + (ms * 1e6) as i64;
        self.lines.push(line);
    }

    /// A sender whose window is `windows[round]` segments, seen as in [`Self::opened`]. The
    /// segments of a round leave 0.1 ms apart, and each gets its own ACK.
    pub fn bulk(up: f64, down: f64, windows: &[u32], stamped: bool) -> Self {
        let mut script = Self::opened(up, down);
        // When the ACK of each segment passed the capture point.
        let mut acks: Vec<f64> = Vec::new();
        let tick = |ms: f64| (1000.0 + ms) as u32;
        let mut previous = 0.0_f64;
        for &window in windows {
            for _ in 0..window {
                let index = acks.len();
                let freed = index
                    .checked_sub(window as usize)
                    .map_or(0.0, |earlier| acks[earlier]);
                let time = (freed + up).max(previous + 0.001);
                let known = acks
                    .iter()
                    .rev()
                    .find(|&&ack| ack + up <= time + 1e-6)
                    .copied()
                    .unwrap_or(0.0);
                let acked = (time + down).max(acks.last().map_or(0.0, |last| last + 0.1));
                script
                    .data(time, index as u32 * MSS, MSS)
                    .stamps(tick(time), tick(known));
                script
                    .ack(acked, (index as u32 + 1) * MSS)
                    .stamps(tick(acked), tick(time));
                acks.push(acked);
                previous = time;
            }
        }
        script.lines[2].stamps(tick(0.0), 0);
        if !stamped {
            script
                .lines
                .iter_mut()
                .for_each(|line| line.segment.timestamps = None);
        }
        script.lines.sort_by_key(|line| line.segment.time);
        script
    }

    pub fn run_with(&self, settings: Settings) -> Vec<Connection> {
        let mut connections = Vec::new();
        let mut tracker = Tracker::new(settings);
        for line in &self.lines {
            let segment = Segment {
                sack: SackBlocks(&line.sack),
                ..line.segment
            };
            tracker.push(&segment, &mut |connection| connections.push(connection));
        }
        tracker.finish(&mut |connection| connections.push(connection));
        connections
    }

    pub fn run(&self) -> Vec<Connection> {
        self.run_with(Settings::default())
    }

    /// The server's direction of the only connection.
    pub fn sender(&self) -> Direction {
        let mut connections = self.run();
        assert_eq!(connections.len(), 1);
        connections.remove(0).s2c
    }
}
