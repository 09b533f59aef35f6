//! Captures the headers of one connection, into memory.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};
use whichcca_capture::Decoder;
use whichcca_live::filter::Filter;
use whichcca_live::{Options, Ring};

use super::ends::endpoint;
use super::packet::{RELAYED_HOP_LIMIT, hop_limit_offset};
use super::{Ends, Recording};

/// Holds the longest IP and TCP headers.
const SNAP_LENGTH: u32 = 160;
/// The header that a capture on all interfaces puts before each IP packet.
const COOKED_BYTES: usize = 20;
/// The kernel hands over a part-filled block of the ring within twice this time.
const LATENCY: Duration = Duration::from_millis(100);
/// Holds 16 times [`LATENCY`] of a shaped connection. A census has many such rings at once.
const SMALL_RING_BYTES: usize = 4 << 20;

/// The thread that captures. Dropping the tap tells the thread to stop, and does not wait.
pub(super) struct Tap {
    stop: DropGuard,
    thread: JoinHandle<io::Result<u64>>,
}

impl Tap {
    /// Waits for the last packets, and returns how many packets the kernel dropped.
    pub fn finish(self) -> io::Result<u64> {
        drop(self.stop);
        let result = self.thread.join();
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Starts capturing. The recording has the server's packets from before any bottleneck.
pub(super) fn start(ends: Ends, is_shaped: bool, max_bytes: usize) -> io::Result<(Recording, Tap)> {
    let mut options = Options {
        snap_length: SNAP_LENGTH,
        filter: Filter::TcpPort(ends.client.port()),
        latency: LATENCY,
        ..Options::default()
    };
    if is_shaped {
        options.ring_bytes = SMALL_RING_BYTES;
    }
    let mut ring = Ring::open("any", options)?;
    let link_type = ring.link_type();
    let recording = Recording::new(
        link_type,
        SNAP_LENGTH + COOKED_BYTES as u32,
        max_bytes,
        None,
    );
    let (client, server) = (endpoint(ends.client), endpoint(ends.server));
    let hop_limit = COOKED_BYTES + hop_limit_offset(ends.client.ip());
    let growing = recording.clone();
    let mut decoder = Decoder::new();
    let mut drain = move |ring: &mut Ring| {
        ring.drain(|packet| {
            packet.decode(link_type, &mut decoder, |segment, headers| {
                // On a VLAN, each packet is also seen with its tag, on the parent interface.
                let is_ours = segment.domain == 0
                    && [(client, server), (server, client)].contains(&(segment.src, segment.dst));
                if let Some(headers) =
                    headers.filter(|it| is_ours && it.data[hop_limit] != RELAYED_HOP_LIMIT)
                {
                    growing.add(&headers);
                }
            });
        });
    };
    let stopped = CancellationToken::new();
    let stop = stopped.clone().drop_guard();
    let thread = thread::Builder::new().spawn(move || {
        while !stopped.is_cancelled() {
            ring.wait(LATENCY)?;
            drain(&mut ring);
        }
        thread::sleep(LATENCY * 3);
        drain(&mut ring);
        Ok(ring.counts()?.dropped)
    })?;
    Ok((recording, Tap { stop, thread }))
}
