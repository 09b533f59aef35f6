//! Downloads a resource again and again on one connection, without leaving the path idle.

use std::time::Duration;

use http::Method;
use tokio::time::timeout;

use super::resource::Resource;
use crate::Ending;
use crate::client::{Answer, Client, Event, content_length};
use crate::failure::Failure;
use crate::path::Path;

/// Requests that may wait for their answers. Servers allow at least 100 streams.
const MAX_PENDING: u64 = 32;
/// The server must have been asked for this many times what the path holds. While a loss is
/// repaired, the data that has arrived behind it cannot be read and counted.
const AHEAD_CAPACITIES: f64 = 6.0;
/// TLS hands data on in records of up to 16 KiB.
const AHEAD_RECORD_BYTES: u64 = 2 << 14;
/// What a path that the probe does not impose is taken to need.
const AHEAD_DIRECT_BYTES: u64 = 4_000_000;
/// A server that begins no answer for this long after ending one has lost the pipelined requests.
const STALL: Duration = Duration::from_secs(6);

/// Why no more comes on a connection.
pub(super) enum Stop {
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
    /// Sends up to `limit` requests on the client's open connection, and reads the answers.
    pub async fn run(&mut self, client: &mut Client, resource: &Resource, limit: u64) -> Stop {
        let ahead = client.wiring.path.map_or(AHEAD_DIRECT_BYTES, bytes_ahead);
        let (answer, mut events) = Answer::channel();
        let mut size = resource.size;
        while self.answered < limit {
            while self.sent < limit && self.is_running_dry(size, ahead) {
                if let Err(failure) = client.send(Method::GET, &resource.url, answer.clone()) {
                    return Stop::Lost(failure);
                }
                self.sent += 1;
            }
            let is_between_answers = self.answered > 0 && self.begun == self.answered;
            let patience = if is_between_answers {
                STALL
            } else {
                Duration::MAX
            };
            let event = match timeout(patience, client.next(&mut events)).await {
                Ok(Ok(Ok(event))) => event,
                Ok(Ok(Err(failure))) => return Stop::Lost(failure),
                Ok(Err(ending)) => return Stop::Spent(ending),
                Err(_) => return Stop::Lost(Failure::broken("the server stopped answering")),
            };
            match event {
                Event::Head(head) if !head.status().is_success() => {
                    client.note_rate_limit(&head);
                    return Stop::Refused(Failure::of_status(head.status()));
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
        Stop::Done
    }

    /// Whether less than `ahead` bytes are still to come, if each answer has this `size`.
    fn is_running_dry(&self, size: Option<u64>, ahead: u64) -> bool {
        let pending = self.sent - self.answered;
        let asked = size.map_or(u64::MAX, |size| size.saturating_mul(self.sent));
        pending == 0 || pending < MAX_PENDING && asked < self.bytes + ahead
    }
}

fn bytes_ahead(path: Path) -> u64 {
    (AHEAD_CAPACITIES * path.capacity()) as u64 + AHEAD_RECORD_BYTES
}
