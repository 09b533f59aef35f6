//! Packet scripts through the public interface.

mod containers;
mod datagrams;
mod fragments;
mod headers;
mod inputs;
mod links;
mod order;
mod properties;
mod tunnels;

use std::net::SocketAddr;
use std::ops::ControlFlow;

use whichcca_capture::build::Frame;
use whichcca_capture::{
    Decoder, Endpoint, Error, Flags, Nanos, Reader, Segment, Skip, Summary, Timestamps,
};

const START: Nanos = 1_700_000_000_123_456_000;

fn endpoint(text: &str) -> Endpoint {
    let socket: SocketAddr = text.parse().unwrap();
    Endpoint {
        address: socket.ip().into(),
        port: socket.port(),
    }
}

/// A full-sized data segment over IPv4, as it is decoded.
fn data() -> Segment<'static> {
    Segment {
        time: START,
        src: endpoint("192.0.2.1:80"),
        dst: endpoint("198.51.100.2:40000"),
        seq: 1000,
        ack: 2000,
        flags: Flags::ACK,
        window: 500,
        payload: 1448,
        ip_id: Some(7),
        hop_limit: 57,
        ae: true,
        timestamps: Some(Timestamps { value: 3, echo: 4 }),
        options: &[1, 1, 8, 10, 0, 0, 0, 3, 0, 0, 0, 4],
        options_len: 12,
        ..Segment::default()
    }
}

fn data_v6() -> Segment<'static> {
    Segment {
        src: endpoint("[2001:db8::1]:80"),
        dst: endpoint("[2001:db8::2]:40000"),
        ip_id: None,
        ..data()
    }
}

/// `count` data segments, a microsecond apart.
fn transfer(count: u32) -> Vec<Frame> {
    let segment = |n| Segment {
        time: START + 1000 * Nanos::from(n),
        seq: n * 1448,
        ..data()
    };
    (0..count).map(|n| Frame::tcp(&segment(n))).collect()
}

/// What `pick` takes from each segment of `frames`, and the counts.
fn decode_all<T>(frames: &[Frame], mut pick: impl FnMut(&Segment) -> T) -> (Vec<T>, Summary) {
    let (mut decoder, mut picked) = (Decoder::new(), Vec::new());
    for frame in frames {
        let _ = decoder.decode(frame.record(), |segment| {
            picked.push(pick(segment));
            ControlFlow::Continue(())
        });
    }
    let summary = decoder.summary();
    assert_eq!(summary.total().packets, frames.len() as u64);
    (picked, summary)
}

/// What `pick` takes from the segment in `frame`, or why there is none.
fn decode<T>(frame: Frame, pick: impl FnMut(&Segment) -> T) -> Result<T, Skip> {
    let (mut picked, summary) = decode_all(&[frame], pick);
    picked
        .pop()
        .ok_or_else(|| *summary.skipped.keys().next().unwrap())
}

fn payload(frame: Frame) -> Result<u32, Skip> {
    decode(frame, |segment| segment.payload)
}

/// Asserts that `frame` holds `expected`, in whatever domain.
#[track_caller]
fn assert_holds(frame: Frame, expected: &Segment) {
    let found = decode(frame, |segment| {
        format!(
            "{:?}",
            Segment {
                domain: 0,
                ..*segment
            }
        )
    });
    assert_eq!(found, Ok(format!("{expected:?}")));
}

fn patched(mut frame: Frame, at: usize, bytes: &[u8]) -> Frame {
    frame.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    frame
}

struct Outcome {
    times: Vec<Nanos>,
    summary: Summary,
    error: Option<Error>,
}

type Callback<'a> = &'a mut dyn FnMut(&Segment) -> ControlFlow<()>;

fn read_with(how: impl FnOnce(&mut Reader, Callback) -> Result<(), Error>) -> Outcome {
    let (mut reader, mut times) = (Reader::new(), Vec::new());
    let result = how(&mut reader, &mut |segment| {
        times.push(segment.time);
        ControlFlow::Continue(())
    });
    Outcome {
        times,
        summary: reader.finish(),
        error: result.err(),
    }
}

fn read(bytes: &[u8]) -> Outcome {
    read_with(|reader, on_segment| reader.read_bytes(bytes, on_segment))
}

fn times(frames: &[Frame]) -> Vec<Nanos> {
    frames.iter().map(|frame| frame.time).collect()
}
