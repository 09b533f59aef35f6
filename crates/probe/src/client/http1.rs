//! HTTP/1.1 with pipelining (RFC 9112, 9.3.2). `ureq_proto` writes and parses the messages.

use std::io::ErrorKind;

use bytes::{Buf, Bytes, BytesMut};
use http::header::CONNECTION;
use http::{Request, Response, Version};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use ureq_proto::client::state::{RecvBody, RecvResponse};
use ureq_proto::client::{Call, RecvResponseResult, SendRequestResult};

use super::session::{Event, Requests, ResponseSender};
use crate::failure::{Failure, FailureKind, Result};

/// The limit on a request's or a response's headers, and the size of a read.
const BUFFER_BYTES: usize = 1 << 16;

/// Whether the connection stays open after this response (RFC 9112, 9.3).
pub(crate) fn keeps_alive(head: &Response<()>) -> bool {
    let has = |option: &str| {
        let values = head.headers().get_all(CONNECTION).into_iter();
        let mut options = values.flat_map(|it| it.to_str().unwrap_or_default().split(','));
        options.any(|it| it.trim().eq_ignore_ascii_case(option))
    };
    !has("close") && (head.version() > Version::HTTP_10 || has("keep-alive"))
}

/// The failure of a server that answers in HTTP/2 without having been asked to.
pub(super) fn speaks_http2() -> Failure {
    FailureKind::Broken.because("the server answered HTTP/1.1 in HTTP/2")
}

pub(super) async fn run(stream: impl AsyncRead + AsyncWrite, mut requests: Requests) {
    let (reading, mut writing) = tokio::io::split(stream);
    let (sent, mut awaited) = mpsc::unbounded_channel();
    let write = async {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Some((request, responses)) = requests.recv().await {
            match encode(request, &mut buffer) {
                Ok((call, length)) => {
                    let _ = sent.send((call, responses));
                    // The reader finds out if the connection has failed.
                    let _ = writing.write_all(&buffer[..length]).await;
                    let _ = writing.flush().await;
                }
                Err(failure) => responses.end(Err(failure)).await,
            }
        }
    };
    let read = async {
        let mut reader = Reader {
            stream: reading,
            input: BytesMut::new(),
            output: vec![0; BUFFER_BYTES],
        };
        while let Some((call, responses)) = awaited.recv().await {
            let stays_open = reader.response(call, &responses).await;
            responses.end(stays_open.clone().map(drop)).await;
            if stays_open != Ok(true) {
                break;
            }
        }
    };
    tokio::select! {
        () = write => {}
        () = read => {}
    }
    // The socket stays open until the session is closed, so that `collect` still finds it.
    drop((requests, awaited));
    std::future::pending().await
}

/// Writes a request into `buffer`, and tells its length.
fn encode(request: Request<()>, buffer: &mut [u8]) -> Result<(Call<RecvResponse>, usize)> {
    let mut call = Call::new(request).map_err(Failure::broken)?.proceed();
    let length = call.write(buffer).map_err(Failure::broken)?;
    match call.proceed().map_err(Failure::broken)? {
        Some(SendRequestResult::RecvResponse(call)) => Ok((call, length)),
        _ => Err(Failure::broken("the request is too long")),
    }
}

struct Reader<S> {
    stream: S,
    input: BytesMut,
    output: Vec<u8>,
}

impl<S: AsyncRead + Unpin> Reader<S> {
    /// Passes one response on, and tells whether another can follow.
    async fn response(
        &mut self,
        mut call: Call<RecvResponse>,
        responses: &ResponseSender,
    ) -> Result<bool> {
        let head = loop {
            let parsed = call.try_response(&self.input, false);
            let (used, head) = parsed.map_err(|cause| self.not_http1(cause))?;
            self.input.advance(used);
            match head {
                Some(head) => break head,
                // An interim response was skipped.
                None if used > 0 => {}
                None if self.fill().await? => {}
                None => return Err(Failure::closed()),
            }
        };
        let stays_open = keeps_alive(&head);
        responses.put(Event::Head(head)).await?;
        match call.proceed() {
            Some(RecvResponseResult::RecvBody(call)) => {
                Ok(self.body(call, responses).await? && stays_open)
            }
            _ => Ok(stays_open),
        }
    }

    /// Passes a body on, and tells whether it ended before the connection did.
    async fn body(&mut self, mut call: Call<RecvBody>, responses: &ResponseSender) -> Result<bool> {
        // Of a body with no length, any part could be the last.
        let ends_at_close = call.can_proceed();
        while ends_at_close || !call.can_proceed() {
            let read = call.read(&self.input, &mut self.output);
            let (used, length) = read.map_err(Failure::broken)?;
            self.input.advance(used);
            if length > 0 {
                let data = Bytes::copy_from_slice(&self.output[..length]);
                responses.put(Event::Data(data)).await?;
            }
            if used == 0 && !self.fill().await? {
                return ends_at_close.then_some(false).ok_or_else(Failure::closed);
            }
        }
        Ok(true)
    }

    /// Reads more, unless the server has closed the connection.
    async fn fill(&mut self) -> Result<bool> {
        if self.input.len() > BUFFER_BYTES {
            return Err(Failure::broken("the answer's headers are too long"));
        }
        self.input.reserve(BUFFER_BYTES);
        match self.stream.read_buf(&mut self.input).await {
            // Many servers close without TLS's close_notify alert.
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Ok(false),
            read => Ok(read.map_err(Failure::broken)? > 0),
        }
    }

    fn not_http1(&self, cause: ureq_proto::Error) -> Failure {
        match self.input[..] {
            // The header of a short SETTINGS or GOAWAY frame (RFC 9113, 4.1).
            [0, 0, _, 4 | 7, ..] => speaks_http2(),
            _ => FailureKind::Broken.because(format!("the answer is not HTTP: {cause}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::session::Session;
    use super::*;

    /// What two pipelined requests get from a server that says `reply` and closes.
    async fn exchange(reply: &'static str) -> String {
        // Three bytes at a time, so that every piece of a message is split.
        let (client, server) = tokio::io::duplex(3);
        tokio::spawn(async move {
            let (mut requests, mut server) = tokio::io::split(server);
            let mut seen = Vec::new();
            while seen.windows(4).filter(|it| it == b"\r\n\r\n").count() < 2 {
                seen.push(requests.read_u8().await.unwrap());
            }
            server.write_all(reply.as_bytes()).await
        });
        let session = Session::start(|requests| run(client, requests));
        let (responses, mut events) = ResponseSender::channel();
        for _ in 0..2 {
            let request = Request::get("http://example.org/").body(()).unwrap();
            session.send(request, responses.clone());
        }
        let mut log = String::new();
        while log.matches('.').count() < 2 {
            match session.next(&mut events).await {
                Ok(Event::Head(head)) => log += head.status().as_str(),
                Ok(Event::Data(data)) => log += str::from_utf8(&data).unwrap(),
                Ok(Event::End) => log += ".",
                Err(failure) => return log + "!" + failure.kind.name(),
            }
        }
        log
    }

    #[tokio::test]
    async fn pipelined_answers_are_told_apart_by_each_kind_of_framing() {
        let framed = "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab\
            HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nc\r\n4\r\ndefg\r\n0\r\n\r\n";
        assert_eq!(exchange(framed).await, "200ab.200cdefg.");
        let empty = "HTTP/1.1 302 Found\r\nContent-Length: 0\r\n\r\nHTTP/1.1 204 None\r\n\r\n";
        assert_eq!(exchange(empty).await, "302.204.");
        assert_eq!(
            exchange("HTTP/1.0 200 OK\r\n\r\nabcd").await,
            "200abcd.!broken"
        );
    }

    #[tokio::test]
    async fn a_cut_or_foreign_answer_is_a_failure() {
        let cut = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab";
        assert_eq!(exchange(cut).await, "200ab!broken");
        assert_eq!(exchange("SSH-2.0-OpenSSH\r\n").await, "!broken");
    }
}
