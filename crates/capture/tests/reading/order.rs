//! Time: late packets, clock steps, wild times, and files that overlap.

use std::path::PathBuf;

use fastrand::Rng;
use whichcca_capture::build::{Format, capture};
use whichcca_capture::{MAX_DISORDER, MAX_OPEN_FILES, Repairs, SackBlocks};

use super::*;

const MILLISECOND: Nanos = 1_000_000;
const SECOND: Nanos = 1000 * MILLISECOND;

/// Data and ACKs of a few connections, 1 to 1,000 microseconds apart. `window` numbers them.
fn traffic(rng: &mut Rng, count: u16) -> Vec<Segment<'static>> {
    let (mut time, mut sent) = (START, [0; 3]);
    let segment = |window| {
        time += 1000 * rng.i64(1..=1000);
        let connection = rng.usize(..sent.len());
        let (server, mut client) = (data().src, data().dst);
        client.port += connection as u16;
        let common = Segment {
            time,
            window,
            ..data()
        };
        if rng.bool() {
            sent[connection] += 1448;
            Segment {
                src: server,
                dst: client,
                seq: sent[connection] - 1448,
                ..common
            }
        } else {
            Segment {
                src: client,
                dst: server,
                ack: sent[connection],
                payload: 0,
                ..common
            }
        }
    };
    (0..count).map(segment).collect()
}

fn file(segments: &[Segment]) -> Vec<u8> {
    capture(Format::PcapNanos, segments.iter().map(Frame::tcp))
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Seen {
    number: u16,
    time: Nanos,
    payload: u32,
    repairs: Repairs,
}

fn seen(segment: &Segment) -> Seen {
    Seen {
        number: segment.window,
        time: segment.time,
        payload: segment.payload,
        repairs: segment.repairs,
    }
}

/// Reads `bytes` as a file and as a pipe, which must agree.
fn read_all(bytes: &[u8]) -> Vec<Seen> {
    let [stored, piped] = [true, false].map(|is_stored| {
        let mut all = Vec::new();
        let note = |segment: &Segment| {
            all.push(seen(segment));
            ControlFlow::Continue(())
        };
        match is_stored {
            true => Reader::new().read_bytes(bytes, note).unwrap(),
            false => Reader::new().read_borrowed(bytes, note).unwrap(),
        }
        all
    });
    assert!(stored == piped);
    stored
}

fn is_in_true_order(found: &[Seen], count: usize) -> bool {
    found.iter().map(|it| usize::from(it.number)).eq(0..count)
}

fn count(found: &[Seen], repairs: Repairs) -> usize {
    found.iter().filter(|it| it.repairs.any(repairs)).count()
}

#[test]
fn an_ordered_capture_is_left_alone_whatever_its_pauses() {
    let mut rng = Rng::with_seed(1);
    let (mut segments, mut paused) = (traffic(&mut rng, 2000), 0);
    for segment in &mut segments {
        paused += rng
            .choice([0, 0, 0, 30 * MILLISECOND, 5 * SECOND, 3600 * SECOND])
            .unwrap();
        segment.time += paused;
    }
    assert!(
        read_all(&file(&segments))
            .into_iter()
            .eq(segments.iter().map(seen))
    );
}

#[test]
fn interfaces_that_were_written_in_turns_are_sorted() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..30 {
        let mut segments = traffic(&mut rng, 6000);
        let turn = rng.i64(20 * MILLISECOND..MAX_DISORDER);
        // A tap has an interface for each direction, and a bond spreads one direction over both.
        let interface: Vec<_> = match rng.bool() {
            true => segments.iter().map(|it| it.payload > 0).collect(),
            false => segments.iter().map(|_| rng.bool()).collect(),
        };
        segments.sort_by_key(|it| ((it.time - START) / turn, interface[usize::from(it.window)]));
        let found = read_all(&file(&segments));
        assert!(is_in_true_order(&found, 6000), "turns of {turn} ns");
        assert!(count(&found, Repairs::REORDERED) > 1000);
        assert_eq!(count(&found, Repairs::RESTAMPED), 0);
    }
}

#[test]
fn a_held_segment_keeps_its_options() {
    let blocks = [1, 2, 3, 4, 5, 6, 7, 8];
    let segment = Segment {
        sack: SackBlocks(&blocks),
        options: &[],
        options_len: 0,
        ..data()
    };
    let frame = Frame::tcp(&segment);
    let direct = decode(frame.clone(), |segment| format!("{segment:?}"));
    let mut held = None;
    let result = Reader::new().read_borrowed(&capture(Format::Pcap, [frame])[..], |segment| {
        held = Some(format!("{segment:?}"));
        ControlFlow::Continue(())
    });
    assert!(result.is_ok() && held.is_some() && held == direct.ok());
}

#[test]
fn disorder_that_starts_late_is_sorted_from_its_second_turn() {
    let mut segments = traffic(&mut Rng::with_seed(3), 60_000);
    let onset = segments[55_000].time;
    segments[55_000..].sort_by_key(|it| ((it.time - onset) / (250 * MILLISECOND), it.payload));
    let found = read_all(&file(&segments));
    assert!(found.len() == 60_000 && found[56_000..].is_sorted_by_key(|it| it.number));
}

#[test]
fn frequent_jitter_is_sorted_and_is_no_fault() {
    let mut segments = traffic(&mut Rng::with_seed(4), 2000);
    for pair in segments.chunks_mut(2) {
        pair.sort_by_key(|it| it.payload == 0);
    }
    let found = read_all(&file(&segments));
    assert!(!segments[..100].is_sorted_by_key(|it| it.time));
    assert!(is_in_true_order(&found, 2000));
    assert!(found.iter().all(|it| it.repairs.is_empty()));
}

#[test]
fn packets_around_a_clock_step_stay_in_the_order_of_the_file() {
    let mut rng = Rng::with_seed(5);
    for _ in 0..200 {
        let mut segments = traffic(&mut rng, 1000);
        let size = 10_f64.powf(7.0 + 7.0 * rng.f64()) as Nanos;
        let step = if rng.u8(..4) == 0 { size } else { -size };
        for segment in &mut segments[rng.usize(50..950)..] {
            segment.time += step;
        }
        let found = read_all(&file(&segments));
        assert!(
            found.into_iter().eq(segments.iter().map(seen)),
            "a step of {step} ns"
        );
    }
}

#[test]
fn a_single_wild_time_is_replaced() {
    let mut rng = Rng::with_seed(6);
    for trial in 0..200 {
        let mut segments = traffic(&mut rng, 100);
        let (index, wild) = match trial {
            0 => (0, 0),
            1 => (99, START * 2),
            _ => {
                let times = [0, START - 10 * SECOND, START + 10 * SECOND, START * 2];
                (rng.usize(1..99), rng.choice(times).unwrap())
            }
        };
        let true_time = std::mem::replace(&mut segments[index].time, wild);
        let found = read_all(&file(&segments));
        assert!(is_in_true_order(&found, 100));
        assert!((found[index].time - true_time).abs() <= MILLISECOND);
        assert_eq!(
            (found[index].repairs, count(&found, Repairs::RESTAMPED)),
            (Repairs::RESTAMPED, 1)
        );
    }
}

#[test]
fn a_length_that_nothing_gives_is_taken_from_the_next_sequence_number() {
    // The third is a retransmission, and nothing follows the last.
    let sent = [
        (0, 4344),
        (4344, 2896),
        (0, 4344),
        (7240, 7240),
        (14_480, 2896),
    ];
    let frames = sent.map(|(seq, payload)| {
        let frame = Frame::tcp(&Segment {
            seq,
            payload,
            ..data()
        });
        Frame {
            wire_len: 128,
            ..patched(frame, 16, &[0, 0]).with_payload().snap(128)
        }
    });
    let found = read_all(&capture(Format::Pcap, frames));
    let (inferred, unknown) = (Repairs::LENGTH_INFERRED, (62, Repairs::LENGTH_UNKNOWN));
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (it.payload, it.repairs))),
        [
            (4344, inferred),
            (2896, inferred),
            unknown,
            (7240, inferred),
            unknown
        ]
    );
}

/// The segments of these files as one capture, and the names of the files that have an error.
fn merged(files: &[Vec<u8>]) -> (Vec<Seen>, Vec<PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    let write = |(index, bytes): (usize, _)| {
        let path = folder.path().join(index.to_string());
        std::fs::write(&path, bytes).unwrap();
        path
    };
    let paths: Vec<_> = files.iter().enumerate().map(write).collect();
    let mut all = Vec::new();
    let errors = Reader::new().read_merged_into(&paths, &mut |segment: &Segment| {
        all.push(seen(segment));
        ControlFlow::Continue(())
    });
    (
        all,
        errors
            .iter()
            .map(|it| it.0.file_name().unwrap().into())
            .collect(),
    )
}

#[test]
fn files_are_interleaved_however_they_overlap() {
    let mut rng = Rng::with_seed(7);
    for count in [60_000].into_iter().chain([3000; 20]) {
        let segments = traffic(&mut rng, count);
        // Each of a few interfaces has its own rotated files.
        let (interfaces, rotations) = (
            rng.usize(1..4),
            if count > 3000 { 1 } else { rng.usize(1..5) },
        );
        let mut parts = vec![Vec::new(); interfaces * rotations];
        for (index, segment) in segments.iter().enumerate() {
            parts[index * rotations / segments.len() * interfaces + rng.usize(..interfaces)]
                .push(*segment);
        }
        rng.shuffle(&mut parts);
        let (found, errors) = merged(&Vec::from_iter(parts.iter().map(|part| file(part))));
        assert!(errors.is_empty() && found.into_iter().eq(segments.iter().map(seen)));
    }
}

#[test]
fn a_damaged_file_and_files_beyond_the_limit_lose_no_other_packets() {
    let segments = traffic(&mut Rng::with_seed(8), 2 * (MAX_OPEN_FILES as u16 + 6));
    let (first, second) = segments.split_at(segments.len() / 2);
    let mut files = vec![b"not a capture at all".to_vec()];
    files.extend(first.iter().zip(second).map(|(a, b)| file(&[*a, *b])));
    let (found, errors) = merged(&files);
    assert_eq!((found.len(), errors), (segments.len(), vec!["0".into()]));
}

#[test]
fn data_and_acks_with_one_time_are_put_in_the_order_of_cause_and_effect() {
    // Every ACK has the time of the data that it acknowledges, or of the data that it lets out.
    for delay in [0, 10 * MILLISECOND] {
        let round = |number: u16| {
            let time = START + 10 * MILLISECOND * Nanos::from(number);
            let seq = 1448 * u32::from(number);
            let sent = Segment {
                time,
                seq,
                window: 2 * number,
                ..data()
            };
            let (src, dst, window) = (sent.dst, sent.src, sent.window + 1);
            let ack = Segment {
                src,
                dst,
                window,
                seq: sent.ack,
                ack: seq + 1448,
                ..sent
            };
            (
                sent,
                Segment {
                    time: time + delay,
                    payload: 0,
                    ..ack
                },
            )
        };
        let (sent, acks): (Vec<_>, Vec<_>) = (0..20).map(round).unzip();
        for parts in [[&sent[..], &acks], [&acks, &sent]] {
            assert!(is_in_true_order(&merged(&parts.map(file)).0, 40));
            assert!(is_in_true_order(&read_all(&file(&parts.concat())), 40));
        }
    }
}
