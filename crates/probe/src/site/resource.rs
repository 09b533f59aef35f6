//! A resource, and how much data it can give on one connection.

use url::Url;
use whichcca_identify::units::size;

use crate::failure::{Failure, FailureKind};

/// The most requests that one site gets for its resource.
pub(super) const MAX_REQUESTS: u64 = 200;
/// A smaller resource is not repeated: it would take too many requests a second.
const MIN_REPEATED_BYTES: u64 = 4_000;
/// A connection with less ends before its window meets a loss, even in the smallest segments.
pub(super) const MIN_CONNECTION_BYTES: u64 = 20_000;
/// With this much on one connection, more would change nothing.
pub(super) const AMPLE_BYTES: u64 = 3_000_000;

#[derive(Clone, Debug)]
pub(super) struct Resource {
    pub url: Url,
    /// `None` if the resource is large and the server did not say.
    pub size: Option<u64>,
    /// Whether the server answers request after request on one connection.
    pub keeps_alive: bool,
}

impl Resource {
    /// How many of `requests` to send on one connection.
    pub fn repeats(&self, requests: u64) -> u64 {
        let is_worth_it = self.size.is_none_or(|size| size >= MIN_REPEATED_BYTES);
        match self.keeps_alive && is_worth_it {
            true => requests,
            false => requests.min(1),
        }
    }

    /// The size, which is taken to be ample if unknown.
    pub fn bytes(&self) -> u64 {
        self.size.unwrap_or(AMPLE_BYTES)
    }

    /// The bytes that one connection can bring with up to `requests`.
    pub fn supply(&self, requests: u64) -> u64 {
        self.bytes().saturating_mul(self.repeats(requests))
    }

    /// The failure of a site that has nothing larger.
    pub fn too_small(&self) -> Failure {
        FailureKind::TooSmall.because(format!(
            "the resource is too small: {}; name one of {} or more",
            size(self.bytes()),
            size(AMPLE_BYTES.max(self.bytes().saturating_mul(10)))
        ))
    }
}
