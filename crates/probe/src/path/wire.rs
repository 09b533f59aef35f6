//! What lies under a connection's HTTP: its bottleneck and its capture.

use std::io;
use std::sync::{Arc, Mutex};

use tokio::task::JoinSet;

use super::tap::Tap;
use super::{Ends, LinkReport, PathSettings, Recording};

/// Whether a new connection gets a bottleneck and a capture.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct WireOptions {
    /// The bottleneck that the server's packets pass, if any.
    pub path: Option<PathSettings>,
    /// If the connection is to be captured, the size limit of its capture.
    pub capture_bytes: Option<usize>,
}

/// The bottleneck and the capture of an open connection. Dropping it ends both.
pub(crate) struct Wire {
    pub ends: Ends,
    pub recording: Option<Recording>,
    pub(super) report: Option<Arc<Mutex<LinkReport>>>,
    pub(super) tap: Option<Tap>,
    pub(super) relay: JoinSet<io::Result<()>>,
}

impl Wire {
    /// A wire without a bottleneck or a capture.
    pub(super) fn new(ends: Ends) -> Self {
        Self {
            ends,
            recording: None,
            report: None,
            tap: None,
            relay: JoinSet::new(),
        }
    }

    /// What the bottleneck has imposed, if there is one.
    pub fn report(&self) -> Option<LinkReport> {
        self.report.as_ref().map(|report| *report.lock().unwrap())
    }

    /// Completes the capture, and tells how many packets it lacks.
    pub async fn finish(mut self) -> io::Result<u64> {
        self.relay.try_join_next().transpose()?.transpose()?;
        match self.tap {
            Some(tap) => tokio::task::spawn_blocking(|| tap.finish()).await?,
            None => Ok(0),
        }
    }
}
