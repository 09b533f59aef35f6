//! Replaces addresses in results that will be shared.

use std::net::IpAddr;

use ipcrypt_rs::IpcryptPfx;
use sha2::{Digest, Sha256};
use whichcca_capture::Address;

use crate::{Error, Result};

/// The longest way to write an IPv6 address.
const MAX_ADDRESS_CHARS: usize = 45;

/// A keyed, one-to-one map of addresses (ipcrypt-pfx). Two addresses share as long a prefix after
/// it as before, and IPv4 stays IPv4.
pub struct Anonymizer(IpcryptPfx);

impl Anonymizer {
    /// With a new key that is never stored.
    pub fn random() -> Result<Self> {
        let mut key = [0; IpcryptPfx::KEY_BYTES];
        getrandom::fill(&mut key)
            .map_err(|cause| Error::Setting(format!("no random key: {cause}")))?;
        Ok(Self(IpcryptPfx::new(key)))
    }

    /// With the same map for the same `secret`, whatever white space surrounds it.
    pub fn keyed(secret: &[u8]) -> Result<Self> {
        match secret.trim_ascii() {
            [] => Err(Error::Setting("the key is empty".into())),
            secret => Ok(Self(IpcryptPfx::new(Sha256::digest(secret).into()))),
        }
    }

    /// What stands for `address`.
    pub fn address(&self, address: Address) -> Address {
        self.0.encrypt_ipaddr(address.into()).into()
    }

    /// `text` with each address in it replaced, as captures are often named after their hosts.
    pub fn text(&self, text: &str) -> String {
        let mut replaced = String::new();
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let in_number = replaced.ends_with(|last: char| last.is_ascii_digit());
            let found = (2..=rest.len().min(MAX_ADDRESS_CHARS))
                .rev()
                .filter(|_| !in_number)
                .find_map(|len| Some((rest.get(..len)?.parse::<IpAddr>().ok()?, len)));
            let (part, len) = match found {
                Some((address, len)) => (self.address(address.into()).to_string(), len),
                None => (first.to_string(), first.len_utf8()),
            };
            replaced += &part;
            rest = &rest[len..];
        }
        replaced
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
        Anonymizer::keyed(secret.as_bytes()).unwrap().text(text)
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
    fn addresses_in_a_file_name_are_replaced() {
        let [v4, v6] = ["192.0.2.1", "2001:db8::1"].map(|address| hide("k", address));
        assert_eq!(
            hide("k", "é/12:30_192.0.2.1.443-2001:db8::1.pcap"),
            format!("é/12:30_{v4}.443-{v6}.pcap")
        );
    }
}
