//! What lies under a connection's HTTP: its bottleneck and its capture.

use std::io;
use std::sync::{Arc, Mutex};

use tokio::task::JoinSet;

use super::{Ends, LinkReport, Path, Recording, Worker};

/// How a connection is to be made.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Wiring {
    /// What the server's packets are led through.
    pub path: Option<Path>,
    /// If the connection is to be captured, the size at which its capture takes no more.
    pub capture_bytes: Option<usize>,
}

/// The bottleneck and the capture of an open connection. Dropping it ends both.
pub(crate) struct Wire {
    pub ends: Ends,
    pub recording: Option<Recording>,
    pub(super) report: Option<Arc<Mutex<LinkReport>>>,
    pub(super) tap: Option<Worker<io::Result<u64>>>,
    pub(super) relay: JoinSet<io::Result<()>>,
}

impl Wire {
    /// One without a bottleneck or a capture.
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
