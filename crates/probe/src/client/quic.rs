//! Opens a QUIC connection, and keeps its secrets for the judge.

use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use quinn::crypto::rustls::QuicClientConfig;
use quinn::{Connection, ConnectionError, Endpoint, EndpointConfig, TokioRuntime, TransportConfig};
use rustls::{AlertDescription, CertificateError, ClientConfig};
use whichcca_scan::Keylog;

use super::http2::WINDOW_BYTES;
use super::trust;
use crate::failure::{Failure, FailureKind, Result};
use crate::path::{Wire, WireOptions, udp};

/// A TLS alert is a QUIC error with this added to its code (RFC 9001, 4.8).
const CRYPTO_ERROR: u64 = 0x100;

pub(super) async fn connect(
    server: SocketAddr,
    host: String,
    mut tls: ClientConfig,
    wire_options: WireOptions,
) -> Result<(Connection, Wire)> {
    let unreachable = |cause| Failure::of_connecting(&cause, format_args!("{server} (UDP)"));
    let keylog = Keylog::default();
    let (socket, wire, relay) =
        udp::open(server, wire_options, keylog.clone()).map_err(unreachable)?;
    tls.alpn_protocols = vec![b"h3".into()];
    tls.key_log = Arc::new(SecretsInMemory(keylog));
    let crypto = QuicClientConfig::try_from(tls).map_err(Failure::local)?;
    let mut transport = TransportConfig::default();
    transport.stream_receive_window(WINDOW_BYTES.into());
    // A server may not open requests (RFC 9114, 6.1).
    transport.max_concurrent_bidi_streams(0_u32.into());
    transport.receive_window(WINDOW_BYTES.into());
    let mut config = quinn::ClientConfig::new(Arc::new(crypto));
    config.transport_config(transport.into());

    let mut limits = EndpointConfig::default();
    (limits.max_udp_payload_size(udp::DATAGRAM_BYTES)).map_err(Failure::local)?;
    // With its fixed bit greased, a saved capture would be harder to know for QUIC.
    limits.grease_quic_bit(false);
    let (socket, runtime) = (Arc::new(socket), Arc::new(TokioRuntime));
    let endpoint = Endpoint::new_with_abstract_socket(limits, None, socket, runtime);
    let endpoint = endpoint.map_err(Failure::local)?;
    let handshake =
        (endpoint.connect_with(config, wire.ends.server, &host)).map_err(Failure::tls)?;
    tokio::select! {
        connection = handshake => Ok((connection.map_err(explain)?, wire)),
        Ok(Err(cause)) = relay => Err(unreachable(cause)),
    }
}

/// A failed handshake, in a sentence. Of a certificate's fault, quinn keeps only the alert.
fn explain(error: ConnectionError) -> Failure {
    let (code, is_ours) = match &error {
        ConnectionError::TransportError(ours) => (ours.code.into(), true),
        ConnectionError::ConnectionClosed(theirs) => (theirs.error_code.into(), false),
        _ => (0_u64, false),
    };
    let Some(Ok(alert)) = code.checked_sub(CRYPTO_ERROR).map(u8::try_from) else {
        return FailureKind::Broken.because(format!("the QUIC handshake failed: {error}"));
    };
    let fault = match AlertDescription::from(alert) {
        alert if !is_ours => return trust::explain(&rustls::Error::AlertReceived(alert)),
        AlertDescription::UnknownCA => CertificateError::UnknownIssuer,
        AlertDescription::CertificateExpired => CertificateError::Expired,
        AlertDescription::BadCertificate => CertificateError::NotValidForName,
        AlertDescription::CertificateUnknown => CertificateError::InvalidPurpose,
        _ => return Failure::tls(error),
    };
    trust::explain(&fault.into())
}

/// Gives one connection's secrets to the judge, and to nothing else.
struct SecretsInMemory(Keylog);

impl rustls::KeyLog for SecretsInMemory {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        let mut line = label.to_owned();
        for field in [client_random, secret] {
            line.push(' ');
            for byte in field {
                write!(line, "{byte:02x}").expect("a string takes any write");
            }
        }
        self.0.add((line + "\n").as_bytes());
    }
}

impl std::fmt::Debug for SecretsInMemory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SecretsInMemory")
    }
}
