//! Very large captures from a pipe, at a tenth of the size and in full. The packets are made up.

use std::io::{BufWriter, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::process::Stdio;

use anyhow::{Context, Result};
use whichcca_capture::build::{CaptureWriter, Format, Frame};
use whichcca_capture::{Endpoint, Flags, LinkType, Nanos, Segment};

use crate::timing::{finish, start};

const MSS: u32 = 1448;
const MILLISECOND: Nanos = 1_000_000;

/// Writes the capture for a size from 1 to 10.
type Maker = fn(u32, &mut dyn FnMut(Frame));

pub fn run(whichcca: &str) -> Result<()> {
    let cases: [(&str, Maker); 4] = [
        ("10 GB, with payloads", |size, out| {
            rounds(size * 6_600, 100, MILLISECOND, Frame::with_payload, out)
        }),
        ("one flow for a day", |size, out| {
            rounds(size * 172_800, 8, 50 * MILLISECOND, |frame| frame, out)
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
        let cost = |size| {
            let (mut child, began) = start(&words, Stdio::piped())?;
            let pipe = BufWriter::with_capacity(1 << 16, child.stdin.take().context("no pipe")?);
            let mut writer = CaptureWriter::new(pipe, Format::Pcap, LinkType::ETHERNET)?;
            let mut written = Ok(());
            make(size, &mut |frame| {
                if written.is_ok() {
                    written = writer.write(frame.record());
                }
            });
            written.and_then(|()| writer.finish()?.flush())?;
            finish(child, began, &words)
        };
        let (tenth, all) = (cost(1)?, cost(10)?);
        println!(
            "| {name} | {:.1} | {:.1} | {:.0} |",
            tenth.seconds, all.seconds, all.peak_mb
        );
    }
    Ok(())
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

fn rounds(
    count: u32,
    window: u32,
    rtt: Nanos,
    finish: fn(Frame) -> Frame,
    out: &mut dyn FnMut(Frame),
) {
    let mut seq = 1_u32;
    for round in 0..count {
        let [up, down] = pair(1, Nanos::from(round) * rtt);
        out(Frame::tcp(&Segment { ack: seq, ..up }));
        for _ in 0..window {
            out(finish(Frame::tcp(&Segment {
                seq,
                payload: MSS,
                ..down
            })));
            seq = seq.wrapping_add(MSS);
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
