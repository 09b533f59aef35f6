//! One connection in the table.

use whichcca_capture::Nanos;

use super::key::FlowKey;
use crate::tcp::Tracking;
use crate::{Connection, Settings};

#[derive(Clone)]
pub(super) struct Entry {
    pub id: u64,
    pub key: FlowKey,
    /// The time of the first packet.
    start: Nanos,
    pub tcp: Tracking,
}

impl Entry {
    pub fn new(id: u64, key: FlowKey, start: Nanos) -> Self {
        Self {
            id,
            key,
            start,
            tcp: Tracking::new(start),
        }
    }

    /// The memory that the connection holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.tcp.heap_bytes()
    }

    pub fn finish(self, settings: &Settings) -> Connection {
        let end = self.tcp.end();
        let (client, [first, second]) = self.tcp.finish(settings);
        // The key's second end has the higher port.
        let client = client.unwrap_or(1);
        let (c2s, s2c) = match client {
            0 => (first, second),
            _ => (second, first),
        };
        Connection {
            id: self.id,
            client: self.key.end(client),
            server: self.key.end(1 - client),
            start: self.start,
            end,
            c2s,
            s2c,
        }
    }
}
