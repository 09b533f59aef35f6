//! The headers of a request.

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, COOKIE, HOST, USER_AGENT};
use http::{HeaderName, HeaderValue, Method, Request};
use percent_encoding::percent_decode_str;
use url::Url;

use super::url::{as_sent, has_credentials};
use crate::failure::{FailureKind, Result};

/// The `User-Agent`, in the form that crawlers use. Many sites refuse any other.
const AGENT: &str = concat!(
    "Mozilla/5.0 (compatible; whichcca/",
    env!("CARGO_PKG_VERSION"),
    ")"
);
/// These belong to the connection, and HTTP/2 forbids most of them (RFC 9113, 8.2.2).
const RESERVED: [&str; 6] = [
    "connection",
    "content-length",
    "keep-alive",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
];

/// A header that the user adds, written `Name: value`.
#[derive(Clone, Debug)]
pub struct Header(HeaderName, HeaderValue);

impl std::str::FromStr for Header {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (name, value) = text.split_once(':').context("expected `Name: value`")?;
        let (name, value): (HeaderName, _) = (name.trim().parse()?, value.trim().parse()?);
        ensure!(
            !RESERVED.contains(&name.as_str()),
            "the probe sets `{name}` itself"
        );
        Ok(Self(name, value))
    }
}

/// Whether `url` may have the credentials meant for `named`: it has that origin, or is its
/// upgrade to HTTPS.
fn is_trusted(url: &Url, named: &Url) -> bool {
    let is_upgrade = url.scheme() == "https" && url.port().is_none() && named.port().is_none();
    url.origin() == named.origin() || is_upgrade && url.host() == named.host()
}

/// A request for `url`, which was reached from the URL that the user `named`.
pub(super) fn build(
    method: Method,
    url: &Url,
    named: &Url,
    extra: &[Header],
) -> Result<Request<()>> {
    let request = Request::builder()
        .method(method)
        .uri(as_sent(url).as_str())
        .header(USER_AGENT, AGENT)
        .header(ACCEPT, "*/*")
        // Uncompressed, a resource is larger and a page can be parsed.
        .header(ACCEPT_ENCODING, "identity");
    let mut request = request.body(()).map_err(|cause| {
        FailureKind::Http.because(format!("the URL cannot be requested: {cause}"))
    })?;
    let headers = request.headers_mut();
    if has_credentials(named) {
        let pair = format!("{}:{}", named.username(), named.password().unwrap_or(""));
        let encoded = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)));
        let basic = format!("Basic {encoded}").try_into();
        headers.insert(AUTHORIZATION, basic.expect("Base64 is valid in a header"));
    }
    for Header(name, _) in extra {
        headers.remove(name);
    }
    for Header(name, value) in extra {
        headers.append(name, value.clone());
    }
    if !is_trusted(url, named) {
        for private in [AUTHORIZATION, COOKIE, HOST] {
            headers.remove(private);
        }
    }
    Ok(request)
}

/// Moves a `Host` header into the URI, where HTTP/2 and HTTP/3 have it (RFC 9113, 8.3.1).
pub(super) fn with_authority(mut request: Request<()>) -> Request<()> {
    let host = request.headers_mut().remove(HOST);
    if let Some(authority) = host.and_then(|host| host.as_bytes().try_into().ok()) {
        let mut parts = request.uri().clone().into_parts();
        parts.authority = Some(authority);
        *request.uri_mut() = parts.try_into().expect("the URI stays absolute");
    }
    request
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_stay_with_the_named_site_and_other_headers_follow_redirects() {
        let named = "http://me:p%40ss@example.org/".parse().unwrap();
        let extra = ["Cookie: a=b", "user-agent:mine"].map(|text| text.parse().unwrap());
        let sent = |url: &str| {
            let request = build(Method::GET, &url.parse().unwrap(), &named, &extra).unwrap();
            let value = |name| Some(request.headers().get(name)?.to_str().ok()?.to_owned());
            [AUTHORIZATION, COOKIE, USER_AGENT].map(|name| value(name).unwrap_or_default())
        };
        let all = ["Basic bWU6cEBzcw==", "a=b", "mine"];
        assert_eq!(sent("https://example.org/x"), all);
        assert_eq!(sent("http://example.org:8080/"), ["", "", "mine"]);
        assert_eq!(sent("https://example.net/"), ["", "", "mine"]);
    }

    #[test]
    fn a_header_cannot_smuggle_in_another() {
        for text in ["A: b\r\nC: d", "no colon", ": x", "Connection: close"] {
            assert!(text.parse::<Header>().is_err(), "{text}");
        }
    }
}
