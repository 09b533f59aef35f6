//! Which HTTPS servers are accepted, and why one is not.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use crate::failure::Failure;

/// Whose certificates to accept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// The system's authorities.
    #[default]
    System,
    /// The authorities in this PEM file.
    File(PathBuf),
    /// Anybody's.
    Anyone,
}

impl Trust {
    pub(super) fn config(&self) -> Result<ClientConfig> {
        let mut roots = RootCertStore::empty();
        match self {
            Self::System => {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
            Self::File(path) => {
                let mut found = rustls_native_certs::load_certs_from_paths(Some(path), None);
                if let Some(error) = found.errors.pop() {
                    bail!("{error}");
                }
                let (added, _) = roots.add_parsable_certificates(found.certs);
                ensure!(added > 0, "{}: no PEM certificate in it", path.display());
            }
            Self::Anyone => {}
        }
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, and is much the lighter build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let anyone = Anyone(provider.signature_verification_algorithms);
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        if *self == Self::Anyone {
            config
                .dangerous()
                .set_certificate_verifier(Arc::new(anyone));
        }
        Ok(config)
    }
}

/// A failed handshake, in a sentence.
pub(super) fn explain(error: &Error) -> Failure {
    let sentence = match error {
        Error::InvalidCertificate(fault) => format!("the certificate {}", describe(fault)),
        Error::InvalidMessage(_) => return Failure::not_tls(),
        Error::AlertReceived(_) | Error::PeerIncompatible(_) => {
            "the server does not know this name, or has no TLS 1.2 or 1.3 with a current cipher"
                .into()
        }
        other => other.to_string(),
    };
    Failure::tls(sentence)
}

fn describe(fault: &CertificateError) -> &'static str {
    use CertificateError::*;
    match fault {
        UnknownIssuer => {
            "is not from a trusted authority; name one with --cacert, or use --insecure"
        }
        Expired | ExpiredContext { .. } => "has expired; --insecure accepts it",
        NotValidYet | NotValidYetContext { .. } => "is not valid yet; check this host's clock",
        NotValidForName | NotValidForNameContext { .. } => {
            "is for another name; --insecure accepts it"
        }
        Other(other) if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) => {
            "is an authority's own, as most self-signed ones are; make it with \
             basicConstraints=CA:FALSE and name it with --cacert, or use --insecure"
        }
        _ => "is not valid for a web server; --insecure accepts it",
    }
}

/// Accepts any certificate without parsing it, and so also the old forms that rustls cannot parse.
#[derive(Debug)]
struct Anyone(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Anyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
