//! Where the bytes come from: files, pipes and decompressors, read in chunks.

pub(crate) mod chunks;
pub(crate) mod paths;

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::ErrorKind;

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

/// The decompressed bytes of `input`, and whether it was compressed.
pub(crate) fn decompress<'a>(
    input: impl Read + Send + 'a,
    progress: Progress,
) -> Result<(Source<'a>, bool), ErrorKind> {
    match niffler::send::get_reader(Box::new(Counted(input, progress))) {
        Ok((source, format)) => Ok((source, format != niffler::send::compression::Format::No)),
        Err(niffler::Error::FileTooShort) => Err(ErrorKind::TooShort),
        Err(other) => Err(io::Error::other(other).into()),
    }
}
