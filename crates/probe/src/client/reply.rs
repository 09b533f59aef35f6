//! A response whose head has arrived.

use std::time::{Duration, SystemTime};

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{HeaderName, Response};
use url::Url;

use super::session::Events;
use super::url::{as_sent, is_web};
use crate::failure::{Failure, FailureKind, Result};

pub(crate) struct Reply {
    /// What was asked for.
    pub url: Url,
    pub head: Response<()>,
    pub body: Events,
}

fn header(head: &Response<()>, name: HeaderName) -> Option<&str> {
    Some(
        str::from_utf8(head.headers().get(name)?.as_bytes())
            .ok()?
            .trim(),
    )
}

pub(crate) fn content_length(head: &Response<()>) -> Option<u64> {
    header(head, CONTENT_LENGTH)?.parse().ok()
}

/// How long the server asks to be left alone (RFC 9110, 10.2.3).
pub(super) fn retry_after(head: &Response<()>, now: SystemTime) -> Option<Duration> {
    let value = header(head, RETRY_AFTER)?;
    let until_date = || {
        httpdate::parse_http_date(value)
            .ok()?
            .duration_since(now)
            .ok()
    };
    value
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(until_date)
}

impl Reply {
    /// The reply, if its status is 2xx.
    pub fn success(self) -> Result<Self> {
        match self.head.status() {
            status if status.is_success() => Ok(self),
            status => Err(Failure::of_status(status)),
        }
    }

    pub fn is_html(&self) -> bool {
        let kind = header(&self.head, CONTENT_TYPE).unwrap_or_default();
        let kind = kind.to_ascii_lowercase();
        kind.starts_with("text/html") || kind.starts_with("application/xhtml")
    }

    /// The target, if the reply is a redirect.
    pub fn redirect(&self) -> Result<Option<Url>> {
        let location = header(&self.head, LOCATION);
        let Some(location) = location.filter(|_| self.head.status().is_redirection()) else {
            return Ok(None);
        };
        match self.url.join(location) {
            Ok(target) if is_web(&target) => Ok(Some(as_sent(&target))),
            _ => Err(FailureKind::Http.because("a redirect leads to no http:// or https:// URL")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |value| {
            let head = Response::builder().header(RETRY_AFTER, value).body(());
            retry_after(&head.unwrap(), SystemTime::UNIX_EPOCH).map(|it| it.as_secs())
        };
        let values = ["7", "Thu, 01 Jan 1970 00:01:00 GMT", "-1"];
        assert_eq!(values.map(wait), [Some(7), Some(60), None]);
    }
}
