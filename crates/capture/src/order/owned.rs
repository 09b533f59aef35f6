//! A segment or datagram that outlives the buffer that it was read from.
//!
//! A datagram is sorted as a segment with no numbers and no flags, beside its captured payload.

use std::ops::{ControlFlow, Range};

use crate::{Datagram, Nanos, SackBlocks, Segment, Sink};

/// The most bytes of options that a TCP header has room for.
const OPTION_BYTES: usize = 40;

/// A segment, or a datagram whose common fields are in `segment`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decoded<'a> {
    pub segment: Segment<'a>,
    /// A datagram's [`Datagram::captured`] and [`Datagram::frame_len`].
    datagram: Option<(&'a [u8], u32)>,
}

impl<'a> From<&Segment<'a>> for Decoded<'a> {
    fn from(&segment: &Segment<'a>) -> Self {
        Self {
            segment,
            datagram: None,
        }
    }
}

impl<'a> From<&Datagram<'a>> for Decoded<'a> {
    fn from(datagram: &Datagram<'a>) -> Self {
        Self {
            segment: Segment {
                time: datagram.time,
                src: datagram.src,
                dst: datagram.dst,
                domain: datagram.domain,
                payload: datagram.payload,
                ecn: datagram.ecn,
                repairs: datagram.repairs,
                ..Segment::default()
            },
            datagram: Some((datagram.captured, datagram.frame_len)),
        }
    }
}

impl Decoded<'_> {
    pub fn pass_to(&self, sink: &mut (impl Sink + ?Sized)) -> ControlFlow<()> {
        let segment = &self.segment;
        let Some((captured, frame_len)) = self.datagram else {
            return sink.take(segment);
        };
        sink.take_datagram(&Datagram {
            time: segment.time,
            src: segment.src,
            dst: segment.dst,
            domain: segment.domain,
            payload: segment.payload,
            captured,
            frame_len,
            ecn: segment.ecn,
            repairs: segment.repairs,
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct OwnedPacket {
    /// Everything but the options and the SACK blocks.
    pub(super) fields: Segment<'static>,
    options: [u8; OPTION_BYTES],
    options_captured: u8,
    /// Where the SACK blocks lie in `options`.
    sack: Range<u8>,
    /// As in [`Decoded`], and boxed so that a segment stays small.
    datagram: Option<Box<(Box<[u8]>, u32)>>,
}

impl OwnedPacket {
    /// A segment must come from the decoder, whose SACK blocks are part of its options.
    pub fn new(packet: &Decoded<'_>) -> Self {
        let segment = &packet.segment;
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
            options_captured: segment.options.len() as u8,
            sack: start.map_or(0..0, |start| start as u8..(start + blocks.len()) as u8),
            datagram: packet
                .datagram
                .map(|(captured, frame_len)| Box::new((captured.into(), frame_len))),
        }
    }

    /// The bytes of a datagram's captured payload; 0 for a segment.
    pub fn payload_held(&self) -> usize {
        self.datagram.as_ref().map_or(0, |it| it.0.len())
    }

    pub fn decoded(&self) -> Decoded<'_> {
        Decoded {
            segment: self.segment(),
            datagram: self.datagram.as_ref().map(|it| (&it.0[..], it.1)),
        }
    }

    pub fn time(&self) -> Nanos {
        self.fields.time
    }

    pub fn segment(&self) -> Segment<'_> {
        Segment {
            options: &self.options[..self.options_captured.into()],
            sack: SackBlocks(&self.options[self.sack.start.into()..self.sack.end.into()]),
            ..self.fields
        }
    }
}
