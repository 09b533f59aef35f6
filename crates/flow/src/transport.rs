//! The transports, and how much of a QUIC connection could be read.

/// The protocol of a connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Transport {
    /// TCP.
    #[default]
    Tcp,
    /// QUIC.
    Quic,
}

impl Transport {
    /// The name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Quic => "quic",
        }
    }
}

/// What is particular to a direction of a QUIC connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quic {
    /// Whether its frames were read.
    pub decryption: Decryption,
    /// Whether its steps start at the handshake.
    pub from_start: bool,
}

/// Whether a QUIC connection's frames were read, or why not. If not, its steps rest on the sizes
/// and times of its datagrams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Decryption {
    /// The frames were read.
    Decrypted,
    /// No secrets were given.
    NoSecrets,
    /// Secrets were given, but none for this connection.
    MissingSecrets,
    /// The secrets given for this connection do not open its packets.
    WrongSecrets,
    /// No 1-RTT packet was captured whole, so no secret could be proven.
    CutShort,
}

impl Decryption {
    /// The name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Decrypted => "decrypted",
            Self::NoSecrets => "no_secrets",
            Self::MissingSecrets => "missing_secrets",
            Self::WrongSecrets => "wrong_secrets",
            Self::CutShort => "cut_short",
        }
    }
}
