//! The versions of QUIC, and what differs between them.

use crate::LongKind;

/// The version field of a long header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub u32);

impl Version {
    /// RFC 9000.
    pub const V1: Self = Self(1);
    /// RFC 9369.
    pub const V2: Self = Self(0x6b33_43cf);
    /// Marks a server's list of the versions that it speaks.
    pub const NEGOTIATION: Self = Self(0);

    /// Whether it is a standard version, or one that was widely deployed with the same headers:
    /// the IETF's drafts 23 to 34, Google's Q050, T050 and T051, and Meta's mvfst.
    #[inline]
    pub fn is_known(self) -> bool {
        matches!(self, Self::V1 | Self::V2)
            || matches!(self.0, 0xff00_0017..=0xff00_0022 | 0xface_b000..=0xface_b01f)
            || matches!(&self.0.to_be_bytes(), b"Q050" | b"T050" | b"T051")
    }

    /// The meaning of a long header's two type bits.
    pub(crate) fn kind(self, first_byte: u8) -> LongKind {
        use LongKind::{Handshake, Initial, Retry, VersionNegotiation, ZeroRtt};
        let bits = usize::from(first_byte >> 4 & 3);
        match self {
            Self::NEGOTIATION => VersionNegotiation,
            Self::V2 => [Retry, Initial, ZeroRtt, Handshake][bits],
            _ => [Initial, ZeroRtt, Handshake, Retry][bits],
        }
    }

    /// The salt of the Initial keys (RFC 9001, section 5.2; RFC 9369, section 3.3.1).
    pub(crate) fn initial_salt(self) -> Option<&'static [u8; 20]> {
        match self {
            Self::V1 => Some(
                b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a",
            ),
            Self::V2 => Some(
                b"\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9",
            ),
            _ => None,
        }
    }

    /// How the labels of packet protection keys begin.
    pub(crate) fn label_prefix(self) -> &'static [u8] {
        match self {
            Self::V2 => b"quicv2 ",
            _ => b"quic ",
        }
    }
}
