//! The transport parameters that bear on a transfer (RFC 9000, section 18.2).

use crate::cursor::Cursor;

const CLIENT_HELLO: u64 = 1;
const ENCRYPTED_EXTENSIONS: u64 = 8;
/// The TLS extension `quic_transport_parameters` (RFC 9001, section 8.2).
const EXTENSION: u64 = 0x39;

/// What one endpoint declared in the handshake. The limits are on what it receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransportParameters {
    /// The first limit on all streams together.
    pub max_data: u64,
    /// The first limit on each bidirectional stream that this endpoint opens.
    pub max_stream_data_local: u64,
    /// The same for those that its peer opens.
    pub max_stream_data_remote: u64,
    /// The same for unidirectional streams.
    pub max_stream_data_uni: u64,
    /// Its ACK frames give their delay in units of 2 to this power, in microseconds.
    pub ack_delay_exponent: u8,
}

impl TransportParameters {
    /// The exponent of an endpoint that declares none.
    pub const DEFAULT_ACK_DELAY_EXPONENT: u8 = 3;
    const MAX_ACK_DELAY_EXPONENT: u64 = 20;

    /// The parameters in a whole ClientHello or EncryptedExtensions message.
    pub fn of(message: &[u8]) -> Option<Self> {
        let mut cursor = Cursor(message);
        let kind = cursor.integer(1)?;
        cursor.integer(3)?;
        match kind {
            CLIENT_HELLO => {
                // The version and the random, then the session, cipher suites and compression.
                cursor.bytes(2 + 32)?;
                for length_len in [1, 2, 1] {
                    cursor.vector(length_len)?;
                }
            }
            ENCRYPTED_EXTENSIONS => {}
            _ => return None,
        }
        let mut extensions = Cursor(cursor.vector(2)?);
        loop {
            if let (EXTENSION, body) = (extensions.integer(2)?, extensions.vector(2)?) {
                return Self::parse(Cursor(body));
            }
        }
    }

    fn parse(mut cursor: Cursor<'_>) -> Option<Self> {
        let mut parameters = Self {
            max_data: 0,
            max_stream_data_local: 0,
            max_stream_data_remote: 0,
            max_stream_data_uni: 0,
            ack_delay_exponent: Self::DEFAULT_ACK_DELAY_EXPONENT,
        };
        while !cursor.0.is_empty() {
            match (cursor.varint()?, Cursor(cursor.varint_vector()?).varint()) {
                (0x04, Some(limit)) => parameters.max_data = limit,
                (0x05, Some(limit)) => parameters.max_stream_data_local = limit,
                (0x06, Some(limit)) => parameters.max_stream_data_remote = limit,
                (0x07, Some(limit)) => parameters.max_stream_data_uni = limit,
                (0x0a, Some(exponent @ ..=Self::MAX_ACK_DELAY_EXPONENT)) => {
                    parameters.ack_delay_exponent = exponent as u8;
                }
                _ => {}
            }
        }
        Some(parameters)
    }
}
