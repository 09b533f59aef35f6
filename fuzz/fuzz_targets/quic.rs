//! Any series of QUIC datagrams, through the parsers and the tracker and on to verdicts.
//!
//! Random bytes never decrypt, so most datagrams are sealed here around the fuzzer's frames.

#![no_main]

mod common;

use std::sync::LazyLock;

use common::{check, spread};
use whichcca_identify::capture::{Datagram, Ecn, Endpoint, MAX_TIME};
use whichcca_identify::flow::{Batch, Connection, Settings, Tracker};
use whichcca_quic::{Cipher, Keylog, Keys, Role, Secret, TransportParameters, Version};

const ID: [u8; 8] = [7; 8];
/// A CRYPTO frame with the start of a ClientHello whose random is all zeros.
const HELLO: [u8; 41] = {
    let mut frame = [0; 41];
    (frame[0], frame[2], frame[3], frame[6]) = (6, 38, 1, 34);
    frame
};
/// Keeps one input quick.
const MAX_DATAGRAMS: u64 = 3_000;

/// The keys of the client's Initial packets, and of both sides' others before and after an update.
static KEYS: LazyLock<[Keys; 3]> = LazyLock::new(|| {
    let keys = Keys::new(
        Version::V1,
        Cipher::Aes128Gcm,
        Secret::new(&[0; 32]).unwrap(),
    );
    let initial = Keys::initial(Version::V1, &ID, Role::Client).unwrap();
    [initial, keys.clone(), keys.updated()]
});

static KEYLOG: LazyLock<Keylog> = LazyLock::new(|| {
    let (keylog, zeros) = (Keylog::default(), "0".repeat(64));
    for label in [
        "CLIENT_TRAFFIC_SECRET_0",
        "SERVER_TRAFFIC_SECRET_0",
        "SERVER_HANDSHAKE_TRAFFIC_SECRET",
    ] {
        keylog.add(format!("{label} {zeros} {zeros}").as_bytes());
    }
    keylog
});

fn varint(value: u64) -> [u8; 8] {
    (value | 3 << 62).to_be_bytes()
}

fn long(first_byte: u8, keys: &Keys, number: u64, frames: &[u8]) -> Vec<u8> {
    let token: &[u8] = if first_byte == 0xc3 { &[0] } else { &[] };
    let len = varint(frames.len() as u64 + 20);
    let header = [
        &[first_byte, 0, 0, 0, 1, 8][..],
        &ID,
        &[8],
        &ID,
        token,
        &len,
    ]
    .concat();
    keys.seal(&header, number, frames)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    Keylog::default().add(input);
    TransportParameters::of(input);
    let Some((&mode, mut input)) = input.split_first() else {
        return;
    };
    let mut settings = Settings::default();
    (
        settings.max_connections,
        settings.max_steps,
        settings.intervals,
    ) = (3, 2 << (mode >> 5), true);
    let (mut tracker, mut batch) = (Tracker::new(settings), Batch::default());
    batch
        .keylogs()
        .extend((mode & 1 != 0).then(|| KEYLOG.clone()));
    let (mut time, mut numbers, mut offsets) = (0_i64, [0_u64; 2], [0_u64; 2]);
    let (mut given, mut counted) = (0, 0);
    let mut done = |connection: Connection| counted += check(&connection);

    // Each line is 8 bytes and then some of its own. Repeating the lines makes a transfer.
    let mut lines = Vec::new();
    while let Some((&line, rest)) = input.split_first_chunk::<8>() {
        let bytes;
        (bytes, input) = rest.split_at(rest.len().min(usize::from(line[7] & 127)));
        lines.push((line, bytes));
    }
    let repeats = lines
        .iter()
        .skip(2)
        .cycle()
        .take(usize::from(mode & 30) * 8);
    for &(line, bytes) in lines.iter().chain(repeats) {
        let [kind, flags, wait, wait_shift, leap, leap_shift, snap, _] = line;
        let side = usize::from(kind & 1);
        for _ in 0..(1 << (kind >> 6)).min(MAX_DATAGRAMS - given) {
            time = time
                .saturating_add(spread(wait, wait_shift))
                .clamp(0, MAX_TIME);
            numbers[side] += 1;
            let leap =
                |from: u64| from.saturating_add_signed(spread(leap, leap_shift)) & (u64::MAX >> 2);
            let number = numbers[side].saturating_add_signed(spread(flags & 0xc0, 0) / 16);
            let short = |frames: &[u8]| {
                let header = [&[0x43 | flags & 0x24][..], &ID].concat();
                KEYS[1 + usize::from(flags & 4 != 0)].seal(&header, number, frames)
            };
            let record = match kind >> 1 & 7 {
                0 => bytes.to_vec(),
                1 => long(0xc3, &KEYS[0], number, &[bytes, &HELLO, &[0; 200]].concat()),
                2 => [long(0xe3, &KEYS[1], number, bytes), short(&[1])].concat(),
                3 => short(bytes),
                4 => short(&[&[2][..], &varint(leap(numbers[1 - side])), &[flags], bytes].concat()),
                _ => {
                    offsets[side] += 1_200;
                    let start = [&[0x0c, flags & 3][..], &varint(leap(offsets[side]))].concat();
                    let packet = short(&[&start, &[0; 1_200][bytes.len() * 8..]].concat());
                    packet.repeat(1 + usize::from(kind >> 1 & 1))
                }
            };
            let ends = [1_000 + u16::from(kind >> 4 & 3), 443].map(|port| Endpoint {
                port,
                ..Endpoint::default()
            });
            let datagram = Datagram {
                time,
                src: ends[side],
                dst: ends[1 - side],
                payload: record.len() as u32
                    + if flags & 8 != 0 {
                        u32::from(snap) << 6
                    } else {
                        0
                    },
                captured: &record[..if snap < 128 {
                    record.len()
                } else {
                    record.len().min((255 - snap).into())
                }],
                ecn: if flags & 16 != 0 {
                    Ecn::Congested
                } else {
                    Ecn::Capable
                },
                ..Datagram::default()
            };
            batch.push_datagram(&datagram);
            given += 1;
        }
        tracker.push_batch(&mut batch, &mut done);
    }
    let not_quic = tracker.finish(&mut done).not_quic.packets;
    assert_eq!(counted + not_quic, given);
});
