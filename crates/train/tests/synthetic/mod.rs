//! Small captures and tables of two made-up behaviours that are easy to tell apart.

use std::path::Path;

use whichcca_capture::build::{Format, Frame, capture};
use whichcca_capture::{Endpoint, Flags, Segment};

/// `reno` grows by half a segment a round, which is one of its signs, and any other name a flat line.
fn level(cca: &str, variant: u32, step: u32) -> u32 {
    if cca == "reno" {
        6 + variant % 7 + step % 40 / 2
    } else {
        6 + variant % 7
    }
}

/// Forty round trips of 20 ms, captured at the sender, port 5000.
pub fn write_capture(path: &Path, cca: &str, variant: u32) {
    const MS: i64 = 1_000_000;
    let end = |port| Endpoint {
        port,
        ..Endpoint::default()
    };
    let base = Segment {
        flags: Flags::ACK,
        window: u16::MAX,
        ..Segment::default()
    };
    let down = Segment {
        src: end(5000),
        dst: end(40_000),
        ack: 1,
        ..base
    };
    let up = Segment {
        src: end(40_000),
        dst: end(5000),
        seq: 1,
        ..base
    };
    let mut segments = vec![
        Segment {
            seq: 0,
            flags: Flags::SYN,
            ..up
        },
        Segment {
            flags: Flags(Flags::SYN.0 | Flags::ACK.0),
            ..down
        },
        Segment {
            time: 20 * MS,
            ack: 1,
            ..up
        },
    ];
    let mut seq = 1;
    for round in 0..40 {
        let window = level(cca, variant, round);
        for packet in 0..window {
            let time = 20 * MS * i64::from(round + 1)
                + 20 * MS * i64::from(packet) / i64::from(window)
                + 1000;
            segments.push(Segment {
                time,
                seq,
                payload: 1000,
                ..down
            });
            seq += 1000;
            segments.push(Segment {
                time: time + 20 * MS - 500,
                ack: seq,
                ..up
            });
        }
    }
    segments.sort_by_key(|segment| segment.time);
    std::fs::write(
        path,
        capture(Format::Pcapng, segments.iter().map(Frame::tcp)),
    )
    .unwrap();
}

/// The paper's table, as pandas saves it. Only `reno` builds a queue.
pub fn write_table(path: &Path, cca: &str, variant: u32, rows: u32) {
    let mut text = String::from(",time,size,Max_Winc,Mbps,Smoothed,rtt_ms\n");
    for row in 0..rows {
        let level = level(cca, variant, row);
        let (time, size, mbps) = (f64::from(row) / 10.0, level * 12_500, level);
        let rtt = if cca == "reno" { 2 * level } else { 5 };
        text += &format!("{row},{time},{size},{size},{mbps},,{rtt}\n");
    }
    std::fs::write(path, text).unwrap();
}
