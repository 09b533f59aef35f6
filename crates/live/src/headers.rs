//! From a captured packet to its bare headers.

use std::ops::ControlFlow;

use whichcca_capture::{Datagram, Decoder, Record, Segment};
use whichcca_quic::LongHeader;

use crate::{LinkType, Packet};

/// A 1-RTT packet's first byte and a connection id of the usual length. Where the id is shorter,
/// the ciphertext that follows it is too little for any key to open.
const SHORT_HEADER_BYTES: usize = 1 + 8;
/// A long header's first byte, its version, and the lengths of its two ids.
const LONG_HEADER_BYTES: usize = 1 + 4 + 2;

impl Packet<'_> {
    /// As a decoder takes it.
    #[inline]
    pub fn record(&self, link_type: LinkType) -> Record<'_> {
        Record {
            link: link_type.into(),
            time: self.time_ns as i64,
            wire_len: self.length,
            bytes: self.data,
        }
    }

    /// If the packet holds or completes a TCP segment, calls `each` with it and with
    /// [`Self::tcp_headers`].
    #[inline]
    pub fn decode(
        &self,
        link_type: LinkType,
        decoder: &mut Decoder,
        mut each: impl FnMut(&Segment<'_>, Option<Packet<'_>>),
    ) {
        let _ = decoder.decode(self.record(link_type), |segment| {
            each(segment, self.tcp_headers(segment));
            ControlFlow::Continue(())
        });
    }

    /// The packet cut off after the TCP header of its `segment`. `None` if the segment was
    /// put together from IP fragments or came in a Wi-Fi aggregate, and so lies outside the packet.
    #[inline]
    pub fn tcp_headers(&self, segment: &Segment<'_>) -> Option<Self> {
        // The options, even if there are none, are the last header bytes.
        self.cut_after(segment.options)
    }

    /// The packet cut off after the connection ids of its QUIC `datagram`.
    pub fn quic_headers(&self, datagram: &Datagram<'_>) -> Option<Self> {
        let captured = datagram.captured;
        // Another protocol on port 443 can pass for a long header of an unknown version.
        let header = LongHeader::parse(captured, captured.len());
        let len = header.filter(|header| header.version.is_known()).map_or(
            SHORT_HEADER_BYTES,
            |header| {
                let ids = [header.destination, header.source].into_iter().flatten();
                LONG_HEADER_BYTES + ids.map(|id| id.len()).sum::<usize>()
            },
        );
        self.cut_after(&captured[..len.min(captured.len())])
    }

    /// The packet up to the end of `part`, if that lies within it.
    #[inline]
    fn cut_after(&self, part: &[u8]) -> Option<Self> {
        let len = (part.as_ptr_range().end.addr()).wrapping_sub(self.data.as_ptr().addr());
        self.data.get(..len).map(|data| Packet { data, ..*self })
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

    #[test]
    fn of_quic_only_the_first_byte_the_version_and_the_ids_are_left() {
        let not_quic = b"\xc0text\x09 is";
        for header in [
            &b"\xc0\0\0\0\x01\x02to\x04from"[..],
            b"\x40an id of",
            not_quic,
        ] {
            let data = [b"IP, UDP", header, b"secret"].concat();
            let packet = Packet {
                time_ns: 1,
                length: 1_200,
                data: &data,
            };
            let datagram = Datagram {
                captured: &data[7..],
                ..Datagram::default()
            };
            assert_eq!(&packet.quic_headers(&datagram).unwrap().data[7..], header);
        }
    }
}
