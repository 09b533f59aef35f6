//! Any bytes, as a capture file and as a series of frames.

#![no_main]

use std::ops::ControlFlow;

use whichcca_identify::capture::{
    Decoder, LinkType, MAX_TIME, Reader, Record, Segment, SynOptions,
};

/// A few compressed bytes can honestly hold gigabytes.
const MAX_SEGMENTS: usize = 100_000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut segments = 0;
    let _ = Reader::new().read_bytes(bytes, |segment| {
        segments += 1;
        check(segment)?;
        if segments < MAX_SEGMENTS {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });

    // Without a container in the way, mutations reach the headers sooner.
    let (mut decoder, mut frames, mut rest) = (Decoder::new(), 0, bytes);
    while let Some((&[link, len, uncaptured, seconds], after)) = rest.split_first_chunk() {
        let frame;
        (frame, rest) = after.split_at(after.len().min(len.into()));
        let record = Record {
            link: if link == 0xff {
                LinkType::LINUX_SLL2
            } else {
                LinkType(link.into())
            },
            time: i64::from(seconds) * 1_000_000_000,
            wire_len: u32::from(len) + u32::from(uncaptured),
            bytes: frame,
        };
        let _ = decoder.decode(record, check);
        frames += 1;
    }
    assert_eq!(decoder.summary().total().packets, frames);
});

fn check(segment: &Segment) -> ControlFlow<()> {
    assert!((0..=MAX_TIME).contains(&segment.time));
    assert!(segment.options.len() <= usize::from(segment.options_len));
    assert!(segment.sack.iter().count() <= 4);
    assert!(SynOptions::parse(segment).window_scale <= Some(14));
    ControlFlow::Continue(())
}
