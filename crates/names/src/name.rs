//! A server's name, in the one spelling that rows and filters use.

use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

use whichcca_error::Error;

/// The longest domain name, without its final dot (RFC 1035, section 2.3.4).
const MAX_LENGTH: usize = 253;

/// A domain name in lower case, without a final dot. Anyone can put any bytes in a packet, so all
/// but visible ASCII is written `\DDD`, as in a zone file (RFC 1035, section 5.1).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(Arc<str>);

impl Name {
    /// `None` if the bytes are too few or too many for a domain name.
    pub(crate) fn new(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.strip_suffix(b".").unwrap_or(bytes);
        if !(1..=MAX_LENGTH).contains(&bytes.len()) {
            return None;
        }
        let mut text = String::with_capacity(bytes.len());
        for &byte in bytes {
            if byte.is_ascii_graphic() && byte != b'\\' {
                text.push(byte.to_ascii_lowercase().into());
            } else {
                write!(text, "\\{byte:03}").ok()?;
            }
        }
        Some(Self(text.into()))
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is `domain` or a name below it.
    pub fn is_in(&self, domain: &Self) -> bool {
        let labels_before = self.0.strip_suffix(domain.as_str());
        labels_before.is_some_and(|labels| labels.is_empty() || labels.ends_with('.'))
    }
}

/// Takes a host name as a user types it. The last label is not a number, so that a mistyped IPv4
/// address is no name (RFC 1123, section 2.1).
impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_label = |label: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
            !label.is_empty() && label.chars().all(is_allowed)
        };
        let is_host_name = |name: &Self| {
            let last = name.0.rsplit('.').next().unwrap_or_default();
            name.0.split('.').all(is_label) && !last.starts_with(|c: char| c.is_ascii_digit())
        };
        let name = Self::new(text.trim().as_bytes()).filter(is_host_name);
        name.ok_or_else(|| Error::Setting(format!("{text:?} is not a name such as example.org")))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_holds_only_visible_ascii() {
        let name = Name::new("A\x1b[2J\n\\\u{202e}.Org.".as_bytes()).unwrap();
        assert_eq!(name.as_str(), r"a\027[2j\010\092\226\128\174.org");
        assert_eq!(Name::new(&[b'a'; 254]).or(Name::new(b".")), None);
    }

    #[test]
    fn a_domain_holds_itself_and_the_names_below_it() {
        let domain: Name = " Example.ORG. ".parse().unwrap();
        let is_in = |text: &str| text.parse::<Name>().unwrap().is_in(&domain);
        assert!(is_in("example.org") && is_in("a.b.example.org"));
        assert!(!is_in("badexample.org") && !is_in("example.org.uk") && !is_in("org"));
    }

    #[test]
    fn a_mistyped_address_is_no_name() {
        for text in [
            "",
            "192.0.2.300",
            "192.0.2.1x",
            "10.0.0.0/33",
            "fe80:::1",
            "a..b",
        ] {
            assert!(text.parse::<Name>().is_err(), "{text}");
        }
    }
}
