//! Any series of segments, through the tracker and on to features and verdicts.

#![no_main]

mod common;

use common::{check, spread};
use whichcca_identify::capture::{Endpoint, Flags, MAX_TIME, SackBlocks, Segment, Timestamps};
use whichcca_identify::flow::{Connection, Settings, Tracker};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut settings = Settings::default();
    (settings.max_connections, settings.max_steps) = (3, 8);
    (settings.intervals, settings.trace) = (true, true);
    let mut tracker = Tracker::new(settings);
    let (mut time, mut next, mut clocks) = (0_i64, [0_u32; 2], [0_u32; 2]);
    let (mut given, mut counted) = (0, 0);
    let mut done = |connection: Connection| counted += check(&connection);
    for line in bytes.as_chunks::<16>().0 {
        let [
            kind,
            flags,
            wait,
            wait_shift,
            seq,
            ack,
            shift,
            length,
            length_shift,
            window,
            tick,
            echo,
            ..,
        ] = *line;
        let side = usize::from(kind & 1);
        time = time
            .saturating_add(spread(wait, wait_shift))
            .clamp(0, MAX_TIME);
        clocks[side] = clocks[side].wrapping_add(spread(tick, 0) as u32);
        let ends = [80, 1000 + u16::from(kind >> 6)].map(|port| Endpoint {
            port,
            ..Endpoint::default()
        });
        let ack = next[1 - side].wrapping_add(spread(ack, shift >> 3) as u32);
        let block = (u64::from(ack) << 32
            | u64::from(ack.wrapping_add(spread(line[12], line[13]) as u32)))
        .to_be_bytes();
        let options = [2, 4, line[12], line[13], 3, 3, line[14]];
        let segment = Segment {
            time,
            src: ends[side],
            dst: ends[1 - side],
            seq: next[side].wrapping_add(spread(seq, shift & 31) as u32),
            ack,
            flags: Flags(flags ^ Flags::ACK.0),
            window: u16::from(window) * 257,
            payload: spread(length, length_shift) as u32,
            ip_id: (kind & 2 != 0).then_some(line[15].into()),
            timestamps: (kind & 4 != 0).then_some(Timestamps {
                value: clocks[side],
                echo: clocks[1 - side].wrapping_sub(echo.into()),
            }),
            sack: SackBlocks(if kind & 8 != 0 { &block } else { &[] }),
            options: if kind & 16 != 0 { &options } else { &[] },
            options_len: 8,
            domain: u64::from(line[14] >> 6),
            hop_limit: line[15] >> 7,
            ae: kind & 32 != 0,
            ..Segment::default()
        };
        next[side] = segment.seq.wrapping_add(segment.payload);
        tracker.push(&segment, &mut done);
        given += 1;
    }
    tracker.finish(&mut done);
    assert_eq!(counted, given);
});
