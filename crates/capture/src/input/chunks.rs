//! Reads a source in chunks, on the calling thread or ahead of it on another.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{mem, thread};

use super::Source;

/// Small enough to stay in the cache.
pub(crate) const CHUNK_BYTES: usize = 128 << 10;
/// Large enough to make a hand-over between threads rare.
const AHEAD_CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_AHEAD: usize = 4;
const CACHE_LINE: usize = 64;

/// Memory for one read, and the part of it that the last read filled.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    filled: Range<usize>,
}

impl Buffer {
    fn new(chunk_bytes: usize) -> Self {
        Self {
            bytes: vec![0; chunk_bytes + CACHE_LINE],
            filled: 0..0,
        }
    }
}

struct Cursor<'a> {
    source: Source<'a>,
    /// How many bytes have been read.
    position: usize,
}

impl Cursor<'_> {
    /// The kernel copies a tenth faster if each byte keeps its place within a cache line.
    fn fill(&mut self, buffer: &mut Buffer) -> io::Result<()> {
        let Self { source, position } = self;
        let start = position.wrapping_sub(buffer.bytes.as_ptr().addr()) % CACHE_LINE;
        let end = start + buffer.bytes.len() - CACHE_LINE;
        let len = loop {
            match source.read(&mut buffer.bytes[start..end]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        *position = position.wrapping_add(len);
        buffer.filled = start..start + len;
        Ok(())
    }
}

pub(crate) struct Chunks<'a> {
    buffer: Buffer,
    origin: Origin<'a>,
}

enum Origin<'a> {
    ThisThread(Cursor<'a>),
    ReadAhead {
        filled: Receiver<io::Result<Buffer>>,
        spent: Sender<Buffer>,
        /// What came during [`Chunks::wait`].
        arrived: Option<io::Result<Buffer>>,
    },
}

impl<'a> Chunks<'a> {
    /// `position` is the number of bytes that were read from `source` before.
    pub fn on_this_thread(source: Source<'a>, chunk_bytes: usize, position: usize) -> Self {
        Self {
            buffer: Buffer::new(chunk_bytes),
            origin: Origin::ThisThread(Cursor { source, position }),
        }
    }

    /// The thread is never joined, since it may be blocked on a silent pipe. It ends at its next
    /// chunk once the chunks are dropped.
    pub fn read_ahead(source: Source<'static>, position: usize) -> io::Result<Self> {
        let (send_filled, filled) = mpsc::channel();
        let (spent, receive_spent) = mpsc::channel();
        let mut cursor = Cursor { source, position };
        thread::Builder::new()
            .name("read-ahead".into())
            .spawn(move || {
                let fresh = (1..CHUNKS_AHEAD).map(|_| Buffer::new(AHEAD_CHUNK_BYTES));
                for mut buffer in fresh.chain(receive_spent) {
                    let result = cursor.fill(&mut buffer);
                    let is_last = result.is_err() || buffer.filled.is_empty();
                    if send_filled.send(result.map(|()| buffer)).is_err() || is_last {
                        break;
                    }
                }
            })?;
        Ok(Self {
            buffer: Buffer::new(AHEAD_CHUNK_BYTES),
            origin: Origin::ReadAhead {
                filled,
                spent,
                arrived: None,
            },
        })
    }

    /// Waits up to `timeout` for the next bytes, and tells whether to call [`Self::next`] now.
    /// Without a thread that reads ahead, the answer is always yes.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        if let Origin::ReadAhead {
            filled,
            arrived: arrived @ None,
            ..
        } = &mut self.origin
        {
            match filled.recv_timeout(timeout) {
                Ok(result) => *arrived = Some(result),
                Err(error) => return error == RecvTimeoutError::Disconnected,
            }
        }
        true
    }

    /// The next bytes, as soon as there are any; empty at the end.
    pub fn next(&mut self) -> io::Result<&[u8]> {
        match &mut self.origin {
            Origin::ThisThread(cursor) => cursor.fill(&mut self.buffer)?,
            Origin::ReadAhead {
                filled,
                spent,
                arrived,
            } => {
                // The thread has gone if it has sent its last chunk.
                let _ = spent.send(mem::take(&mut self.buffer));
                self.buffer = match arrived.take() {
                    Some(result) => result?,
                    None => filled.recv().map_err(io::Error::other)??,
                };
            }
        }
        Ok(&self.buffer.bytes[self.buffer.filled.clone()])
    }
}
