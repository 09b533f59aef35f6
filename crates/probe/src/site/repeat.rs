//! Downloads a resource again and again on one connection, without leaving the path idle.

use std::time::Duration;

use http::Method;
use tokio::time::timeout;

use super::resource::Resource;
use crate::Ending;
use crate::client::{Client, Event, ResponseSender, content_length};
use crate::failure::Failure;
use crate::path::PathSettings;

/// Requests that may wait for their responses. Servers allow at least 100 streams.
const MAX_PENDING: u64 = 32;
/// Requests for this many times the path's capacity are kept outstanding. While a loss is
/// repaired, the data that has arrived behind it cannot be read and counted.
const AHEAD_CAPACITIES: f64 = 6.0;
/// Two more TLS records are kept outstanding, as TLS hands data on in records of up to 16 KiB.
const AHEAD_RECORD_BYTES: u64 = 2 << 14;
/// The bytes kept outstanding when the probe imposes no path.
const AHEAD_DIRECT_BYTES: u64 = 4_000_000;
/// A server that begins no response for this long after ending one has lost the pipelined requests.
const STALL: Duration = Duration::from_secs(6);

/// Why no more comes on a connection.
pub(super) enum StopReason {
    /// All that was to be asked for has arrived.
    Done,
    /// The time or the bytes are spent, or the user said so.
    Spent(Ending),
    /// The connection closed, broke or stalled.
    Lost(Failure),
    /// The server answered with an error, so it is asked no more.
    Refused(Failure),
}

/// The requests on one connection.
#[derive(Default)]
pub(super) struct Repeats {
    pub sent: u64,
    begun: u64,
    pub answered: u64,
    pub bytes: u64,
}

impl Repeats {
    /// Sends up to `limit` requests on the client's open connection, and reads the responses.
    pub async fn run(
        &mut self,
        client: &mut Client,
        resource: &Resource,
        limit: u64,
    ) -> StopReason {
        let ahead = client
            .wire_options
            .path
            .map_or(AHEAD_DIRECT_BYTES, bytes_ahead);
        let (responses, mut events) = ResponseSender::channel();
        let mut size = resource.size;
        while self.answered < limit {
            while self.sent < limit && self.needs_more_requests(size, ahead) {
                if let Err(failure) = client.send(Method::GET, &resource.url, responses.clone()) {
                    return StopReason::Lost(failure);
                }
                self.sent += 1;
            }
            let is_between_answers = self.answered > 0 && self.begun == self.answered;
            let max_wait = if is_between_answers {
                STALL
            } else {
                Duration::MAX
            };
            let event = match timeout(max_wait, client.next(&mut events)).await {
                Ok(Ok(Ok(event))) => event,
                Ok(Ok(Err(failure))) => return StopReason::Lost(failure),
                Ok(Err(ending)) => return StopReason::Spent(ending),
                Err(_) => return StopReason::Lost(Failure::broken("the server stopped answering")),
            };
            match event {
                Event::Head(head) if !head.status().is_success() => {
                    client.note_rate_limit(&head);
                    return StopReason::Refused(Failure::of_status(head.status()));
                }
                Event::Head(head) => {
                    self.begun += 1;
                    size = content_length(&head).or(size);
                }
                Event::Data(data) => self.bytes += data.len() as u64,
                Event::End => {
                    self.answered += 1;
                    size.get_or_insert(self.bytes);
                }
            }
        }
        StopReason::Done
    }

    /// Whether less than `ahead` bytes are still to come, if each response has this `size`.
    fn needs_more_requests(&self, size: Option<u64>, ahead: u64) -> bool {
        let pending = self.sent - self.answered;
        let asked = size.map_or(u64::MAX, |size| size.saturating_mul(self.sent));
        pending == 0 || pending < MAX_PENDING && asked < self.bytes + ahead
    }
}

fn bytes_ahead(path: PathSettings) -> u64 {
    (AHEAD_CAPACITIES * path.capacity()) as u64 + AHEAD_RECORD_BYTES
}
