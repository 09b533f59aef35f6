//! One connection that speaks HTTP of any version. Requests need not wait for earlier answers.

use bytes::Bytes;
use http::{Request, Response};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::failure::{Failure, Result};

/// Pieces of answers that may wait to be read.
const EVENTS_AHEAD: usize = 64;

/// A piece of an answer.
pub(crate) enum Event {
    Head(Response<()>),
    Data(Bytes),
    End,
}

/// The pieces of the answers to one request or several, or the failure that cut one short.
pub(crate) type Events = mpsc::Receiver<Result<Event>>;

/// Where a protocol puts an answer.
#[derive(Clone)]
pub(crate) struct Answer(mpsc::Sender<Result<Event>>);

impl Answer {
    pub fn channel() -> (Self, Events) {
        let (sender, events) = mpsc::channel(EVENTS_AHEAD);
        (Self(sender), events)
    }

    /// Fails if nobody reads the answer any more.
    pub(super) async fn put(&self, event: Event) -> Result<()> {
        self.0.send(Ok(event)).await.map_err(Failure::broken)
    }

    /// Ends the answer as `outcome` says.
    pub(super) async fn end(self, outcome: Result<()>) {
        let _ = self.0.send(outcome.map(|()| Event::End)).await;
    }
}

/// The requests that a protocol is to send.
pub(super) type Requests = mpsc::UnboundedReceiver<(Request<()>, Answer)>;

/// Dropping it closes the connection.
pub(crate) struct Session {
    requests: mpsc::UnboundedSender<(Request<()>, Answer)>,
    protocol: JoinSet<()>,
}

impl Session {
    /// Runs a protocol, which drops its [`Requests`] when its connection takes no more.
    pub(super) fn start<F>(speak: impl FnOnce(Requests) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (requests, received) = mpsc::unbounded_channel();
        let mut protocol = JoinSet::new();
        protocol.spawn(speak(received));
        Self { requests, protocol }
    }

    /// If the connection has ended, [`Self::next`] tells.
    pub(super) fn send(&self, request: Request<()>, answer: Answer) {
        let _ = self.requests.send((request, answer));
    }

    /// The next piece of the answers that go to `events`.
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
