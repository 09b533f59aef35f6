//! A segment that outlives the buffer that it was read from.

use std::ops::Range;

use crate::{Nanos, SackBlocks, Segment};

/// The most bytes of options that a TCP header has room for.
const OPTION_BYTES: usize = 40;

#[derive(Clone, Debug)]
pub(crate) struct OwnedSegment {
    /// Everything but the options and the SACK blocks.
    pub(super) fields: Segment<'static>,
    options: [u8; OPTION_BYTES],
    captured: u8,
    /// Where the SACK blocks lie in `options`.
    sack: Range<u8>,
}

impl OwnedSegment {
    /// `segment` must come from the decoder, whose SACK blocks are part of its options.
    pub fn new(segment: &Segment<'_>) -> Self {
        let mut options = [0; OPTION_BYTES];
        options[..segment.options.len()].copy_from_slice(segment.options);
        let blocks = segment.sack.0;
        let start = blocks
            .first()
            .and_then(|byte| segment.options.element_offset(byte));
        Self {
            fields: Segment {
                options: &[],
                sack: SackBlocks::default(),
                ..*segment
            },
            options,
            captured: segment.options.len() as u8,
            sack: start.map_or(0..0, |start| start as u8..(start + blocks.len()) as u8),
        }
    }

    pub fn time(&self) -> Nanos {
        self.fields.time
    }

    pub fn get(&self) -> Segment<'_> {
        Segment {
            options: &self.options[..self.captured.into()],
            sack: SackBlocks(&self.options[self.sack.start.into()..self.sack.end.into()]),
            ..self.fields
        }
    }
}
