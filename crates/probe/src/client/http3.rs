//! HTTP/3, with a stream for each request.

use bytes::{Buf, Bytes};
use http::Request;
use tokio::task::JoinSet;

use super::http2::MAX_HEADER_BYTES;
use super::request::with_authority;
use super::session::{Event, Requests, ResponseSender};
use crate::failure::{Failure, Result};

type Sender = h3::client::SendRequest<h3_quinn::OpenStreams, Bytes>;

pub(super) async fn run(quic: quinn::Connection, mut requests: Requests) {
    let mut builder = h3::client::builder();
    builder.max_field_section_size(MAX_HEADER_BYTES.into());
    // Some servers fail on the reserved frames that they should ignore.
    builder.send_grease(false);
    let Ok((mut connection, sender)) = builder.build(h3_quinn::Connection::new(quic)).await else {
        return;
    };
    let mut streams = JoinSet::new();
    loop {
        tokio::select! {
            _ = connection.wait_idle() => break,
            Some((request, responses)) = requests.recv() => {
                let sender = sender.clone();
                streams.spawn(async move {
                    let outcome = exchange(sender, request, &responses).await;
                    responses.end(outcome).await;
                });
            }
        }
    }
    streams.join_all().await;
}

async fn exchange(
    mut sender: Sender,
    request: Request<()>,
    responses: &ResponseSender,
) -> Result<()> {
    let sent = sender.send_request(with_authority(request)).await;
    let mut stream = sent.map_err(Failure::broken)?;
    stream.finish().await.map_err(Failure::broken)?;
    let head = loop {
        let head = stream.recv_response().await.map_err(Failure::broken)?;
        if !head.status().is_informational() {
            break head;
        }
    };
    responses.put(Event::Head(head)).await?;
    while let Some(mut data) = stream.recv_data().await.map_err(Failure::broken)? {
        let data = data.copy_to_bytes(data.remaining());
        responses.put(Event::Data(data)).await?;
    }
    Ok(())
}
