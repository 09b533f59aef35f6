//! Spreads a batch over threads, and delivers its rows in order and in bounded memory.
//!
//! One small capture is read on the caller's thread. One large capture is tracked on a second
//! thread while the caller's makes and writes rows. Several captures get a worker for each core.

use std::cell::LazyCell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use whichcca_flow::Connection;
use whichcca_scan::{LARGE_BYTES, Threads};

use super::job::{CaptureJob, Chunk, Finished, inseparable, steps_of};
use super::{Account, Analysis, Batch, Event, RowCollector, ServerNames, Sink, Totals};

/// Chunks of one capture that may wait for their turn.
const CHUNKS_AHEAD: usize = 8;
/// Captures that may wait for their turn, for each worker.
const CAPTURES_AHEAD: usize = 8;
/// A lone capture's chunk with this many steps is shared among the cores.
const SHARED_STEPS: usize = 2048;
/// Such a chunk is cut into this many groups for each core, as the model is faster on several
/// flows at once.
const GROUPS_PER_THREAD: usize = 3;
/// A connection with fewer steps makes too little work to start a group.
const FEW_STEPS: usize = 10;
/// The longest time between two events, so that the caller can show progress or stop.
const TICK: Duration = Duration::from_millis(100);

/// What comes of reading a capture: pieces of type `T`, and then its account.
enum Part<T> {
    Piece(T),
    Done(Box<Account>),
}

impl Batch<'_> {
    /// Streams what `analysis` makes of each connection to `sink`. `None` if that stopped the run.
    pub fn run<A: Analysis>(&self, analysis: &A, sink: &mut Sink<'_, A::Row>) -> Option<Totals> {
        let stop = AtomicBool::new(false);
        let jobs = self.inputs.iter();
        let mut jobs = jobs.map(|input| CaptureJob::new(self, input, analysis, &stop));
        let mut delivery = Delivery {
            sink,
            capture: Account::default(),
            totals: Totals {
                passed_over: self.passed_over(),
                ..Totals::default()
            },
            stop: &stop,
        };
        let flow = match jobs.len() {
            1 => self.run_one(&jobs.next()?, &mut delivery),
            _ => self.run_many(jobs, &mut delivery),
        };
        flow.is_continue().then_some(delivery.totals)
    }

    fn threads(&self) -> Threads {
        Threads::new(self.jobs, self.len())
    }

    fn run_one<A: Analysis>(
        &self,
        job: &CaptureJob<'_, A>,
        delivery: &mut Delivery<'_, '_, A::Row>,
    ) -> ControlFlow<()> {
        let threaded = self.threads().has_spare_cores();
        let pool = LazyCell::new(|| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(self.threads().cores())
                .build()
        });
        let deliver = |delivery: &mut Delivery<'_, '_, A::Row>, part: Part<Chunk>| match part {
            Part::Piece(Chunk::Connections(Finished {
                connections,
                names,
                steps,
            })) if threaded && steps >= SHARED_STEPS => {
                let collectors = match &*pool {
                    Ok(pool) => pool.install(|| share(job, connections, &names, steps)),
                    Err(_) => vec![job.collect_connections(connections, &names, false)],
                };
                let mut collectors = collectors.into_iter();
                collectors.try_for_each(|collector| delivery.take(Part::Piece(Ok(collector))))
            }
            Part::Piece(chunk) => delivery.take(Part::Piece(job.collect(chunk))),
            Part::Done(account) => delivery.take(Part::Done(account)),
        };
        if self.size().is_some_and(|size| size < LARGE_BYTES) {
            return read(job, threaded, |part| deliver(delivery, part));
        }
        thread::scope(|scope| {
            let (sender, parts) = sync_channel(CHUNKS_AHEAD);
            scope.spawn(move || read(job, threaded, |part| send(&sender, part)));
            job.analysis.prepare();
            delivery.drain(parts, deliver)
        })
    }

    fn run_many<'r, A: Analysis + 'r>(
        &self,
        jobs: impl Iterator<Item = CaptureJob<'r, A>> + Send,
        delivery: &mut Delivery<'_, '_, A::Row>,
    ) -> ControlFlow<()> {
        let (workers, read_ahead) = (self.threads().workers(), self.threads().has_spare_cores());
        let jobs = &Mutex::new(jobs);
        thread::scope(|scope| {
            let (turns, in_order) = sync_channel(workers * CAPTURES_AHEAD);
            for turns in std::iter::repeat_n(turns, workers) {
                // A capture takes its turn under the lock, so turns are in the captures' order.
                let next = move || {
                    let mut jobs = jobs.lock().ok()?;
                    let job = jobs.next()?;
                    let (sender, parts) = sync_channel(CHUNKS_AHEAD);
                    turns.send(parts).ok().map(|()| (job, sender))
                };
                scope.spawn(move || {
                    std::iter::from_fn(next).try_for_each(|(job, sender)| {
                        read(&job, read_ahead, |part| match part {
                            Part::Piece(chunk) => send(&sender, Part::Piece(job.collect(chunk))),
                            Part::Done(account) => send(&sender, Part::Done(account)),
                        })
                    })
                });
            }
            delivery.drain(in_order, |delivery, parts| {
                delivery.drain(parts, Delivery::take)
            })
        })
    }
}

/// Makes the rows of `connections`, which have `steps` steps in all, on the threads of the current pool.
fn share<'r, A: Analysis>(
    job: &CaptureJob<'r, A>,
    connections: Vec<Connection>,
    names: &ServerNames,
    steps: usize,
) -> Vec<RowCollector<'r, A::Row>> {
    let enough = steps.div_ceil(GROUPS_PER_THREAD * rayon::current_num_threads());
    let (mut groups, mut filled) = (Vec::<Vec<_>>::new(), 0);
    let inseparable = inseparable(&connections);
    for (connection, joins) in connections.into_iter().zip(inseparable) {
        let steps = steps_of(&connection);
        match groups.last_mut() {
            Some(group) if joins || filled < enough || steps < FEW_STEPS => {
                group.push(connection);
                filled += steps;
            }
            _ => {
                groups.push(vec![connection]);
                filled = steps;
            }
        }
    }
    let is_alone = groups.len() == 1;
    let each = groups.into_par_iter().with_max_len(1);
    each.map(|group| job.collect_connections(group, names, is_alone))
        .collect()
}

fn read<A: Analysis>(
    job: &CaptureJob<'_, A>,
    read_ahead: bool,
    mut take: impl FnMut(Part<Chunk>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let account = job.read(read_ahead, &mut |chunk| take(Part::Piece(chunk)))?;
    take(Part::Done(Box::new(account)))
}

fn send<T>(sender: &SyncSender<T>, item: T) -> ControlFlow<()> {
    sender.send(item).map_or(Break(()), Continue)
}

/// The caller's end of a run.
struct Delivery<'d, 's, R> {
    sink: &'d mut Sink<'s, R>,
    /// What the collectors of the current capture have counted.
    capture: Account,
    totals: Totals,
    stop: &'d AtomicBool,
}

impl<R> Delivery<'_, '_, R> {
    fn tell(&mut self, event: Event<R>) -> ControlFlow<()> {
        let flow = (self.sink)(event);
        if flow.is_break() {
            self.stop.store(true, Ordering::Relaxed);
        }
        flow
    }

    fn take(&mut self, part: Part<crate::Result<RowCollector<'_, R>>>) -> ControlFlow<()> {
        match part {
            Part::Piece(Ok(collector)) => {
                self.capture.totals += &collector.totals;
                self.tell(Event::Rows(collector.rows))
            }
            Part::Piece(Err(error)) => {
                self.capture.errors.push(error);
                Continue(())
            }
            Part::Done(mut account) => {
                let counted = std::mem::take(&mut self.capture);
                account.totals += &counted.totals;
                account.errors.extend(counted.errors);
                account.totals.captures = 1;
                account.totals.failures = u64::from(!account.errors.is_empty());
                self.totals += &account.totals;
                self.tell(Event::Done(account))
            }
        }
    }

    /// Handles each of `items` as it comes, and ticks while none does.
    fn drain<T>(
        &mut self,
        items: Receiver<T>,
        handle: impl Fn(&mut Self, T) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        loop {
            match items.recv_timeout(TICK) {
                Ok(item) => handle(self, item)?,
                Err(RecvTimeoutError::Timeout) => self.tell(Event::Tick)?,
                Err(RecvTimeoutError::Disconnected) => return Continue(()),
            }
        }
    }
}
