//! Any bytes, as a capture file and as a series of frames.

#![no_main]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;

use whichcca_identify::capture::{
    Decoder, LinkType, MAX_TIME, Reader, Record, Segment, Sink, SynOptions,
};

/// A few compressed bytes can honestly hold gigabytes.
const MAX_SEGMENTS: usize = 100_000;

#[derive(Default)]
struct Digest {
    takes_offers: bool,
    segments: usize,
    hasher: DefaultHasher,
}

impl Sink for Digest {
    fn take(&mut self, segment: &Segment) -> ControlFlow<()> {
        if self.segments == MAX_SEGMENTS {
            return ControlFlow::Break(());
        }
        self.segments += 1;
        format!("{segment:?}").hash(&mut self.hasher);
        check(segment)
    }

    fn try_take(&mut self, segment: &Segment) -> bool {
        self.takes_offers && self.take(segment).is_continue()
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = |takes_offers| {
        let (mut reader, mut sink) = (
            Reader::new(),
            Digest {
                takes_offers,
                ..Digest::default()
            },
        );
        let result = reader.read_bytes_into(bytes, &mut sink);
        (
            sink.hasher.finish(),
            reader.finish(),
            result.map_err(|error| error.to_string()),
        )
    };
    assert_eq!(read(false), read(true));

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
