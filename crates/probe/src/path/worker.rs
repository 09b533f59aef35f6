//! A thread that works until it is told to stop.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

/// Dropping it tells the thread to stop, and does not wait.
pub(crate) struct Worker<T> {
    stop: Stop,
    thread: Option<JoinHandle<T>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn is_due(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl<T> Worker<T> {
    pub fn start(work: impl FnOnce(Stop) -> T + Send + 'static) -> io::Result<Self>
    where
        T: Send + 'static,
    {
        let stop = Stop::default();
        let seen = stop.clone();
        let thread = Some(thread::Builder::new().spawn(move || work(seen))?);
        Ok(Self { stop, thread })
    }

    /// Stops the thread, and gives its result.
    pub fn finish(mut self) -> T {
        let thread = self.thread.take().expect("only `finish` takes the thread");
        drop(self);
        let result = thread.join();
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.stop.0.store(true, Ordering::Relaxed);
    }
}
