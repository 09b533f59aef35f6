//! One connection that speaks HTTP of any version. Requests need not wait for earlier responses.

use bytes::Bytes;
use http::{Request, Response};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::failure::{Failure, Result};

/// Pieces of responses that may wait to be read.
const EVENTS_AHEAD: usize = 64;

/// A piece of a response.
pub(crate) enum Event {
    Head(Response<()>),
    Data(Bytes),
    End,
}

/// The pieces of the responses to one request or several, or the failure that cut one short.
pub(crate) type Events = mpsc::Receiver<Result<Event>>;

/// Where an HTTP version's task sends the events of a response.
#[derive(Clone)]
pub(crate) struct ResponseSender(mpsc::Sender<Result<Event>>);

impl ResponseSender {
    pub fn channel() -> (Self, Events) {
        let (sender, events) = mpsc::channel(EVENTS_AHEAD);
        (Self(sender), events)
    }

    /// Fails if nobody reads the response any more.
    pub(super) async fn put(&self, event: Event) -> Result<()> {
        self.0.send(Ok(event)).await.map_err(Failure::broken)
    }

    /// Ends the response as `outcome` says.
    pub(super) async fn end(self, outcome: Result<()>) {
        let _ = self.0.send(outcome.map(|()| Event::End)).await;
    }
}

/// The requests that a protocol is to send.
pub(super) type Requests = mpsc::UnboundedReceiver<(Request<()>, ResponseSender)>;

/// The task that runs one connection. Dropping the session closes the connection.
pub(crate) struct Session {
    requests: mpsc::UnboundedSender<(Request<()>, ResponseSender)>,
    protocol: JoinSet<()>,
}

impl Session {
    /// Runs a protocol, which drops its [`Requests`] when its connection takes no more.
    pub(super) fn start<F>(run: impl FnOnce(Requests) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (requests, received) = mpsc::unbounded_channel();
        let mut protocol = JoinSet::new();
        protocol.spawn(run(received));
        Self { requests, protocol }
    }

    /// Queues a request. If the connection has ended, [`Self::next`] reports that.
    pub(super) fn send(&self, request: Request<()>, responses: ResponseSender) {
        let _ = self.requests.send((request, responses));
    }

    /// The next piece of the responses that go to `events`.
    pub(super) async fn next(&self, events: &mut Events) -> Result<Event> {
        tokio::select! {
            biased;
            event = events.recv() => event,
            () = self.requests.closed() => events.try_recv().ok(),
        }
        .unwrap_or_else(|| Err(Failure::closed()))
    }

    /// Returns once the socket is closed.
    pub(super) async fn close(mut self) {
        self.protocol.shutdown().await;
    }
}
