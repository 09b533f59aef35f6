//! The tracker, between the thread that feeds it and the thread that looks at it.

use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use whichcca_identify::capture::{Nanos, Segment, Sink, Summary};
use whichcca_identify::flow::{Batch, Connection, Evictions, Settings, Tracker};
use whichcca_identify::is_bulk;

/// A closed connection is final after this long, which leaves time for a repeated FIN.
const CLOSED: Nanos = 2_000_000_000;
/// A silent one is final after ten minutes.
const IDLE: Nanos = 600_000_000_000;
/// No smaller connection has a bulk sender.
const LEAST_PAYLOAD: u64 = 16_000;
/// Finished connections that may wait to be judged. Beyond this the source waits, and the kernel
/// counts what it has to drop.
const BACKLOG: usize = 1024;
/// How long a source that was told to stop may take to deliver its last packets.
const GRACE: Duration = Duration::from_secs(1);

type Run = dyn FnOnce(&mut Inlet) -> anyhow::Result<Summary> + Send;

/// Delivers packets until it ends or [`Inlet::should_stop`].
pub struct Source {
    pub run: Box<Run>,
    /// Whether it may be stuck in a read, and so is not waited for beyond a short grace.
    pub may_block: bool,
}

struct State {
    /// `None` once the feed has finished.
    tracker: Option<Tracker>,
    counts: Counts,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    packets: u64,
    dropped: Option<u64>,
    /// The time of the last packet.
    latest: Nanos,
}

impl Counts {
    #[inline(always)]
    fn note(&mut self, segment: &Segment<'_>) {
        self.packets += 1;
        self.latest = segment.time;
    }
}

enum Message {
    Finished(Box<Connection>),
    Ended(anyhow::Result<Summary>),
}

/// The source's side. Segments reach the tracker when their batch is full or the source has caught up.
pub struct Inlet {
    state: Arc<Mutex<State>>,
    stop: Arc<AtomicBool>,
    messages: SyncSender<Message>,
    batch: Batch,
    counts: Counts,
}

impl Inlet {
    /// Takes the kernel's count of drops.
    pub fn set_dropped(&mut self, dropped: u64) {
        self.counts.dropped = Some(dropped);
    }

    #[inline(always)]
    pub fn push(&mut self, segment: &Segment<'_>) {
        self.counts.note(segment);
        if self.batch.push(segment) {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        let mut finished = Vec::new();
        {
            let state = &mut *self.state.lock().unwrap();
            let Some(tracker) = &mut state.tracker else {
                self.batch = Batch::default();
                return;
            };
            state.counts = self.counts;
            tracker.push_batch(&mut self.batch, &mut |it| finished.extend(of_interest(it)));
        }
        for connection in finished {
            let _ = self.messages.send(Message::Finished(Box::new(connection)));
        }
    }

    pub fn should_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

impl Sink for Inlet {
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()> {
        self.push(segment);
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn try_take(&mut self, segment: &Segment<'_>) -> bool {
        let taken = self.batch.try_push(segment);
        if taken {
            self.counts.note(segment);
        }
        taken
    }

    fn caught_up(&mut self) -> ControlFlow<()> {
        self.flush();
        ControlFlow::Continue(())
    }
}

fn of_interest(connection: Connection) -> Option<Connection> {
    (is_bulk(&connection.c2s) || is_bulk(&connection.s2c)).then_some(connection)
}

/// What happened since the last look.
pub struct Look {
    /// Connections that have closed or fallen silent.
    pub expired: Vec<Connection>,
    /// Copies of the open ones that had packets.
    pub active: Vec<Connection>,
    pub packets: u64,
    pub dropped: Option<u64>,
}

/// How a feed ended.
pub struct End {
    pub packets: u64,
    pub dropped: Option<u64>,
    pub evictions: Evictions,
    pub result: anyhow::Result<Summary>,
}

/// The looking side.
pub struct Feed {
    state: Arc<Mutex<State>>,
    stop: Arc<AtomicBool>,
    messages: Receiver<Message>,
    may_block: bool,
    give_up: Option<Instant>,
    result: Option<anyhow::Result<Summary>>,
    /// The last packet's time at the last look, and when it was first seen to be that.
    looked: (Nanos, Instant),
}

impl Feed {
    pub fn start(settings: Settings, source: Source) -> io::Result<Self> {
        let tracker = Some(Tracker::new(settings));
        let state = Arc::new(Mutex::new(State {
            tracker,
            counts: Counts::default(),
        }));
        let stop = Arc::<AtomicBool>::default();
        let (sender, messages) = mpsc::sync_channel(BACKLOG);
        let mut inlet = Inlet {
            state: state.clone(),
            stop: stop.clone(),
            messages: sender,
            batch: Batch::default(),
            counts: Counts::default(),
        };
        thread::Builder::new().spawn(move || {
            let result = (source.run)(&mut inlet);
            inlet.flush();
            let _ = inlet.messages.send(Message::Ended(result));
        })?;
        Ok(Self {
            state,
            stop,
            messages,
            may_block: source.may_block,
            give_up: None,
            result: None,
            looked: (0, Instant::now()),
        })
    }

    pub fn stop(&mut self) {
        if !self.stop.swap(true, Ordering::Relaxed) && self.may_block {
            self.give_up = Some(Instant::now() + GRACE);
        }
    }

    pub fn is_over(&self) -> bool {
        self.result.is_some() || self.give_up.is_some_and(|it| Instant::now() >= it)
    }

    /// Passes on connections that the tracker lets go of, for this long or until the source ends.
    pub fn receive_for(&mut self, duration: Duration, mut finished: impl FnMut(Connection)) {
        let until = Instant::now() + duration;
        while let Some(left) = until.checked_duration_since(Instant::now())
            && self.result.is_none()
        {
            match self.messages.recv_timeout(left) {
                Ok(Message::Finished(connection)) => finished(*connection),
                Ok(Message::Ended(result)) => self.result = Some(result),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(_) => self.result = Some(Err(anyhow!("the capture ended unexpectedly"))),
            }
        }
    }

    pub fn look(&mut self) -> Look {
        let state = &mut *self.state.lock().unwrap();
        let tracker = state.tracker.as_mut().expect("only `finish` takes it");
        let since = self.looked.0.min(state.counts.latest - 1) + 1;
        let has_news = state.counts.latest != self.looked.0;
        if has_news {
            self.looked = (state.counts.latest, Instant::now());
        }
        // A piped capture may be old, so its own clock counts, and runs on while it is silent.
        let now = state.counts.latest + self.looked.1.elapsed().as_nanos() as Nanos;
        let (mut expired, mut active) = (Vec::new(), Vec::new());
        tracker.expire(now - CLOSED, now - IDLE, &mut |it| {
            expired.extend(of_interest(it))
        });
        if has_news {
            active.extend(tracker.snapshot(LEAST_PAYLOAD, since));
        }
        Look {
            expired,
            active,
            packets: state.counts.packets,
            dropped: state.counts.dropped,
        }
    }

    /// Stops the source, and passes on every connection that is left.
    pub fn finish(mut self, mut finished: impl FnMut(Connection)) -> End {
        self.stop();
        while !self.is_over() {
            self.receive_for(GRACE / 10, &mut finished);
        }
        let mut state = self.state.lock().unwrap();
        let tracker = state.tracker.take().expect("only this takes it");
        End {
            evictions: tracker.finish(&mut finished),
            packets: state.counts.packets,
            dropped: state.counts.dropped,
            result: self.result.unwrap_or_else(|| Ok(Summary::default())),
        }
    }
}
