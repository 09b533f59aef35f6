//! Why a site could not be probed.

use std::{fmt, io};

use http::StatusCode;

const MAX_SENTENCE_CHARS: usize = 500;

/// The kinds of [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// A line of a list names no site.
    Invalid,
    /// The name has no address.
    Dns,
    /// Nothing listens on the port.
    Refused,
    /// The network has no way to the address.
    Unreachable,
    /// The server did not answer in time.
    Timeout,
    /// The TLS handshake failed, or the certificate is not trusted.
    Tls,
    /// Status 403.
    Forbidden,
    /// Status 429, also after backing off.
    RateLimited,
    /// Another status than 2xx, or redirects that lead nowhere.
    Http,
    /// The server closed the connection, or broke the protocol.
    Broken,
    /// The site leads to an address that is more private than its own.
    PrivateAddress,
    /// The site has too little data.
    TooSmall,
    /// The user stopped the probe.
    Stopped,
    /// This host failed, so nothing is known about the site.
    Local,
}

impl FailureKind {
    /// Its name in rows.
    pub fn name(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Dns => "dns",
            Self::Refused => "refused",
            Self::Unreachable => "unreachable",
            Self::Timeout => "timeout",
            Self::Tls => "tls",
            Self::Forbidden => "http_403",
            Self::RateLimited => "http_429",
            Self::Http => "http",
            Self::Broken => "broken",
            Self::PrivateAddress => "private_address",
            Self::TooSmall => "too_small",
            Self::Stopped => "stopped",
            Self::Local => "local",
        }
    }

    pub(crate) fn because(self, sentence: impl fmt::Display) -> Failure {
        // A library's error may quote the server, and a row must stay one short line.
        let sentence = sentence.to_string().replace(char::is_control, " ");
        Failure {
            kind: self,
            sentence: sentence.chars().take(MAX_SENTENCE_CHARS).collect(),
        }
    }
}

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// For scripts.
    pub kind: FailureKind,
    /// For people.
    pub sentence: String,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    /// A response with a status that is no success.
    pub(crate) fn of_status(status: StatusCode) -> Self {
        let (kind, help) = match status {
            StatusCode::FORBIDDEN => (
                FailureKind::Forbidden,
                "; it may admit only some clients, and --header can say who you are",
            ),
            StatusCode::TOO_MANY_REQUESTS => (FailureKind::RateLimited, "; try again later"),
            _ => (FailureKind::Http, ""),
        };
        let text = status.canonical_reason().unwrap_or("without a name");
        let code = status.as_u16();
        kind.because(format!("the server answered {code} {text}{help}"))
    }

    /// A lookup of `host` that gave no address.
    pub(crate) fn of_resolving(cause: &io::Error, host: &str) -> Self {
        Self::of_exhaustion(cause).unwrap_or_else(|| {
            // The resolver's own words follow those of the standard library.
            let cause = cause.to_string();
            let cause = cause.rsplit(": ").next().unwrap_or_default().to_lowercase();
            FailureKind::Dns.because(format!("DNS has no address for {host}: {cause}"))
        })
    }

    /// `None` unless this host has run out of files, memory or threads.
    fn of_exhaustion(cause: &io::Error) -> Option<Self> {
        use libc::{EAGAIN, EMFILE, ENFILE, ENOBUFS, ENOMEM};
        matches!(
            cause.raw_os_error()?,
            EMFILE | ENFILE | ENOMEM | ENOBUFS | EAGAIN
        )
        .then(|| Self::local(format_args!("{cause}; try fewer --jobs")))
    }

    /// A connection to `server` that did not come about.
    pub(crate) fn of_connecting(cause: &io::Error, server: impl fmt::Display) -> Self {
        use FailureKind::*;
        match cause.raw_os_error() {
            Some(libc::ECONNREFUSED | libc::ECONNRESET) => {
                Refused.because(format!("{server} refused the connection"))
            }
            Some(libc::ETIMEDOUT) => Timeout.because(format!("{server} did not answer")),
            _ => Self::of_exhaustion(cause).unwrap_or_else(|| {
                Unreachable.because(format!("{server} cannot be reached: {cause}"))
            }),
        }
    }

    pub(crate) fn tls(cause: impl fmt::Display) -> Self {
        FailureKind::Tls.because(format!("TLS failed: {cause}"))
    }

    pub(crate) fn not_tls() -> Self {
        Self::tls("the server does not speak it on this port")
    }

    pub(crate) fn broken(cause: impl fmt::Display) -> Self {
        FailureKind::Broken.because(format!("the download broke off: {cause}"))
    }

    pub(crate) fn closed() -> Self {
        Self::broken("the server closed the connection")
    }

    pub(crate) fn local(cause: impl fmt::Display) -> Self {
        FailureKind::Local.because(format!("this host cannot probe: {cause}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentence)
    }
}

impl std::error::Error for Failure {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_that_fails_for_lack_of_files_is_not_the_sites_failure() {
        let kind = |cause| Failure::of_resolving(&cause, "example.org").kind;
        assert_eq!(
            kind(io::Error::from_raw_os_error(libc::EMFILE)),
            FailureKind::Local
        );
        assert_eq!(kind(io::Error::other("Name not known")), FailureKind::Dns);
    }
}
