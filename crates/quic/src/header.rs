//! The packets of a datagram, as far as they show without keys (RFC 9000, section 17).

use crate::Version;
use crate::cursor::Cursor;

/// A client pads each datagram with an Initial packet to this size, and every path carries it
/// (RFC 9000, section 14).
pub const MIN_INITIAL_DATAGRAM: u32 = 1200;
/// The latency spin bit in a short header's first byte (RFC 9000, section 17.4).
pub const SPIN_BIT: u8 = 0x20;

/// Whether a packet with this first byte has a long header.
#[inline]
pub fn is_long(first_byte: u8) -> bool {
    first_byte & 0x80 != 0
}

/// Whether a datagram starts with a long header of a [known](Version::is_known) version, which
/// other protocols do not match by chance.
#[inline]
pub fn has_known_version(captured: &[u8]) -> bool {
    match *captured {
        // RTP starts with the bits 10, so the fixed bit must be set. A client's first packet has it.
        [0xc0..=0xff, a, b, c, d, id_len, ..] => {
            Version(u32::from_be_bytes([a, b, c, d])).is_known()
                && usize::from(id_len) <= ConnectionId::MAX_LEN
        }
        _ => false,
    }
}

/// The name by which an endpoint knows a connection, whatever the addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConnectionId {
    len: u8,
    bytes: [u8; Self::MAX_LEN],
}

impl ConnectionId {
    /// The longest that the known versions allow.
    pub const MAX_LEN: usize = 20;

    /// `None` if `id` is too long.
    pub fn new(id: &[u8]) -> Option<Self> {
        let mut bytes = [0; Self::MAX_LEN];
        bytes.get_mut(..id.len())?.copy_from_slice(id);
        let len = id.len() as u8;
        Some(Self { len, bytes })
    }
}

impl std::ops::Deref for ConnectionId {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

/// The type of a packet with a long header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LongKind {
    /// Carries the ClientHello or the ServerHello, under keys that anyone can derive.
    Initial,
    /// The client's early data.
    ZeroRtt,
    /// Carries the rest of the TLS handshake.
    Handshake,
    /// Tells the client to start again with a token.
    Retry,
    /// Tells the client to start again with another version.
    VersionNegotiation,
}

/// A packet with a long header. A field is `None` if the snap length cut it.
#[derive(Clone, Copy, Debug)]
pub struct LongHeader<'a> {
    /// Its version.
    pub version: Version,
    /// Its type.
    pub kind: LongKind,
    /// The id that its receiver chose, or that the client made up for its first packets.
    pub destination: Option<ConnectionId>,
    /// The id that its sender chose.
    pub source: Option<ConnectionId>,
    /// What keys can open. Retry and version negotiation have none.
    pub protected: Option<Protected<'a>>,
}

/// A packet whose number and frames are still encrypted.
#[derive(Clone, Copy, Debug)]
pub struct Protected<'a> {
    /// Its bytes from the first on, as far as they were captured.
    pub captured: &'a [u8],
    /// Its length on the wire.
    pub len: usize,
    /// Where its packet number starts.
    pub number_at: usize,
}

impl<'a> Protected<'a> {
    /// A packet of `len` bytes at the start of `captured`, with a short header and a connection id
    /// of `id_len` bytes.
    #[inline]
    pub fn short(captured: &'a [u8], len: usize, id_len: usize) -> Self {
        Self {
            captured: &captured[..captured.len().min(len)],
            len,
            number_at: 1 + id_len,
        }
    }

    /// Whether all of it was captured, so that it can be authenticated.
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.captured.len() == self.len
    }
}

/// One packet of a datagram.
#[derive(Clone, Copy, Debug)]
pub enum Packet<'a> {
    /// A packet of the handshake.
    Long(LongHeader<'a>),
    /// A 1-RTT packet, which runs to the end of the datagram.
    Short {
        /// Its bytes, as far as they were captured.
        captured: &'a [u8],
        /// Its length on the wire.
        len: usize,
    },
}

/// The packets that are coalesced in a datagram of `len` bytes (RFC 9000, section 12.2), for as
/// long as their starts were captured.
pub fn packets(captured: &[u8], mut len: usize) -> impl Iterator<Item = Packet<'_>> {
    let mut rest = &captured[..captured.len().min(len)];
    std::iter::from_fn(move || {
        let captured = std::mem::take(&mut rest);
        if !is_long(*captured.first()?) {
            return Some(Packet::Short { captured, len });
        }
        let header = LongHeader::parse(captured, len)?;
        if let Some(packet) = header.protected {
            rest = &captured[packet.captured.len()..];
            len -= packet.len;
        }
        Some(Packet::Long(header))
    })
}

/// What follows the long headers in a record of `len` bytes, as far as it was captured, and its
/// length on the wire: a 1-RTT packet, or several that offload joined. `None` for the zeros with
/// which some stacks pad a datagram of the handshake.
#[inline]
pub fn short_packets(captured: &[u8], len: usize) -> Option<(&[u8], usize)> {
    let (captured, len) = match is_long(*captured.first()?) {
        false => (&captured[..captured.len().min(len)], len),
        true => match packets(captured, len).last()? {
            Packet::Short { captured, len } => (captured, len),
            Packet::Long(_) => return None,
        },
    };
    let is_padding = captured.iter().all(|&byte| byte == 0);
    (!is_padding).then_some((captured, len))
}

impl<'a> LongHeader<'a> {
    /// The first packet of a datagram of `len` bytes, if it has a long header.
    pub fn parse(captured: &'a [u8], len: usize) -> Option<Self> {
        let (&first_byte, rest) = captured.split_first().filter(|it| is_long(*it.0))?;
        let mut cursor = Cursor(rest);
        let version = Version(cursor.integer(4)? as u32);
        let kind = version.kind(first_byte);
        let mut id = || ConnectionId::new(cursor.vector(1)?);
        let destination = id();
        let source = destination.and_then(|_| id());
        let protected = source.filter(|_| version.is_known()).and_then(|_| {
            match kind {
                LongKind::Initial => drop(cursor.varint_vector()?),
                LongKind::ZeroRtt | LongKind::Handshake => {}
                LongKind::Retry | LongKind::VersionNegotiation => return None,
            }
            let remainder = usize::try_from(cursor.varint()?).ok()?;
            let number_at = captured.len() - cursor.0.len();
            let len = number_at.checked_add(remainder).filter(|&own| own <= len)?;
            Some(Protected {
                captured: &captured[..captured.len().min(len)],
                len,
                number_at,
            })
        });
        Some(Self {
            version,
            kind,
            destination,
            source,
            protected,
        })
    }
}
