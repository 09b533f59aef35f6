//! A site as the user names it.

use std::fmt;

use anyhow::{Result, ensure};

/// An HTTP or HTTPS URL. One without a scheme is taken as HTTPS.
#[derive(Clone)]
pub struct Url {
    pub(crate) parsed: url::Url,
    /// The text that it was made of, or the parsed URL if that text has a password to hide.
    given: String,
    has_scheme: bool,
}

impl std::str::FromStr for Url {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let has_scheme =
            (text.split_once("://")).is_some_and(|(start, _)| !start.contains(['/', '?', '#']));
        let scheme = if has_scheme { "" } else { "https://" };
        let parsed = url::Url::parse(&format!("{scheme}{text}"))?;
        ensure!(is_web(&parsed), "not an http:// or https:// URL");
        let given = match has_credentials(&parsed) {
            true => as_sent(&parsed).into(),
            false => text.into(),
        };
        Ok(Self {
            parsed,
            given,
            has_scheme,
        })
    }
}

impl Url {
    /// The host, without an IPv6 address's brackets, and the port.
    pub fn host_and_port(&self) -> (&str, u16) {
        host_and_port(&self.parsed)
    }

    /// The URL as it was written, but without a user name and password.
    pub fn as_given(&self) -> &str {
        &self.given
    }

    /// The same over plain HTTP, if the user left the scheme open.
    pub(crate) fn without_tls(&self) -> Option<url::Url> {
        let mut plain = self.parsed.clone();
        (!self.has_scheme && plain.set_scheme("http").is_ok()).then_some(plain)
    }
}

/// Leaves out a user name and password.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        as_sent(&self.parsed).fmt(f)
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(crate) fn is_web(url: &url::Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.has_host()
}

pub(super) fn has_credentials(url: &url::Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// A web URL without its user name, password and fragment.
pub(crate) fn as_sent(url: &url::Url) -> url::Url {
    let mut url = url.clone();
    // These fail only for a URL without a host.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    url
}

pub(crate) fn host_and_port(url: &url::Url) -> (&str, u16) {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    (host, url.port_or_known_default().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_https_by_default_and_never_shows_its_password() {
        let shown = |text: &str| {
            let url = text.parse::<Url>().ok()?;
            Some(format!("{} {url}", url.as_given()))
        };
        assert_eq!(
            shown("Example.org/?to=http://a").unwrap(),
            "Example.org/?to=http://a https://example.org/?to=http://a"
        );
        assert_eq!(
            shown("example.org?to=http://a").unwrap(),
            "example.org?to=http://a https://example.org/?to=http://a"
        );
        assert_eq!(
            shown("HTTP://me:secret@[::1]:81/").unwrap(),
            "http://[::1]:81/ http://[::1]:81/"
        );
        assert_eq!([shown("ftp://example.org/"), shown("")], [None, None]);
    }
}
