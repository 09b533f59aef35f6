//! Where the bytes come from: files, pipes and decompressors, read in chunks.

pub(crate) mod chunks;
mod decompress;
pub(crate) mod paths;
pub(crate) mod preview;

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use decompress::decompress;

/// Counts the bytes taken from inputs, before decompression. Clones share the count.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<AtomicU64>);

impl Progress {
    /// The bytes taken so far by every reader that has this counter.
    pub fn bytes(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

struct Counted<R>(R, Progress);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1.0.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

pub(crate) type Source<'a> = Box<dyn Read + Send + 'a>;
