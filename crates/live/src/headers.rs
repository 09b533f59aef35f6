//! From a captured packet to its TCP segment and its bare headers.

use std::ops::ControlFlow;

use whichcca_capture::{Decoder, Record, Segment};

use crate::{LinkType, Packet};

impl Packet<'_> {
    /// If the packet holds or completes a TCP segment, calls `each` with it and with the packet cut
    /// off after the TCP header. A segment joined from IP fragments has no such packet.
    #[inline]
    pub fn decode(
        &self,
        link_type: LinkType,
        decoder: &mut Decoder,
        mut each: impl FnMut(&Segment<'_>, Option<Packet<'_>>),
    ) {
        let record = Record {
            link: whichcca_capture::LinkType(link_type as u16),
            time: self.time_ns as i64,
            wire_len: self.length,
            bytes: self.data,
        };
        let _ = decoder.decode(record, |segment| {
            // The options, even if there are none, are the last header bytes within `data`.
            let end = segment.options.as_ptr_range().end.addr();
            let headers = self.data.get(..end.wrapping_sub(self.data.as_ptr().addr()));
            each(segment, headers.map(|data| Packet { data, ..*self }));
            ControlFlow::Continue(())
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_payload_is_left_with_or_without_options() {
        for options in [0, 12] {
            let mut frame = vec![0; 54 + options];
            frame.extend(b"secret");
            frame[12] = 0x08;
            frame[14] = 0x45;
            frame[17] = frame.len() as u8 - 14;
            frame[23] = 6;
            frame[46] = (5 + options as u8 / 4) << 4;
            let packet = Packet {
                time_ns: 1,
                length: frame.len() as u32,
                data: &frame,
            };
            let mut kept = None;
            packet.decode(
                LinkType::Ethernet,
                &mut Decoder::new(),
                |segment, headers| {
                    kept = headers.map(|headers| (segment.payload, headers.data.len()));
                },
            );
            assert_eq!(kept, Some((6, 54 + options)));
        }
    }
}
