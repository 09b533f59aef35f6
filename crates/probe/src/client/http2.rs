//! HTTP/2, with a stream for each request.

use bytes::Bytes;
use h2::client::{Builder, SendRequest};
use http::{Request, Response};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

use super::request::with_authority;
use super::session::{Event, Requests, ResponseSender};
use crate::failure::{Failure, Result};

/// Flow control must never hold the server back. Data is read as it arrives, so none piles up.
pub(super) const WINDOW_BYTES: u32 = 1 << 26;
pub(super) const MAX_HEADER_BYTES: u32 = 1 << 16;

pub(super) async fn run(stream: impl AsyncRead + AsyncWrite + Unpin, mut requests: Requests) {
    let handshake = Builder::new()
        .initial_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_header_list_size(MAX_HEADER_BYTES)
        .enable_push(false)
        .handshake(stream);
    let Ok((sender, mut connection)) = handshake.await else {
        return;
    };
    let mut streams = JoinSet::new();
    loop {
        tokio::select! {
            _ = &mut connection => break,
            Some((request, responses)) = requests.recv() => {
                let sender = sender.clone();
                streams.spawn(async move {
                    let outcome = exchange(sender, request, &responses).await;
                    responses.end(outcome).await;
                });
            }
        }
    }
    // Streams still pass on what they have, and then fail.
    drop(connection);
    streams.join_all().await;
}

async fn exchange(
    sender: SendRequest<Bytes>,
    request: Request<()>,
    responses: &ResponseSender,
) -> Result<()> {
    let mut sender = sender.ready().await.map_err(Failure::broken)?;
    let sent = sender.send_request(with_authority(request), true);
    let (response, _) = sent.map_err(Failure::broken)?;
    let (head, mut body) = response.await.map_err(Failure::broken)?.into_parts();
    responses
        .put(Event::Head(Response::from_parts(head, ())))
        .await?;
    while let Some(data) = body.data().await {
        let data = data.map_err(Failure::broken)?;
        let released = body.flow_control().release_capacity(data.len());
        released.map_err(Failure::broken)?;
        responses.put(Event::Data(data)).await?;
    }
    Ok(())
}
