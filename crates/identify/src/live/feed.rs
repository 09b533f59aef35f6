//! One tracker, shared by a source's thread and the thread that judges the connections.

use std::io;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use whichcca_capture::{Datagram, Endpoint, Nanos, Payload, Segment, Sink, Summary};
use whichcca_flow::{Batch, Connection, Evictions, Settings, Tracker};
use whichcca_names::{Directory, NameCounts, ServerName};
use whichcca_scan::{BatchSink, Batcher, Selection};

use crate::rows::{Filter, Lookups};
use crate::{KeylogFile, is_bulk};

/// A closed connection is final after this long, which leaves time for a repeated FIN.
const CLOSED_TIMEOUT: Nanos = 2_000_000_000;
/// A silent connection is final after ten minutes.
const IDLE_TIMEOUT: Nanos = 600_000_000_000;
/// No smaller connection has a bulk sender.
const MIN_BULK_BYTES: u64 = 16_000;

/// Delivers packets to the sink until they end or [`PacketSink::should_stop`].
pub(super) type ReadPackets = dyn FnOnce(&mut PacketSink<'_>) -> io::Result<Summary> + Send;

/// What one source has delivered so far.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Counts {
    /// TCP and QUIC packets, before any filter.
    pub packets: u64,
    /// Packets that the kernel dropped, if the source can tell.
    pub dropped: Option<u64>,
    /// How often the interface went down or away.
    pub outages: u64,
    /// The time of the last packet.
    latest: Nanos,
}

/// A connection with a bulk sender, and its server's name if that was found.
pub(super) type NamedConnection = (Connection, Option<ServerName>);

/// What a source's thread tells the judging thread.
pub(super) enum Message {
    /// The tracker has let go of a connection.
    Finished(Box<NamedConnection>),
    /// A line for the operator.
    Notice(String),
    Ended(Box<io::Result<Summary>>),
}

/// Each message goes with its source's index.
pub(super) type Outbox = SyncSender<(usize, Message)>;

struct State {
    /// `None` once the feed has finished.
    tracker: Option<Tracker>,
    counts: Counts,
}

#[derive(Clone)]
struct Shared {
    index: usize,
    state: Arc<Mutex<State>>,
    /// `None` unless names are read.
    directory: Option<Arc<Directory>>,
    keylog: Option<KeylogFile>,
    stop: Arc<AtomicBool>,
    outbox: Outbox,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a finished connection's name, and returns both if the connection has a bulk sender.
    fn keep_if_bulk(&self, connection: Connection) -> Option<NamedConnection> {
        let name = (self.directory.as_ref()).and_then(|it| it.finish(&connection));
        (is_bulk(&connection.c2s) || is_bulk(&connection.s2c)).then_some((connection, name))
    }

    fn send(&self, message: Message) {
        // It fails only once the watch has finished.
        let _ = self.outbox.send((self.index, message));
    }
}

impl BatchSink for &Shared {
    fn take(&mut self, batch: &mut Batch) {
        self.keylog.iter().for_each(KeylogFile::refresh);
        let mut finished = Vec::new();
        match &mut self.state().tracker {
            Some(tracker) => {
                tracker.push_batch(batch, &mut |it| finished.extend(self.keep_if_bulk(it)))
            }
            None => *batch = Batch::default(),
        }
        for connection in finished {
            self.send(Message::Finished(Box::new(connection)));
        }
    }
}

/// Takes a source's packets. They reach the tracker when their batch is full or the source has
/// caught up.
pub(super) struct PacketSink<'a> {
    shared: &'a Shared,
    batcher: Batcher<'a, &'a Shared>,
    filter: &'a Filter,
    pub counts: Counts,
}

impl PacketSink<'_> {
    #[inline(always)]
    fn count(&mut self, time: Nanos) {
        self.counts.packets += 1;
        self.counts.latest = time;
    }

    pub fn flush(&mut self) {
        self.batcher.flush();
        self.shared.state().counts = self.counts;
    }
}

#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "only an interface needs these")
)]
impl PacketSink<'_> {
    /// Whether the filter admits these hosts and ports.
    pub fn admits(&self, src: Endpoint, dst: Endpoint) -> bool {
        self.filter.admits_ends(&src, &dst)
    }

    pub fn notice(&self, line: String) {
        self.shared.send(Message::Notice(line));
    }

    pub fn should_stop(&self) -> bool {
        self.shared.stop.load(Ordering::Relaxed)
    }
}

impl Sink for PacketSink<'_> {
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()> {
        self.count(segment.time);
        self.batcher.push(segment);
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn try_take(&mut self, segment: &Segment<'_>) -> bool {
        let taken = self.batcher.try_take(segment);
        if taken {
            self.count(segment.time);
        }
        taken
    }

    fn take_datagram(&mut self, datagram: &Datagram<'_>) -> ControlFlow<()> {
        self.count(datagram.time);
        self.batcher.take_datagram(datagram)
    }

    #[inline(always)]
    fn try_take_datagram(&mut self, datagram: &Datagram<'_>) -> bool {
        self.take_datagram(datagram).is_continue()
    }

    fn take_secrets(&mut self, keylog: &[u8]) {
        self.batcher.take_secrets(keylog);
    }

    #[inline(always)]
    fn observes(&self) -> bool {
        self.shared.directory.is_some()
    }

    fn observe(&mut self, payload: Payload<'_>) {
        if let Some(directory) = &self.shared.directory {
            directory.observe(payload);
        }
    }

    fn caught_up(&mut self) -> ControlFlow<()> {
        self.flush();
        ControlFlow::Continue(())
    }
}

/// What happened since the last snapshot.
pub(super) struct Snapshot {
    /// Connections that have closed or fallen silent.
    pub expired: Vec<NamedConnection>,
    /// Copies of the open connections that had packets.
    pub active: Vec<NamedConnection>,
}

/// The judging thread's handle on one source.
pub(super) struct Feed {
    shared: Shared,
    /// The time of the last packet that a snapshot has covered, by the capture's clock.
    covered_until: Nanos,
    /// When `covered_until` last changed, by this host's clock.
    covered_at: Instant,
}

impl Feed {
    /// Starts the thread of the source at `index`.
    pub fn start(
        index: usize,
        run: Box<ReadPackets>,
        settings: Settings,
        filter: Filter,
        lookups: &Lookups,
        outbox: Outbox,
    ) -> io::Result<Self> {
        let state = State {
            tracker: Some(Tracker::new(settings)),
            counts: Counts::default(),
        };
        let shared = Shared {
            index,
            state: Arc::new(Mutex::new(state)),
            directory: lookups.directory(&filter).map(Arc::new),
            keylog: lookups.keylog.clone(),
            stop: Arc::default(),
            outbox,
        };
        let feed = Self {
            shared: shared.clone(),
            covered_until: 0,
            covered_at: Instant::now(),
        };
        let secrets = lookups.secrets();
        thread::Builder::new().spawn(move || {
            let admits = |src, dst| filter.admits_ends(&src, &dst);
            let selection = Selection {
                admits: filter.selects_ends().then_some(&admits as _),
                ..Selection::default()
            };
            let mut sink = PacketSink {
                shared: &shared,
                batcher: Batcher::new(selection, &shared).secrets(&secrets),
                filter: &filter,
                counts: Counts::default(),
            };
            // A panic must end the watch, which would otherwise wait for this source for ever.
            let result = panic::catch_unwind(AssertUnwindSafe(|| {
                let result = run(&mut sink);
                sink.flush();
                result
            }));
            let result =
                result.unwrap_or_else(|_| Err(io::Error::other("the capture ended unexpectedly")));
            shared.send(Message::Ended(Box::new(result)));
        })?;
        Ok(feed)
    }

    pub fn stop(&self) {
        self.shared.stop.store(true, Ordering::Relaxed);
    }

    pub fn counts(&self) -> Counts {
        self.shared.state().counts
    }

    pub fn name_counts(&self) -> NameCounts {
        (self.shared.directory.as_ref()).map_or_else(NameCounts::default, |it| it.counts())
    }

    /// The time by the capture's clock, since a piped capture may be old. It runs on during silence.
    pub fn now(&self) -> Nanos {
        match self.counts().latest {
            latest if latest == self.covered_until => {
                latest + self.covered_at.elapsed().as_nanos() as Nanos
            }
            latest => latest,
        }
    }

    pub fn snapshot(&mut self) -> Snapshot {
        let (latest, now) = (self.counts().latest, self.now());
        let (mut expired, mut active) = (Vec::new(), Vec::new());
        if let Some(tracker) = &mut self.shared.state().tracker {
            tracker.expire(now - CLOSED_TIMEOUT, now - IDLE_TIMEOUT, &mut |it| {
                expired.extend(self.shared.keep_if_bulk(it))
            });
            if latest != self.covered_until {
                active.extend(
                    tracker.snapshot(MIN_BULK_BYTES, self.covered_until.min(latest - 1) + 1),
                );
                (self.covered_until, self.covered_at) = (latest, Instant::now());
            }
        }
        let named = |connection| {
            let name = (self.shared.directory.as_ref()).and_then(|it| it.name(&connection));
            (connection, name)
        };
        let active = active.into_iter().map(named).collect();
        Snapshot { expired, active }
    }

    /// Passes on every connection that is left and has a bulk sender.
    pub fn finish(&self, finished: &mut dyn FnMut(NamedConnection)) -> Evictions {
        let tracker = self.shared.state().tracker.take();
        let mut keep = |it| {
            self.shared
                .keep_if_bulk(it)
                .into_iter()
                .for_each(&mut *finished)
        };
        tracker.map(|it| it.finish(&mut keep)).unwrap_or_default()
    }
}
