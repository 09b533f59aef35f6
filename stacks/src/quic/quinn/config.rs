//! Quinn's settings.

use std::sync::Arc;

use anyhow::{Result, bail};
use quinn_proto::congestion::{BbrConfig, ControllerFactory, CubicConfig, NewRenoConfig};
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn_proto::{
    AckFrequencyConfig, ClientConfig, EndpointConfig, MtuDiscoveryConfig,
    RandomConnectionIdGenerator, ServerConfig, TransportConfig,
};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, cipher_suite};
use rustls::pki_types::PrivateKeyDer;

use super::flight::Flight;
use crate::quic::stack::Setup;
use crate::quic::tls::{ALPN, Cipher, Tls};
use crate::writer::send_buffer_bytes;

pub fn endpoint(setup: &mut Setup<'_>) -> EndpointConfig {
    let (mut config, cid_bytes) = (EndpointConfig::default(), setup.cid_bytes);
    config.cid_generator(move || Box::new(RandomConnectionIdGenerator::new(cid_bytes)));
    config.grease_quic_bit(setup.rng.bool());
    config.rng_seed(Some(std::array::from_fn(|_| setup.rng.u8(..))));
    config
}

fn controller(setup: &Setup<'_>) -> Result<Arc<dyn ControllerFactory + Send + Sync>> {
    // Quinn's own initial windows count datagrams of 1,200 bytes.
    let window = u64::from(setup.c.initcwnd) * 1200;
    Ok(match setup.algorithm {
        "reno" => Arc::new(NewRenoConfig::default().initial_window(window).clone()),
        "cubic" => Arc::new(CubicConfig::default().initial_window(window).clone()),
        "bbr" => Arc::new(BbrConfig::default().initial_window(window).clone()),
        other => bail!("quinn has no {other}"),
    })
}

pub fn transport(setup: &mut Setup<'_>, flight: &Flight) -> Result<TransportConfig> {
    let (mut config, c) = (TransportConfig::default(), setup.c);
    config.max_idle_timeout(None);
    config.stream_receive_window(setup.window_bytes.try_into()?);
    config.send_window(send_buffer_bytes(c) as u64);
    config.allow_spin(setup.rng.f64() < 0.8);
    config.congestion_controller_factory(flight.watch(controller(setup)?));
    if setup.discovers_mtu {
        let mut discovery = MtuDiscoveryConfig::default();
        discovery.upper_bound(c.mss as u16);
        config.mtu_discovery_config(Some(discovery));
    } else {
        config.initial_mtu(c.mss as u16).mtu_discovery_config(None);
    }
    // A Quinn client has no setting of its own, but heeds a server's ACK_FREQUENCY frame.
    if setup.is_server() && c.segments_per_ack > 0 {
        let mut frequency = AckFrequencyConfig::default();
        frequency.ack_eliciting_threshold((c.segments_per_ack - 1).into());
        config.ack_frequency_config(Some(frequency));
    }
    Ok(config)
}

#[expect(deprecated, reason = "the lab needs no post-quantum key exchange")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

pub fn server(tls: &Tls, transport: TransportConfig) -> Result<ServerConfig> {
    let key = PrivateKeyDer::Pkcs8(tls.identity.signing_key.serialize_der().into());
    let mut crypto = rustls::ServerConfig::builder_with_provider(provider().into())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_single_cert(vec![tls.identity.cert.der().clone()], key)?;
    crypto.alpn_protocols = vec![ALPN.into()];
    crypto.key_log = Arc::new(tls.keylog.clone());
    let mut config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(crypto)?));
    config.transport_config(transport.into());
    Ok(config)
}

pub fn client(tls: &Tls, transport: TransportConfig) -> Result<ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(tls.identity.cert.der().clone())?;
    // Initial packets always use AES-128, so it stays in the list, as the last choice.
    let aes_128 = cipher_suite::TLS13_AES_128_GCM_SHA256;
    let cipher_suites = match tls.cipher {
        Cipher::Aes128Gcm => vec![aes_128],
        Cipher::Aes256Gcm => vec![cipher_suite::TLS13_AES_256_GCM_SHA384, aes_128],
        Cipher::ChaCha20Poly1305 => vec![cipher_suite::TLS13_CHACHA20_POLY1305_SHA256, aes_128],
    };
    let provider = CryptoProvider {
        cipher_suites,
        ..provider()
    };
    let mut crypto = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_root_certificates(roots)
        .with_no_client_auth();
    crypto.alpn_protocols = vec![ALPN.into()];
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(crypto)?));
    config.transport_config(transport.into());
    Ok(config)
}
