//! The frames of a decrypted packet (RFC 9000, section 19).

use std::ops::RangeInclusive;

use crate::ConnectionId;
use crate::cursor::Cursor;

/// One frame, with the fields that tell of a transfer. Application data is never exposed.
#[derive(Clone, Copy, Debug)]
pub enum Frame<'a> {
    /// A run of PADDING.
    Padding,
    /// ACK.
    Ack(Ack<'a>),
    /// CRYPTO: part of the TLS handshake.
    Crypto {
        /// Where it lies in the handshake's stream.
        offset: u64,
        /// Its bytes, as far as they were captured.
        data: &'a [u8],
    },
    /// STREAM.
    Stream {
        /// The stream.
        id: u64,
        /// Where the data lies in it.
        offset: u64,
        /// The data's length on the wire.
        len: u64,
        /// Whether the stream ends here.
        fin: bool,
    },
    /// DATAGRAM (RFC 9221), with the data's length on the wire.
    Datagram(u64),
    /// MAX_DATA: how much the peer may send in all streams together.
    MaxData(u64),
    /// MAX_STREAM_DATA: how much the peer may send in one stream.
    MaxStreamData {
        /// The stream.
        id: u64,
        /// The offset that its data may reach.
        limit: u64,
    },
    /// NEW_CONNECTION_ID: another id to which the peer may send.
    NewConnectionId(ConnectionId),
    /// CONNECTION_CLOSE.
    Close,
    /// Any other known frame.
    Other,
    /// A frame of an unknown type, or a malformed one. Nothing after it can be read.
    Unreadable,
}

/// An ACK frame.
#[derive(Clone, Copy, Debug)]
pub struct Ack<'a> {
    /// The highest packet number acknowledged.
    pub largest: u64,
    /// How long the receiver held the ACK after that packet, in units that its
    /// [`crate::TransportParameters`] give.
    pub delay: u64,
    /// How many packets have arrived with a congestion mark, if the frame says.
    pub marked: Option<u64>,
    /// From the first range's length on, as far as captured.
    ranges: &'a [u8],
}

impl Ack<'_> {
    /// The packet numbers acknowledged, from the highest range down.
    pub fn ranges(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        let (mut cursor, mut next) = (Cursor(self.ranges), Some(self.largest));
        std::iter::from_fn(move || {
            let largest = next.take()?;
            let smallest = largest.checked_sub(cursor.varint()?)?;
            next = cursor
                .varint()
                .and_then(|gap| smallest.checked_sub(gap + 2));
            Some(smallest..=largest)
        })
    }
}

/// The frames of one packet. They end early where the snap length cut it.
#[derive(Clone)]
pub struct Frames<'a> {
    cursor: Cursor<'a>,
    /// Bytes that were not captured, and belong to no frame read so far.
    cut: u64,
}

impl<'a> Frames<'a> {
    /// The frames in `captured`, which were `len` bytes long on the wire.
    #[inline]
    pub fn new(captured: &'a [u8], len: usize) -> Self {
        Self {
            cursor: Cursor(captured),
            cut: len.saturating_sub(captured.len()) as u64,
        }
    }

    /// Whether the frames so far fill the packet, so that the snap length hid no other.
    #[inline]
    pub fn is_at_end(&self) -> bool {
        self.cursor.0.is_empty() && self.cut == 0
    }

    /// Takes data that follows its length, or that runs to the end of the packet.
    #[inline]
    fn data(&mut self, has_length: bool) -> Option<(u64, &'a [u8])> {
        let stated = match has_length {
            true => Some(self.cursor.varint()?),
            false => None,
        };
        let room = self.cursor.0.len() as u64 + self.cut;
        // Of a cut record that offload joined, the first packet's length is only a guess.
        let len = stated
            .filter(|&len| self.cut == 0 || len < room)
            .unwrap_or(room);
        if len > room {
            return None;
        }
        let data = self.cursor.up_to(len);
        self.cut -= len - data.len() as u64;
        Some((len, data))
    }

    #[inline]
    fn skip_varints(&mut self, count: u64) -> Option<()> {
        let (bytes, mut at) = (self.cursor.0, 0);
        for _ in 0..count {
            at += 1 << (bytes.get(at)? >> 6);
        }
        self.cursor.bytes(at as u64).map(drop)
    }

    #[inline]
    fn ack(&mut self, has_ecn_counts: bool) -> Option<Ack<'a>> {
        let (largest, delay) = (self.cursor.varint()?, self.cursor.varint()?);
        let (further_ranges, rest) = (self.cursor.varint()?, self.cursor.0);
        let mut ack = Ack {
            largest,
            delay,
            marked: None,
            ranges: rest,
        };
        let mut read_on = || {
            self.skip_varints(1 + 2 * further_ranges)?;
            ack.ranges = &rest[..rest.len() - self.cursor.0.len()];
            if has_ecn_counts {
                self.skip_varints(2)?;
                ack.marked = Some(self.cursor.varint()?);
            }
            Some(())
        };
        if read_on().is_none() {
            self.cursor.0 = &[];
            return (self.cut > 0).then_some(ack);
        }
        Some(ack)
    }

    #[inline(always)]
    fn frame(&mut self) -> Option<Frame<'a>> {
        let kind = self.cursor.varint()?;
        Some(match kind {
            0x08..=0x0f => {
                let [fin, has_length, has_offset] = [1, 2, 4].map(|bit| kind & bit != 0);
                let id = self.cursor.varint()?;
                let offset = if has_offset { self.cursor.varint()? } else { 0 };
                let (len, _) = self.data(has_length)?;
                Frame::Stream {
                    id,
                    offset,
                    len,
                    fin,
                }
            }
            0x02 | 0x03 => Frame::Ack(self.ack(kind == 0x03)?),
            _ => self.rare_frame(kind)?,
        })
    }

    fn rare_frame(&mut self, kind: u64) -> Option<Frame<'a>> {
        let mut skip = |varints, frame| self.skip_varints(varints).map(|()| frame);
        match kind {
            0x00 => {
                let zeros = self.cursor.0.iter().take_while(|&&byte| byte == 0).count();
                self.cursor.up_to(zeros as u64);
                Some(Frame::Padding)
            }
            // PING, HANDSHAKE_DONE, and IMMEDIATE_ACK of the ACK frequency drafts.
            0x01 | 0x1e | 0x1f | 0xac => Some(Frame::Other),
            // MAX_STREAMS, DATA_BLOCKED, STREAMS_BLOCKED, RETIRE_CONNECTION_ID, and msquic's TIMESTAMP.
            0x12..=0x14 | 0x16 | 0x17 | 0x19 | 0x2f5 => skip(1, Frame::Other),
            // STOP_SENDING and STREAM_DATA_BLOCKED.
            0x05 | 0x15 => skip(2, Frame::Other),
            // RESET_STREAM.
            0x04 => skip(3, Frame::Other),
            // RESET_STREAM_AT and ACK_FREQUENCY, which are drafts.
            0x24 | 0xaf => skip(4, Frame::Other),
            0x06 => Some(Frame::Crypto {
                offset: self.cursor.varint()?,
                data: self.data(true)?.1,
            }),
            // NEW_TOKEN.
            0x07 => self.data(true).map(|_| Frame::Other),
            0x10 => Some(Frame::MaxData(self.cursor.varint()?)),
            0x11 => Some(Frame::MaxStreamData {
                id: self.cursor.varint()?,
                limit: self.cursor.varint()?,
            }),
            0x18 => {
                const RESET_TOKEN_LEN: u64 = 16;
                self.skip_varints(2)?;
                let id = ConnectionId::new(self.cursor.vector(1)?)?;
                self.cursor.up_to(RESET_TOKEN_LEN);
                Some(Frame::NewConnectionId(id))
            }
            // PATH_CHALLENGE and PATH_RESPONSE.
            0x1a | 0x1b => self.cursor.bytes(8).map(|_| Frame::Other),
            0x1c | 0x1d => {
                self.skip_varints(if kind == 0x1c { 2 } else { 1 })?;
                self.data(true).map(|_| Frame::Close)
            }
            0x30 | 0x31 => Some(Frame::Datagram(self.data(kind == 0x31)?.0)),
            _ => Some(Frame::Unreadable),
        }
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = Frame<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Frame<'a>> {
        self.cursor.0.first()?;
        let frame = self.frame();
        if matches!(frame, None | Some(Frame::Unreadable)) {
            self.cursor.0 = &[];
        }
        frame.or((self.cut == 0).then_some(Frame::Unreadable))
    }
}
