//! Packet protection (RFC 9001, section 5).

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ring::aead::quic::HeaderProtectionKey;
use ring::aead::{self, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hkdf;

use crate::{Frames, Protected, Version, is_long};

/// The length of the authentication tag, and of the sample for header protection, in every cipher.
const TAG_LEN: usize = 16;
/// The length of an AES block.
const BLOCK_LEN: usize = 16;
/// The sample starts as if the packet number had its greatest length.
const MAX_NUMBER_LEN: usize = 4;

/// Which end of a connection. As a number, it indexes pairs that have the client first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The end that sent the first packet.
    Client,
    /// The other end.
    Server,
}

/// The cipher suites of TLS 1.3 that QUIC stacks use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cipher {
    /// `TLS_AES_128_GCM_SHA256`.
    Aes128Gcm,
    /// `TLS_AES_256_GCM_SHA384`.
    Aes256Gcm,
    /// `TLS_CHACHA20_POLY1305_SHA256`.
    ChaCha20Poly1305,
}

impl Cipher {
    fn algorithms(self) -> (&'static aead::Algorithm, &'static aead::quic::Algorithm) {
        match self {
            Self::Aes128Gcm => (&aead::AES_128_GCM, &aead::quic::AES_128),
            Self::Aes256Gcm => (&aead::AES_256_GCM, &aead::quic::AES_256),
            Self::ChaCha20Poly1305 => (&aead::CHACHA20_POLY1305, &aead::quic::CHACHA20),
        }
    }
}

/// A traffic secret of TLS 1.3. It has no way to be printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Secret {
    len: u8,
    bytes: [u8; Self::SHA384_LEN],
}

impl Secret {
    const SHA256_LEN: usize = 32;
    const SHA384_LEN: usize = 48;

    /// `None` unless `secret` is as long as a cipher suite's hash.
    pub fn new(secret: &[u8]) -> Option<Self> {
        matches!(secret.len(), Self::SHA256_LEN | Self::SHA384_LEN).then(|| {
            let mut bytes = [0; Self::SHA384_LEN];
            bytes[..secret.len()].copy_from_slice(secret);
            let len = secret.len() as u8;
            Self { len, bytes }
        })
    }

    /// The ciphers that go with a secret of this length.
    pub fn ciphers(&self) -> &'static [Cipher] {
        match self.len.into() {
            Self::SHA384_LEN => &[Cipher::Aes256Gcm],
            _ => &[Cipher::Aes128Gcm, Cipher::ChaCha20Poly1305],
        }
    }

    /// Derives `len` bytes: a key, or the next secret.
    fn expand(&self, version: Version, label: &[u8], len: usize) -> Self {
        let hash = match self.len.into() {
            Self::SHA384_LEN => hkdf::HKDF_SHA384,
            _ => hkdf::HKDF_SHA256,
        };
        let key = hkdf::Prk::new_less_safe(hash, self.as_bytes());
        Self::expand_label(&key, [version.label_prefix(), label], len)
    }

    /// HKDF-Expand-Label without a context (RFC 8446, section 7.1).
    fn expand_label(key: &hkdf::Prk, label: [&[u8]; 2], len: usize) -> Self {
        struct Len(usize);
        impl hkdf::KeyType for Len {
            fn len(&self) -> usize {
                self.0
            }
        }
        const PREFIX: &[u8] = b"tls13 ";
        let label_len = PREFIX.len() + label[0].len() + label[1].len();
        let lengths = [0, len as u8, label_len as u8];
        let mut bytes = [0; Self::SHA384_LEN];
        key.expand(&[&lengths, PREFIX, label[0], label[1], &[0]], Len(len))
            .and_then(|output| output.fill(&mut bytes[..len]))
            .expect("HKDF gives far more than a secret's length");
        let len = len as u8;
        Self { len, bytes }
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

/// What header protection hid.
#[derive(Clone, Copy, Debug)]
pub struct Unmasked {
    first_byte: u8,
    /// The whole packet number.
    pub number: u64,
}

impl Unmasked {
    /// A short header's key phase, which flips at each key update.
    #[inline]
    pub fn key_phase(self) -> bool {
        self.first_byte & 0x04 != 0
    }

    /// Packet numbers that lie this far apart look the same in the packet's header.
    #[inline]
    pub fn number_window(self) -> u64 {
        1 << (8 * self.number_len())
    }

    #[inline]
    fn number_len(self) -> usize {
        usize::from(self.first_byte & 3) + 1
    }
}

/// The last packet that was opened, as far as it was captured. It is reused to spare allocations.
#[derive(Clone, Default)]
pub struct Plaintext {
    bytes: Vec<u8>,
    /// Where its frames lie in `bytes`, and their length on the wire.
    frames: Range<usize>,
    len: usize,
}

impl Plaintext {
    /// The frames, in order.
    #[inline]
    pub fn frames(&self) -> Frames<'_> {
        Frames::new(&self.bytes[self.frames.clone()], self.len)
    }
}

/// The keys of one direction at one encryption level.
#[derive(Clone)]
pub struct Keys {
    version: Version,
    cipher: Cipher,
    secret: Secret,
    header: Arc<HeaderProtectionKey>,
    packet: Arc<LessSafeKey>,
    /// The 12 bytes of the IV, as a number.
    iv: u128,
}

impl Keys {
    /// The keys that a traffic secret gives.
    pub fn new(version: Version, cipher: Cipher, secret: Secret) -> Self {
        let (_, algorithm) = cipher.algorithms();
        let key = secret.expand(version, b"hp", algorithm.key_len());
        let header = HeaderProtectionKey::new(algorithm, key.as_bytes());
        let header = Arc::new(header.expect("the key has its cipher's length"));
        Self::with_header_key(version, cipher, secret, header)
    }

    /// The keys of the Initial packets that `sender` sends, from the destination id of the client's
    /// first. `None` for a version other than 1 and 2.
    pub fn initial(version: Version, first_destination: &[u8], sender: Role) -> Option<Self> {
        let salt = hkdf::Salt::new(hkdf::HKDF_SHA256, version.initial_salt()?);
        let label: [&[u8]; 2] = match sender {
            Role::Client => [b"client", b" in"],
            Role::Server => [b"server", b" in"],
        };
        let key = salt.extract(first_destination);
        let secret = Secret::expand_label(&key, label, Secret::SHA256_LEN);
        Some(Self::new(version, Cipher::Aes128Gcm, secret))
    }

    /// The keys after a key update (RFC 9001, section 6).
    pub fn updated(&self) -> Self {
        let secret = self
            .secret
            .expand(self.version, b"ku", self.secret.len.into());
        Self::with_header_key(self.version, self.cipher, secret, self.header.clone())
    }

    fn with_header_key(
        version: Version,
        cipher: Cipher,
        secret: Secret,
        header: Arc<HeaderProtectionKey>,
    ) -> Self {
        let (algorithm, _) = cipher.algorithms();
        let key = secret.expand(version, b"key", algorithm.key_len());
        let key = UnboundKey::new(algorithm, key.as_bytes());
        let iv = secret.expand(version, b"iv", NONCE_LEN);
        let iv = iv
            .as_bytes()
            .iter()
            .fold(0, |iv, &byte| iv << 8 | u128::from(byte));
        Self {
            version,
            cipher,
            secret,
            header,
            packet: Arc::new(LessSafeKey::new(
                key.expect("the key has its cipher's length"),
            )),
            iv,
        }
    }

    /// Removes header protection, and takes the packet number nearest to `expected` (RFC 9000,
    /// appendix A.3). `None` if too little was captured, or if the reserved bits show a wrong key.
    #[inline]
    pub fn unmask(&self, packet: &Protected<'_>, expected: u64) -> Option<Unmasked> {
        let (number, sample) = packet
            .captured
            .get(packet.number_at..)?
            .split_first_chunk::<MAX_NUMBER_LEN>()?;
        let [first_mask, mask @ ..] = self.header.new_mask(sample.get(..TAG_LEN)?).ok()?;
        let first_byte = *packet.captured.first()?;
        let reserved_bits = if is_long(first_byte) { 0x0c } else { 0x18 };
        let mut header = Unmasked {
            first_byte: first_byte ^ first_mask & protected_bits(first_byte),
            number: 0,
        };
        let number = u32::from_be_bytes(*number) ^ u32::from_be_bytes(mask);
        let truncated = u64::from(number >> (8 * (MAX_NUMBER_LEN - header.number_len())));
        let window = header.number_window();
        let lowest = (expected + 1).saturating_sub(window / 2);
        header.number = lowest + (truncated.wrapping_sub(lowest) & (window - 1));
        (header.first_byte & reserved_bits == 0).then_some(header)
    }

    /// Decrypts a packet into `plaintext`. A whole packet gives `None` unless it is authentic. One
    /// that the snap length cut has lost its tag, so that a wrong key gives random frames.
    #[inline]
    pub fn open<'p>(
        &self,
        packet: &Protected<'_>,
        header: Unmasked,
        plaintext: &'p mut Plaintext,
    ) -> Option<Frames<'p>> {
        let header_len = packet.number_at + header.number_len();
        let len = packet.len.checked_sub(header_len + TAG_LEN)?;
        let (bytes, nonce) = (&mut plaintext.bytes, self.nonce(header.number));
        plaintext.frames = 0..0;
        if packet.is_whole() {
            packet.captured.clone_into(bytes);
            let (associated, body) = bytes.split_at_mut(header_len);
            write_unmasked(associated, header);
            self.packet
                .open_in_place(nonce, Aad::from(associated), body)
                .ok()?;
            plaintext.frames = header_len..header_len + len;
        } else {
            // Each cipher adds a key stream to the text, so encrypting it again decrypts it. The tag
            // is of no use, and costs least with no header and whole blocks.
            let body = packet.captured.get(header_len..)?;
            let captured = body.len().min(len);
            body[..captured].clone_into(bytes);
            bytes.resize(captured.next_multiple_of(BLOCK_LEN), 0);
            let _unused_tag = self
                .packet
                .seal_in_place_separate_tag(nonce, Aad::empty(), bytes)
                .ok()?;
            plaintext.frames = 0..captured;
        }
        plaintext.len = len;
        Some(plaintext.frames())
    }

    /// Makes a protected packet, for tests and benchmarks. `header` runs up to the packet number,
    /// whose length its first byte gives. With the number, `frames` must fill four bytes.
    pub fn seal(&self, header: &[u8], number: u64, frames: &[u8]) -> Vec<u8> {
        let unmasked = Unmasked {
            first_byte: header[0],
            number,
        };
        let mut packet = header.to_vec();
        packet.resize(header.len() + unmasked.number_len(), 0);
        write_unmasked(&mut packet, unmasked);
        let mut body = frames.to_vec();
        self.packet
            .seal_in_place_append_tag(self.nonce(number), Aad::from(&packet), &mut body)
            .expect("a packet is shorter than a cipher's limit");
        packet.append(&mut body);
        let sample = &packet[header.len() + MAX_NUMBER_LEN..][..TAG_LEN];
        let [first_mask, mask @ ..] = self.header.new_mask(sample).expect("it is a whole sample");
        packet[0] ^= first_mask & protected_bits(header[0]);
        for (byte, mask) in packet[header.len()..][..unmasked.number_len()]
            .iter_mut()
            .zip(mask)
        {
            *byte ^= mask;
        }
        packet
    }

    #[inline]
    fn nonce(&self, number: u64) -> Nonce {
        let [_, _, _, _, nonce @ ..] = (self.iv ^ u128::from(number)).to_be_bytes();
        Nonce::assume_unique_for_key(nonce)
    }
}

/// The bits of a packet's first byte that header protection covers (RFC 9001, section 5.4.1).
#[inline]
fn protected_bits(first_byte: u8) -> u8 {
    if is_long(first_byte) { 0x0f } else { 0x1f }
}

/// Writes the first byte and the packet number into a header that ends with that number.
#[inline]
fn write_unmasked(bytes: &mut [u8], header: Unmasked) {
    bytes[0] = header.first_byte;
    let number = header.number.to_le_bytes().into_iter();
    for (byte, number) in bytes.iter_mut().rev().zip(number.take(header.number_len())) {
        *byte = number;
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Keys({:?})", self.cipher)
    }
}
