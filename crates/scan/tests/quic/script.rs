//! A QUIC download with a fixed window over an idle path, as a capture at the server shows it.

use std::net::IpAddr;
use std::ops::ControlFlow;

use whichcca_capture::build::{Format, Frame, capture};
use whichcca_capture::{Datagram, Endpoint, Nanos};
use whichcca_flow::Connection;
use whichcca_quic::{Cipher, Keys, Role, Secret, Version};
use whichcca_scan::{Keylog, Scan, Scanner, Secrets, Source};

pub const MILLISECOND: Nanos = 1_000_000;
pub const RTT: Nanos = 40 * MILLISECOND;
pub const ROUNDS: u64 = 20;
pub const WINDOW: u64 = 10;
pub const DATAGRAM: u32 = 1_300;
/// The stream data in each datagram, beside room for the longest headers.
pub const DATA: u64 = 1_200;
const START: Nanos = 1_700_000_000_000 * MILLISECOND;

pub fn endpoint(host: u8, port: u16) -> Endpoint {
    Endpoint {
        address: IpAddr::from([192, 0, 2, host]).into(),
        port,
    }
}

/// A variable-length integer in its four-byte form.
fn varint(value: u64) -> [u8; 4] {
    (0x8000_0000 | value as u32).to_be_bytes()
}

#[derive(Clone)]
pub struct Line {
    pub time: Nanos,
    pub src: Endpoint,
    pub dst: Endpoint,
    pub bytes: Vec<u8>,
}

/// Pairs have the client's item first.
#[derive(Clone)]
pub struct Download {
    pub version: Version,
    pub cipher: Cipher,
    pub ends: [Endpoint; 2],
    /// The id that each end chose for itself.
    pub ids: [Vec<u8>; 2],
    /// Tells the secrets and the ClientHello from another download's.
    pub seed: u8,
    pub has_retry: bool,
    pub greases_fixed_bit: bool,
    /// The rounds at whose start both ends update their keys.
    pub key_updates: Vec<u64>,
    /// The round whose third packet is lost after the capture point.
    pub loss: Option<u64>,
    /// The round from which the client has another port, and the id that it then sends to.
    pub migration: Option<(u64, Vec<u8>)>,
    /// Whether each round's datagrams make one record.
    pub offload: bool,
}

impl Default for Download {
    fn default() -> Self {
        Self {
            version: Version::V1,
            cipher: Cipher::Aes128Gcm,
            ends: [endpoint(1, 50_000), endpoint(2, 4_433)],
            ids: [b"client".to_vec(), b"a server".to_vec()],
            seed: 1,
            has_retry: false,
            greases_fixed_bit: false,
            key_updates: Vec::new(),
            loss: None,
            migration: None,
            offload: false,
        }
    }
}

/// The state of a download while it is written.
struct Writer {
    download: Download,
    keys: [Keys; 2],
    phase: u8,
    numbers: [u64; 2],
    lines: Vec<Line>,
}

impl Download {
    fn secret(&self, side: usize) -> Vec<u8> {
        let len = if self.cipher == Cipher::Aes256Gcm {
            48
        } else {
            32
        };
        vec![2 * self.seed + side as u8; len]
    }

    pub fn keylog(&self) -> String {
        let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
        let line = |(side, name)| {
            let (random, secret) = (hex(&[self.seed; 32]), hex(&self.secret(side)));
            format!("{name}_TRAFFIC_SECRET_0 {random} {secret}\n")
        };
        [(0, "CLIENT"), (1, "SERVER")].map(line).concat()
    }

    pub fn lines(&self) -> Vec<Line> {
        let keys = |side| {
            Keys::new(
                self.version,
                self.cipher,
                Secret::new(&self.secret(side)).unwrap(),
            )
        };
        let mut writer = Writer {
            download: self.clone(),
            keys: [0, 1].map(keys),
            phase: 0,
            numbers: [0; 2],
            lines: Vec::new(),
        };
        writer.handshake();
        writer.transfer();
        writer.lines.sort_by_key(|line| line.time);
        writer.lines
    }
}

impl Writer {
    fn send(&mut self, side: usize, time: Nanos, bytes: Vec<u8>) {
        let [src, dst] = [side, 1 - side].map(|side| self.download.ends[side]);
        self.lines.push(Line {
            time: START + time,
            src,
            dst,
            bytes,
        });
    }

    /// The start of a long header, with the type bits of version 1.
    fn long(&self, kind: u8, side: usize, to: &[u8]) -> Vec<u8> {
        let (version, from) = (self.download.version, &self.download.ids[side]);
        let kind = (kind + u8::from(version == Version::V2)) % 4;
        let ids = [&[to.len() as u8], to, &[from.len() as u8], from].concat();
        [&[0xc0 | kind << 4][..], &version.0.to_be_bytes(), &ids].concat()
    }

    fn initial(&self, side: usize, keyed_by: &[u8], to: &[u8]) -> Vec<u8> {
        let hello = [
            &[6, 0, 38, 1, 0, 0, 34, 3, 3][..],
            &[self.download.seed; 32],
            &[0; 1_150],
        ]
        .concat();
        let header = [
            &self.long(0, side, to)[..],
            &[0],
            &varint(hello.len() as u64 + 17),
        ]
        .concat();
        let role = [Role::Client, Role::Server][side];
        let keys = Keys::initial(self.download.version, keyed_by, role).unwrap();
        keys.seal(&header, self.lines.len() as u64, &hello)
    }

    fn short(&mut self, side: usize, frames: &[u8], len: Option<usize>) -> Vec<u8> {
        let number = self.numbers[side];
        self.numbers[side] += 1;
        let fixed_bit = u8::from(!self.download.greases_fixed_bit || number.is_multiple_of(3));
        let header = [
            &[fixed_bit << 6 | self.phase << 2][..],
            &self.download.ids[1 - side],
        ]
        .concat();
        let mut frames = frames.to_vec();
        frames.resize(len.map_or(frames.len(), |len| len - header.len() - 17), 0);
        self.keys[side].seal(&header, number, &frames)
    }

    /// It ends at time 0, with the client's request coalesced behind its last Initial.
    fn handshake(&mut self) {
        let [client, server] = self.download.ids.clone();
        let mut keyed_by = vec![self.download.seed; 8];
        if self.download.has_retry {
            self.send(0, -2 * RTT, self.initial(0, &keyed_by, &keyed_by));
            self.send(
                1,
                -2 * RTT,
                [self.long(3, 1, &client), vec![7; 24]].concat(),
            );
            keyed_by.clone_from(&server);
        }
        self.send(0, -RTT, self.initial(0, &keyed_by, &keyed_by));
        self.send(1, -RTT, self.initial(1, &keyed_by, &client));
        let request = self.short(0, b"\x0b\x00\x03GET", None);
        self.send(
            0,
            0,
            [self.initial(0, &keyed_by, &server), request].concat(),
        );
    }

    fn transfer(&mut self) {
        let (mut offset, mut lost) = (0, None);
        for round in 0..ROUNDS {
            let (start, first) = (round as Nanos * RTT, self.numbers[1]);
            if self.download.key_updates.contains(&round) {
                (self.keys, self.phase) = (self.keys.each_ref().map(Keys::updated), 1 - self.phase);
            }
            let mut record = Vec::new();
            for place in 0..WINDOW {
                let at = lost.take().unwrap_or_else(|| {
                    offset += DATA;
                    offset - DATA
                });
                let frame = [&[0x0e, 0][..], &varint(at), &varint(DATA)].concat();
                record.extend(self.short(1, &frame, Some(DATAGRAM as usize)));
                if !self.download.offload || place == WINDOW - 1 {
                    self.send(1, start, std::mem::take(&mut record));
                }
            }
            let loses = self.download.loss == Some(round);
            lost = loses.then(|| offset - (WINDOW - 2) * DATA);
            self.acknowledge(round, first, loses);
        }
    }

    /// One ACK for every two packets of the round that began with the number `first`.
    fn acknowledge(&mut self, round: u64, first: u64, has_loss: bool) {
        let (time, migration) = ((round + 1) as Nanos * RTT, self.download.migration.clone());
        if let Some((_, id)) = migration.clone().filter(|(at, _)| *at == round + 1) {
            let frame = [&[0x18, 1, 0, id.len() as u8][..], &id, &[0; 16]].concat();
            let packet = self.short(1, &frame, None);
            self.send(1, time - RTT, packet);
        } else if let Some((_, id)) = migration.filter(|(at, _)| *at == round) {
            self.download.ends[0].port += 1;
            self.download.ids[1] = id;
        }
        for largest in (first + 1..first + WINDOW).step_by(2) {
            let ranges = match has_loss && largest > first + 2 {
                true => vec![1, (largest - first - 3) as u8, 0, 1],
                false => vec![0, (largest - first) as u8],
            };
            let packet = self.short(
                0,
                &[&[2][..], &varint(largest), &[0], &ranges].concat(),
                None,
            );
            self.send(0, time, packet);
        }
    }
}

pub fn keylog(text: &str) -> Secrets {
    let keylog = Keylog::default();
    keylog.add(text.as_bytes());
    Secrets::Keylog(keylog)
}

pub fn frames(lines: &[Line], snap_length: usize) -> Vec<Frame> {
    let frame = |line: &Line| {
        Frame::udp(&Datagram {
            time: line.time,
            src: line.src,
            dst: line.dst,
            payload: line.bytes.len() as u32,
            captured: &line.bytes,
            ..Datagram::default()
        })
        .snap(snap_length)
    };
    lines.iter().map(frame).collect()
}

pub fn scan_with(scanner: &Scanner, bytes: &[u8]) -> (Vec<Connection>, Scan) {
    let mut connections = Vec::new();
    let scan = scanner.scan(
        Source::Bytes {
            name: "test",
            bytes,
        },
        |connection| {
            connections.push(connection);
            ControlFlow::Continue(())
        },
    );
    assert!(scan.errors.is_empty());
    (connections, scan)
}

pub fn scan(lines: &[Line], snap_length: usize, secrets: Secrets) -> Vec<Connection> {
    let scanner = Scanner {
        secrets,
        ..Scanner::default()
    };
    scan_with(
        &scanner,
        &capture(Format::PcapNanos, frames(lines, snap_length)),
    )
    .0
}
