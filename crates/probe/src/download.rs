//! A download that runs in the background.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;
use std::{fmt, io};

use anyhow::{Context, Result, anyhow, bail};
use ureq::http::Uri;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, RustlsConnector};
use ureq::{Agent, ResponseExt};

use crate::connection::Connection;
use crate::transport::{Dialer, Session};
use crate::worker::Worker;
use crate::{Ending, Ends, Options};

const MAX_REDIRECTS: u32 = 10;

/// An HTTP or HTTPS URL. One without a scheme is taken as HTTPS.
#[derive(Clone, Debug)]
pub struct Url(Uri);

impl std::str::FromStr for Url {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let scheme = if text.contains("://") { "" } else { "https://" };
        let uri: Uri = format!("{scheme}{}", text.trim()).parse()?;
        match (uri.scheme_str(), uri.host()) {
            (Some("http" | "https"), Some(host)) if !host.is_empty() => Ok(Self(uri)),
            _ => bail!("not an http:// or https:// URL"),
        }
    }
}

impl Url {
    /// The host, without an IPv6 address's brackets, and the port.
    pub fn host_and_port(&self) -> (&str, u16) {
        let host = self.0.host().unwrap_or_default().trim_matches(['[', ']']);
        let usual = if self.0.scheme_str() == Some("http") {
            80
        } else {
            443
        };
        (host, self.0.port_u16().unwrap_or(usual))
    }
}

/// Leaves out a user name and password.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = self.0.authority().map_or("", |it| it.as_str());
        let host = authority.rsplit('@').next().unwrap_or_default();
        let path = self.0.path_and_query().map_or("", |it| it.as_str());
        write!(
            f,
            "{}://{host}{path}",
            self.0.scheme_str().unwrap_or_default()
        )
    }
}

/// A download that ended well.
#[derive(Debug)]
pub struct Finished {
    /// Why it ended.
    pub ending: Ending,
    /// The connection that carried the resource.
    pub ends: Ends,
    /// That connection's headers, as a pcap file.
    pub capture: Vec<u8>,
    /// Packets that the capture lacks because the kernel dropped them.
    pub dropped: u64,
    /// Bytes read, with those of TLS, HTTP and redirects.
    pub bytes: u64,
}

/// A running download, whose data is thrown away. Dropping it ends it.
pub struct Download {
    url: Url,
    session: Arc<Session>,
    worker: Worker<Result<Ending>>,
}

impl Download {
    /// Starts fetching `url`, following redirects and using no proxy.
    pub fn start(url: &Url, options: &Options) -> Result<Self> {
        let config = Agent::config_builder()
            .tls_config(options.trust.config()?)
            .proxy(None)
            .max_redirects(MAX_REDIRECTS)
            .timeout_resolve(Some(options.max_time))
            .user_agent(concat!("whichcca/", env!("CARGO_PKG_VERSION")))
            .build();
        let session = Arc::<Session>::default();
        let deadline = Instant::now() + options.max_time;
        let (shared, options, uri) = (session.clone(), options.clone(), url.0.clone());
        let worker = Worker::start(move |stop| {
            let dialer = Dialer {
                session: shared,
                options,
                deadline,
                stop,
            };
            let connector = dialer.clone().chain(RustlsConnector::default());
            let agent = Agent::with_parts(config, connector, DefaultResolver::default());
            fetch(&agent, &uri, &dialer)
        })?;
        Ok(Self {
            url: url.clone(),
            session,
            worker,
        })
    }

    /// Whether it has ended. The connection stays open until [`Self::finish`].
    pub fn is_over(&self) -> bool {
        self.worker.is_done()
    }

    fn connection(&self) -> Option<Arc<Connection>> {
        let answered = self.session.answered.load(Ordering::Relaxed);
        self.session
            .current
            .lock()
            .unwrap()
            .clone()
            .filter(|_| answered)
    }

    /// The connection, once the resource has begun to arrive on it.
    pub fn ends(&self) -> Option<Ends> {
        self.connection().map(|connection| connection.ends)
    }

    /// That connection's pcap file so far.
    pub fn capture(&self) -> Option<Vec<u8>> {
        self.connection().map(|connection| connection.capture())
    }

    /// The bytes read so far.
    pub fn bytes(&self) -> u64 {
        self.session.bytes.load(Ordering::Relaxed)
    }

    /// Ends the download if it still runs, and closes the connection.
    pub fn finish(self) -> Result<Finished> {
        let is_over = self.is_over();
        let (connection, bytes) = (self.connection(), self.bytes());
        let url = self.url;
        let Some(connection) = connection else {
            // A thread that is resolving or connecting cannot be hurried, so it is not waited for.
            let failure = is_over.then(|| self.worker.finish().err()).flatten();
            return Err(failure
                .unwrap_or_else(|| anyhow!("stopped before the server answered"))
                .context(url));
        };
        let ending = self.worker.finish().with_context(|| url.clone())?;
        let dropped = connection.finish().context("the capture failed")?;
        Ok(Finished {
            ending,
            ends: connection.ends,
            capture: connection.capture(),
            dropped,
            bytes,
        })
    }
}

fn fetch(agent: &Agent, uri: &Uri, dialer: &Dialer) -> Result<Ending> {
    let mut response = agent.get(uri).call().map_err(|error| match error {
        _ if dialer.ending() == Some(Ending::MaxTime) => {
            anyhow!("no answer within the time allowed")
        }
        ureq::Error::Io(cause) => cause.into(),
        error => error.into(),
    })?;
    dialer.session.answered.store(true, Ordering::Relaxed);
    loop {
        let size = match io::copy(&mut response.body_mut().as_reader(), &mut io::sink()) {
            Ok(size) => size,
            Err(cause) => {
                return dialer
                    .ending()
                    .ok_or(cause)
                    .context("the download broke off");
            }
        };
        let is_worth_repeating = dialer
            .options
            .repeat_from_bytes
            .is_some_and(|least| size >= least);
        let again = is_worth_repeating.then(|| agent.get(response.get_uri()).call().ok());
        response = match again {
            Some(Some(response)) => response,
            Some(None) => return Ok(dialer.ending().unwrap_or(Ending::Whole(size))),
            None => return Ok(Ending::Whole(size)),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_https_by_default_and_never_shows_its_password() {
        let shown = |text: &str| text.parse::<Url>().map(|url| url.to_string()).ok();
        assert_eq!(shown("example.org/a?b").unwrap(), "https://example.org/a?b");
        assert_eq!(
            shown("HTTP://me:secret@[::1]:81/").unwrap(),
            "http://[::1]:81/"
        );
        assert_eq!([shown("ftp://example.org/"), shown("")], [None, None]);
    }
}
