//! Why a capture could not be read to its end.

use std::{fmt, io};

use crate::{MAX_INTERFACES, MAX_RECORD_BYTES};

/// A fault that stopped the reading, and its place. The caller adds the file's name.
#[derive(Debug)]
pub struct Error {
    /// What went wrong.
    pub kind: ErrorKind,
    /// Where the faulty record starts, in bytes after decompression.
    pub offset: u64,
    /// The packet that was due there, counted from 1 as Wireshark does.
    pub packet: u64,
}

/// What went wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Opening, reading or decompressing failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The input ends before a file header does.
    #[error("empty, or too short to be a capture")]
    TooShort,
    /// The input starts with no known magic number.
    #[error("not a pcap or pcapng capture (`editcap -F pcapng` converts other formats)")]
    NotACapture,
    /// The major version is not the one that every known writer uses.
    #[error("version {0} of the capture format is not supported")]
    Version(u16),
    /// A record claims more than [`MAX_RECORD_BYTES`].
    #[error("damaged capture: a record of {0} bytes is over the limit of {MAX_RECORD_BYTES}")]
    RecordTooLong(usize),
    /// A pcapng section declares more than [`MAX_INTERFACES`].
    #[error("a section has more than {MAX_INTERFACES} interfaces")]
    TooManyInterfaces,
    /// A pcapng block contradicts itself.
    #[error("damaged capture: {0}")]
    Damaged(&'static str),
}

impl From<ErrorKind> for Error {
    /// A fault at the very start of the input.
    fn from(kind: ErrorKind) -> Self {
        Self {
            kind,
            offset: 0,
            packet: 1,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            0 => self.kind.fmt(f),
            offset => write!(f, "at byte {offset}, packet {}: {}", self.packet, self.kind),
        }
    }
}

impl std::error::Error for Error {}
