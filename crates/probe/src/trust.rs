//! Which HTTPS servers are accepted.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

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
    pub(crate) fn config(&self) -> Result<TlsConfig> {
        let roots = match self {
            Self::System => rustls_native_certs::load_native_certs().certs,
            Self::File(path) => {
                let mut found = rustls_native_certs::load_certs_from_paths(Some(path), None);
                if let Some(error) = found.errors.pop() {
                    bail!("{error}");
                }
                ensure!(
                    !found.certs.is_empty(),
                    "{}: no PEM certificate in it",
                    path.display()
                );
                found.certs
            }
            Self::Anyone => Vec::new(),
        };
        let roots = roots
            .iter()
            .map(|der| Certificate::from_der(der).to_owned());
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, and is much the lighter build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        Ok(TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(RootCerts::from(roots))
            .disable_verification(*self == Self::Anyone)
            .build())
    }
}
