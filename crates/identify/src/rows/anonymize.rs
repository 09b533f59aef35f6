//! Replaces addresses and file names in results that will be shared.

use ipcrypt_rs::IpcryptPfx;
use sha2::{Digest, Sha256};
use whichcca_capture::{Address, Endpoint};

use crate::{Error, Result};

/// A keyed, one-to-one map of addresses (ipcrypt-pfx). Two addresses share as long a prefix after
/// it as before, and IPv4 stays IPv4.
pub struct Anonymizer {
    addresses: IpcryptPfx,
    /// A hash that has absorbed the key. Tokens show only 8 of its 32 bytes, which rules out a
    /// length-extension attack.
    names: Sha256,
}

impl Anonymizer {
    fn new(key: [u8; IpcryptPfx::KEY_BYTES]) -> Self {
        Self {
            addresses: IpcryptPfx::new(key),
            names: Sha256::new_with_prefix("whichcca name").chain_update(key),
        }
    }

    /// An anonymizer with a new key that is never stored.
    pub fn random() -> Result<Self> {
        let mut key = [0; IpcryptPfx::KEY_BYTES];
        getrandom::fill(&mut key)
            .map_err(|cause| Error::Setting(format!("no random key: {cause}")))?;
        Ok(Self::new(key))
    }

    /// An anonymizer with the same map for the same `secret`, whatever white space surrounds it.
    pub fn keyed(secret: &[u8]) -> Result<Self> {
        match secret.trim_ascii() {
            [] => Err(Error::Setting("the key is empty".into())),
            secret => Ok(Self::new(Sha256::digest(secret).into())),
        }
    }

    /// What stands for `address`.
    pub fn address(&self, address: Address) -> Address {
        self.addresses.encrypt_ipaddr(address.into()).into()
    }

    /// A connection's two ends, with their addresses replaced and their ports kept.
    pub(super) fn ends(&self, ends: [Endpoint; 2]) -> [Endpoint; 2] {
        ends.map(|end| Endpoint {
            address: self.address(end.address),
            ..end
        })
    }

    /// What stands for the name of a capture or an interface, such as `capture-3f9a0c71d2e4b856`.
    /// Nothing of the name is kept, since people and tools spell addresses in names in many ways.
    pub fn name(&self, name: &str) -> String {
        let digest = self.names.clone().chain_update(name).finalize();
        let digits = digest[..8].iter().map(|byte| format!("{byte:02x}"));
        format!("capture-{}", digits.collect::<String>())
    }
}

impl std::fmt::Debug for Anonymizer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Anonymizer").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hide(secret: &str, text: &str) -> String {
        let address = text.parse::<std::net::IpAddr>().unwrap().into();
        Anonymizer::keyed(secret.as_bytes())
            .unwrap()
            .address(address)
            .to_string()
    }

    #[test]
    fn neighbours_stay_neighbours() {
        let [a, b] = ["192.0.2.1", "192.0.2.129"].map(|address| hide("k", address));
        assert_ne!(a, b);
        assert_eq!(a.rsplit_once('.').unwrap().0, b.rsplit_once('.').unwrap().0);
        assert!(!a.starts_with("192.0.2."));
    }

    #[test]
    fn the_key_alone_fixes_the_map() {
        assert_eq!(hide("k", "2001:db8::1"), hide("k\r\n", "2001:db8::1"));
        assert_ne!(hide("k", "2001:db8::1"), hide("l", "2001:db8::1"));
    }

    #[test]
    fn a_name_gets_a_token_that_depends_on_the_key_and_on_all_of_the_name() {
        let token = |secret, name| Anonymizer::keyed(secret).unwrap().name(name);
        assert_eq!(token(b"k", "a/1.pcap"), token(b"k", "a/1.pcap"));
        assert_ne!(token(b"k", "a/1.pcap"), token(b"k", "b/1.pcap"));
        assert_ne!(token(b"k", "a/1.pcap"), token(b"l", "a/1.pcap"));
    }
}
