//! Opens connections and starts HTTP on them. All sites of a run share one [`Connector`].

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::Url;

use super::session::Session;
use super::turns::Turns;
use super::url::host_and_port;
use super::{dial, http1, http2, http3, quic, trust};
use crate::Options;
use crate::failure::{Failure, FailureKind, Result};
use crate::path::{MIN_MSS, Wire, WireOptions, tcp, udp};

/// What HTTP goes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// For HTTP/1.1 and HTTP/2.
    Tcp,
    /// For HTTP/3.
    Quic,
}

impl Transport {
    /// The least segment size, as a TCP MSS, that a server can be asked for.
    pub(crate) fn min_mss(self) -> u32 {
        match self {
            Self::Tcp => MIN_MSS,
            Self::Quic => udp::EQUIVALENT_MSS,
        }
    }
}

pub(crate) struct Connector {
    transport: Transport,
    pub options: Options,
    pub(super) turns: Arc<Turns>,
    tls: Arc<ClientConfig>,
}

impl Connector {
    /// At most `at_once` sites have a connection at any time.
    pub fn new(
        options: Options,
        transport: Transport,
        at_once: usize,
    ) -> anyhow::Result<Arc<Self>> {
        let mut tls = options.trust.config()?;
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Arc::new(Self {
            transport,
            options,
            turns: Turns::new(at_once),
            tls: tls.into(),
        }))
    }

    /// Connects to the origin of `url` at one of `addresses`. Without TLS there is no way to
    /// agree on a version, so `knows_http2` chooses (RFC 9113, 3.3).
    pub(super) async fn open(
        &self,
        url: &Url,
        addresses: &[IpAddr],
        wire_options: WireOptions,
        knows_http2: bool,
    ) -> Result<(Session, Wire)> {
        let (host, port) = host_and_port(url);
        let servers = Vec::from_iter(addresses.iter().map(|&it| SocketAddr::new(it, port)));
        if self.transport == Transport::Quic {
            if url.scheme() != "https" {
                return Err(FailureKind::Http.because("HTTP/3 cannot fetch an http:// URL"));
            }
            let connect =
                |server| quic::connect(server, host.into(), (*self.tls).clone(), wire_options);
            let (quic, wire) = dial::race(servers, connect).await?;
            return Ok((Session::start(|requests| http3::run(quic, requests)), wire));
        }
        let connect = |server| async move {
            let connected = tcp::connect(server, wire_options).await;
            connected.map_err(|cause| Failure::of_connecting(&cause, server))
        };
        let (stream, wire) = dial::race(servers, connect).await?;
        let session = match url.scheme() {
            "https" => self.secure(host, stream).await?,
            _ if knows_http2 => Session::start(|requests| http2::run(stream, requests)),
            _ => Session::start(|requests| http1::run(stream, requests)),
        };
        Ok((session, wire))
    }

    async fn secure(&self, host: &str, stream: TcpStream) -> Result<Session> {
        let name = ServerName::try_from(host.to_owned()).map_err(Failure::tls)?;
        let handshake = TlsConnector::from(self.tls.clone()).connect(name, stream);
        let stream = handshake.await.map_err(|cause| {
            match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(error) => trust::explain(error),
                None => Failure::tls("the server closed the connection in the handshake"),
            }
        })?;
        Ok(match stream.get_ref().1.alpn_protocol() {
            Some(b"h2") => Session::start(|requests| http2::run(stream, requests)),
            _ => Session::start(|requests| http1::run(stream, requests)),
        })
    }
}
