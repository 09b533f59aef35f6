//! The HTTP client of one site. It has one connection at a time, and backs off after a 429.

mod budget;
mod connector;
mod dial;
mod http1;
mod http2;
mod http3;
mod quic;
mod reply;
mod request;
mod scope;
mod session;
mod trust;
mod turns;
mod url;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ::url::Origin;
pub(crate) use budget::{Budget, Control};
pub(crate) use connector::Connector;
pub use connector::Transport;
use http::{Method, Response, StatusCode};
pub(crate) use http1::keeps_alive;
pub(crate) use reply::{Reply, content_length};
pub use request::Header;
pub(crate) use session::{Event, Events, ResponseSender};
pub use trust::Trust;

use self::scope::ScopeGuard;
use self::session::Session;
use self::turns::Turn;
pub use self::url::Url;
pub(crate) use self::url::{as_sent, is_web};
use crate::Ending;
use crate::failure::{Failure, FailureKind, Result};
use crate::path::{Wire, WireOptions};

const MAX_REDIRECTS: usize = 10;
/// The waits before a request that got 429 is sent again, unless the server names longer ones.
const BACK_OFFS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(4)];
/// After a 429, the next site at the same address waits as long as the server asked, up to this.
const MAX_COOL_DOWN: Duration = Duration::from_secs(30);
/// A body that is of no use is read up to this size, to keep its connection.
const SKIPPED_BYTES: usize = 16_000;

/// The host at whose addresses the client has its turn. Once one of the addresses has answered,
/// all connections to the host go there, without another DNS lookup.
struct Peer {
    host: String,
    addresses: Vec<IpAddr>,
    turn: Turn,
}

struct Connection {
    origin: Origin,
    session: Session,
    wire: Wire,
}

pub(crate) struct Client {
    connector: Arc<Connector>,
    /// The URL that the user gave.
    named: ::url::Url,
    scope: ScopeGuard,
    peer: Option<Peer>,
    connection: Option<Connection>,
    /// The origin that speaks HTTP/2 without TLS.
    cleartext_http2: Option<Origin>,
    /// Until when the server has asked to be left alone.
    cool_down_until: Option<Instant>,
    /// The bottleneck and the capture that the next connection gets.
    pub wire_options: WireOptions,
    pub budget: Budget,
    /// The last server that was connected to.
    pub server: Option<SocketAddr>,
}

impl Client {
    pub fn new(connector: Arc<Connector>, named: &Url, control: Control) -> Self {
        Self {
            budget: Budget::new(&connector.options, control),
            connector,
            named: named.parsed.clone(),
            scope: ScopeGuard::default(),
            peer: None,
            connection: None,
            cleartext_http2: None,
            cool_down_until: None,
            wire_options: WireOptions::default(),
            server: None,
        }
    }

    /// Requests `url`, and follows redirects.
    pub async fn follow(&mut self, method: Method, url: &::url::Url) -> Result<Reply> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut reply = self.request(method.clone(), &url).await?;
            match reply.redirect()? {
                Some(target) => url = target,
                None => return Ok(reply),
            }
            self.skip(&mut reply).await;
        }
        Err(FailureKind::Http.because(format!("more than {MAX_REDIRECTS} redirects")))
    }

    /// Requests `url`, and backs off while the response is 429. The reply must be read or skipped,
    /// or its connection closed, before the next request.
    pub async fn request(&mut self, method: Method, url: &::url::Url) -> Result<Reply> {
        let mut back_offs = BACK_OFFS.into_iter();
        loop {
            let reply = self.request_once(&method, url).await?;
            let Some(asked) = self.note_rate_limit(&reply.head) else {
                return Ok(reply);
            };
            self.close().await;
            match back_offs.next().map(|least| least.max(asked)) {
                Some(wait) if wait < self.budget.time_left() / 2 => {
                    self.budget.within(tokio::time::sleep(wait)).await?;
                }
                _ => return Err(Failure::of_status(reply.head.status())),
            }
        }
    }

    /// If `head` is a 429, tells how long the server wants to be left alone.
    pub fn note_rate_limit(&mut self, head: &Response<()>) -> Option<Duration> {
        (head.status() == StatusCode::TOO_MANY_REQUESTS).then(|| {
            let asked = reply::retry_after(head, SystemTime::now()).unwrap_or(BACK_OFFS[0]);
            self.cool_down_until = Some(Instant::now() + asked.min(MAX_COOL_DOWN));
            asked
        })
    }

    async fn request_once(&mut self, method: &Method, url: &::url::Url) -> Result<Reply> {
        loop {
            let is_reused = self.connect(url).await?;
            let (responses, mut body) = ResponseSender::channel();
            self.send(method.clone(), url, responses)?;
            let failure = match self.next(&mut body).await? {
                Ok(Event::Head(head)) => {
                    let url = url.clone();
                    return Ok(Reply { url, head, body });
                }
                other => other.err().unwrap_or_else(Failure::closed),
            };
            self.close().await;
            let origin = Some(url.origin());
            if failure == http1::speaks_http2() && self.cleartext_http2 != origin {
                self.cleartext_http2 = origin;
            } else if !is_reused {
                // A server may close a connection between requests, but not a new one.
                return Err(failure);
            }
        }
    }

    /// Reads a body up to about `limit` bytes, and tells whether that is all of it.
    pub async fn read(&mut self, reply: &mut Reply, limit: usize) -> (Vec<u8>, bool) {
        let mut body = Vec::new();
        while body.len() <= limit {
            match self.next(&mut reply.body).await {
                Ok(Ok(Event::Data(data))) => body.extend(data),
                Ok(Ok(Event::End)) if keeps_alive(&reply.head) => return (body, true),
                Ok(Ok(Event::End)) => {
                    self.close().await;
                    return (body, true);
                }
                _ => break,
            }
        }
        self.close().await;
        (body, false)
    }

    /// Discards a body, and keeps the connection if the body is short.
    pub async fn skip(&mut self, reply: &mut Reply) {
        self.read(reply, SKIPPED_BYTES).await;
    }

    /// Sends a request on the open connection, without waiting for earlier responses.
    pub fn send(&self, method: Method, url: &::url::Url, responses: ResponseSender) -> Result<()> {
        let request = request::build(method, url, &self.named, &self.connector.options.headers)?;
        let connection = self.connection.as_ref().ok_or_else(Failure::closed)?;
        connection.session.send(request, responses);
        Ok(())
    }

    /// The next piece of a response on the open connection, unless the budget ends first.
    pub async fn next(&self, events: &mut Events) -> std::result::Result<Result<Event>, Ending> {
        let Some(Connection { session, .. }) = &self.connection else {
            return Ok(Err(Failure::closed()));
        };
        let event = self.budget.within(session.next(events)).await?;
        if let Ok(Event::Data(data)) = &event {
            self.budget.count(data.len());
        }
        Ok(event)
    }

    /// Connects to the origin of `url` unless already connected. Returns whether the connection is reused.
    pub async fn connect(&mut self, url: &::url::Url) -> Result<bool> {
        let origin = url.origin();
        if (self.connection.as_ref()).is_some_and(|open| open.origin == origin) {
            return Ok(true);
        }
        self.close().await;
        let addresses = self.take_turn(url).await?;
        let knows_http2 = self.cleartext_http2.as_ref() == Some(&origin);
        let open = (self.connector).open(url, &addresses, self.wire_options, knows_http2);
        let (session, wire) = self.budget.within(open).await??;
        let address = wire.ends.server.ip();
        self.server = Some(wire.ends.server);
        self.scope.visit(wire.ends.server);
        if let Some(peer) = self.peer.as_mut().filter(|_| addresses.contains(&address)) {
            peer.addresses = vec![address];
            peer.turn.move_to(&peer.addresses);
        }
        self.connection = Some(Connection {
            origin,
            session,
            wire,
        });
        Ok(false)
    }

    /// The addresses of the host of `url` that may be used, once it is this site's turn at them.
    async fn take_turn(&mut self, url: &::url::Url) -> Result<Vec<IpAddr>> {
        let (host, port) = self::url::host_and_port(url);
        if let Some(peer) = self.peer.as_ref().filter(|peer| peer.host == host) {
            return self.scope.allowed(peer.addresses.clone(), port);
        }
        let found = self.budget.within(dial::resolve(host)).await??;
        let addresses = self.scope.allowed(found, port)?;
        let last = self.peer.take().map(|peer| peer.turn);
        let (turn, asked) = (self.connector.turns.take(&addresses, last), Instant::now());
        let turn = self.budget.control.stop.run_until_cancelled(turn).await;
        self.budget.add_time(asked.elapsed());
        self.peer = Some(Peer {
            host: host.into(),
            addresses: addresses.clone(),
            turn: turn.ok_or(Ending::Stopped)?,
        });
        Ok(addresses)
    }

    /// The bottleneck and the capture of the open connection.
    pub fn wire(&self) -> Option<&Wire> {
        self.connection.as_ref().map(|connection| &connection.wire)
    }

    /// Closes the open connection, whose capture goes on until its wire is finished or dropped.
    pub async fn close(&mut self) -> Option<Wire> {
        let Connection { session, wire, .. } = self.connection.take()?;
        session.close().await;
        Some(wire)
    }

    /// Closes the connection. The site's turn ends once any wait that a 429 asked for is over.
    pub async fn leave(mut self) {
        self.close().await;
        if let (Some(peer), Some(until)) = (self.peer, self.cool_down_until) {
            tokio::spawn(async move {
                tokio::time::sleep_until(until.into()).await;
                drop(peer);
            });
        }
    }
}
