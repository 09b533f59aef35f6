//! The server's certificate, the cipher, and the log of the connection's secrets.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use fastrand::Rng;
use rcgen::{CertifiedKey, KeyPair};
use tempfile::NamedTempFile;

pub const SERVER_NAME: &str = "lab.example";
/// The protocol of QUIC's interoperability tests, which has no framing of its own.
pub const ALPN: &[u8] = b"hq-interop";

/// The AEADs of TLS 1.3. `shims/ngtcp2.c` has them in the same order.
#[derive(Clone, Copy)]
pub enum Cipher {
    Aes128Gcm,
    Aes256Gcm,
    ChaCha20Poly1305,
}

pub struct Tls {
    pub identity: CertifiedKey<KeyPair>,
    /// The key and the certificate, for the stacks that read them from a file.
    pem: NamedTempFile,
    /// The only cipher that the client offers, if its stack lets it choose.
    pub cipher: Cipher,
    /// The server writes its secrets here.
    pub keylog: Keylog,
}

impl Tls {
    pub fn new(rng: &mut Rng) -> Result<Self> {
        use Cipher::{Aes128Gcm, Aes256Gcm, ChaCha20Poly1305};
        // Further names make the certificate as long as real chains are: up to about 4 kB, which
        // is more than a server may send before the client's address is validated.
        let aliases = (0..rng.usize(..200)).map(|index| format!("host{index}.{SERVER_NAME}"));
        let names: Vec<_> = aliases.chain([SERVER_NAME.into()]).collect();
        let identity = rcgen::generate_simple_self_signed(names)?;
        let mut pem = NamedTempFile::new()?;
        pem.write_all((identity.signing_key.serialize_pem() + &identity.cert.pem()).as_bytes())?;
        Ok(Self {
            identity,
            pem,
            cipher: [Aes128Gcm, Aes128Gcm, Aes256Gcm, ChaCha20Poly1305][rng.usize(..4)],
            keylog: Keylog::default(),
        })
    }

    pub fn pem_path(&self) -> String {
        self.pem.path().display().to_string()
    }
}

/// Lines in the `SSLKEYLOGFILE` format. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Keylog(Arc<Mutex<Vec<u8>>>);

impl Keylog {
    fn append(&self, bytes: &[u8]) {
        let mut text = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        text.extend_from_slice(bytes);
    }

    pub fn text(&self) -> Vec<u8> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl Write for Keylog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl rustls::KeyLog for Keylog {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|it| format!("{it:02x}")));
        self.append(format!("{label} {} {}\n", hex(client_random), hex(secret)).as_bytes());
    }
}
