//! Very large captures from a pipe, at a tenth of the size and in full. The packets are made up.

use std::io::{BufWriter, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::process::Stdio;

use anyhow::{Context, Result};
use whichcca_capture::build::{CaptureWriter, Format, Frame};
use whichcca_capture::{Endpoint, Flags, LinkType, Nanos, Segment};

use crate::timing::{Cost, finish, start};

const MSS: u32 = 1448;
const MILLISECOND: Nanos = 1_000_000;

/// Writes the capture for a size from 1 to 10.
type Maker = fn(u32, &mut dyn FnMut(Frame));

pub fn run(whichcca: &str) -> Result<()> {
    let cases: [(&str, Maker); 4] = [
        ("10 GB, with payloads", |size, out| {
            rounds(1, size * 6_600, 100, MILLISECOND, Frame::with_payload, out)
        }),
        ("one flow for a day", |size, out| {
            rounds(1, size * 172_800, 8, 50 * MILLISECOND, |frame| frame, out)
        }),
        ("5 million short connections", |size, out| {
            connections(size * 500_000, 6, out)
        }),
        ("5 million half-open connections", |size, out| {
            connections(size * 500_000, 1, out)
        }),
    ];
    println!("| `flows - --format json` | a tenth, s | all, s | MB |\n|---|--:|--:|--:|");
    for (name, make) in cases {
        let words = [whichcca, "flows", "-", "--format", "json"];
        let (tenth, all) = (pipe(&words, make, 1)?, pipe(&words, make, 10)?);
        println!(
            "| {name} | {:.1} | {:.1} | {:.0} |",
            tenth.seconds, all.seconds, all.peak_mb
        );
    }
    Ok(())
}

/// 10,000 flows at once, each for 3 minutes at an RTT of 20 ms, of which each must stay one row.
pub fn busy_link(whichcca: &str, rows: &str) -> Result<()> {
    let make: Maker = |size, out| rounds(size * 1_000, 9_000, 1, 20 * MILLISECOND, |it| it, out);
    let words = [whichcca, "identify", "-", "--format", "json", "-o", rows];
    let Cost { seconds, peak_mb } = pipe(&words, make, 10)?;
    let rows = std::fs::read_to_string(rows)?.lines().count();
    println!("10,000 flows of 3 minutes: {rows} rows, {seconds:.0} s, {peak_mb:.0} MB");
    Ok(())
}

/// Runs a command with a capture on its standard input.
fn pipe(words: &[&str], make: Maker, size: u32) -> Result<Cost> {
    let (mut child, began) = start(words, Stdio::piped())?;
    let pipe = BufWriter::with_capacity(1 << 16, child.stdin.take().context("no pipe")?);
    let mut writer = CaptureWriter::new(pipe, Format::Pcap, LinkType::ETHERNET)?;
    let mut written = Ok(());
    make(size, &mut |frame| {
        if written.is_ok() {
            written = writer.write(frame.record());
        }
    });
    written.and_then(|()| writer.finish()?.flush())?;
    finish(child, began, words)
}

/// A client's packet and its server's.
fn pair(client: u32, time: Nanos) -> [Segment<'static>; 2] {
    let end = |address: u32, port| Endpoint {
        address: IpAddr::from(Ipv4Addr::from(address)).into(),
        port,
    };
    let (client, server) = (end(0x0a00_0000 + client, 40_000), end(0xc000_0201, 443));
    [(client, server), (server, client)].map(|(src, dst)| Segment {
        time,
        src,
        dst,
        seq: 1,
        ack: 1,
        flags: Flags::ACK,
        window: u16::MAX,
        ..Segment::default()
    })
}

/// `count` round trips of each of `flows`, in which it sends `window` segments.
fn rounds(
    flows: u32,
    count: u32,
    window: u32,
    rtt: Nanos,
    finish: fn(Frame) -> Frame,
    out: &mut dyn FnMut(Frame),
) {
    for round in 0..count {
        let seq = |segment: u32| (round * window + segment).wrapping_mul(MSS).wrapping_add(1);
        for flow in 0..flows {
            let time = Nanos::from(round) * rtt + Nanos::from(flow) * rtt / Nanos::from(flows);
            let [up, down] = pair(flow + 1, time);
            out(Frame::tcp(&Segment { ack: seq(0), ..up }));
            for segment in 0..window {
                out(finish(Frame::tcp(&Segment {
                    seq: seq(segment),
                    payload: MSS,
                    ..down
                })));
            }
        }
    }
}

/// Each has the first `packets` of a handshake, a request, a reply and a close.
fn connections(count: u32, packets: usize, out: &mut dyn FnMut(Frame)) {
    let (opening, closing) = (Flags::SYN | Flags::ACK, Flags::FIN | Flags::ACK);
    for client in 0..count {
        let [up, down] = pair(client, Nanos::from(client) * MILLISECOND / 10);
        let script = [
            Segment {
                seq: 0,
                flags: Flags::SYN,
                ..up
            },
            Segment {
                seq: 0,
                flags: opening,
                ..down
            },
            Segment { payload: 100, ..up },
            Segment {
                ack: 101,
                payload: MSS,
                flags: closing,
                ..down
            },
            Segment {
                seq: 101,
                ack: MSS + 2,
                flags: closing,
                ..up
            },
            Segment {
                seq: MSS + 2,
                ack: 102,
                ..down
            },
        ];
        script[..packets]
            .iter()
            .for_each(|segment| out(Frame::tcp(segment)));
    }
}
