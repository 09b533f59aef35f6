//! The threads that run connections.

use tokio::runtime::{Builder, Runtime};

/// A runtime that does not wait for its tasks when dropped, since a DNS query cannot be hurried.
pub(crate) struct Background(Option<Runtime>);

impl Background {
    /// Without a number of `threads`, it has one for each core.
    pub fn start(threads: Option<usize>) -> std::io::Result<Self> {
        let mut builder = Builder::new_multi_thread();
        if let Some(threads) = threads {
            builder.worker_threads(threads);
        }
        Ok(Self(Some(builder.enable_all().build()?)))
    }

    pub fn runtime(&self) -> &Runtime {
        self.0.as_ref().expect("only `drop` takes the runtime")
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
