//! Reads a source in chunks, on the calling thread or ahead of it on another.

use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, Sender};
use std::{mem, thread};

use super::Source;

/// Small enough to stay in the cache.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;
/// Large enough to make a hand-over between threads rare.
const AHEAD_CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_AHEAD: usize = 4;

pub(crate) struct Chunks<'a> {
    buffer: Vec<u8>,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Here(Source<'a>),
    Thread {
        filled: Receiver<(Vec<u8>, io::Result<usize>)>,
        spent: Sender<Vec<u8>>,
    },
}

impl<'a> Chunks<'a> {
    pub fn here(source: Source<'a>, chunk_bytes: usize) -> Self {
        Self {
            buffer: vec![0; chunk_bytes],
            origin: Origin::Here(source),
        }
    }

    /// The thread is never joined, since it may be blocked on a silent pipe. It ends at its next
    /// chunk once this is dropped.
    pub fn ahead(mut source: Source<'static>) -> io::Result<Self> {
        let (send_filled, filled) = mpsc::channel();
        let (spent, receive_spent) = mpsc::channel();
        thread::Builder::new()
            .name("read-ahead".into())
            .spawn(move || {
                let fresh = (1..CHUNKS_AHEAD).map(|_| vec![0; AHEAD_CHUNK_BYTES]);
                for mut buffer in fresh.chain(receive_spent) {
                    let result = read_some(&mut source, &mut buffer);
                    let is_last = !matches!(result, Ok(1..));
                    if send_filled.send((buffer, result)).is_err() || is_last {
                        break;
                    }
                }
            })?;
        Ok(Self {
            buffer: vec![0; AHEAD_CHUNK_BYTES],
            origin: Origin::Thread { filled, spent },
        })
    }

    /// The next bytes, as soon as there are any; empty at the end.
    pub fn next(&mut self) -> io::Result<&[u8]> {
        let len = match &mut self.origin {
            Origin::Here(source) => read_some(source, &mut self.buffer)?,
            Origin::Thread { filled, spent } => {
                // The thread has gone if it has sent its last chunk.
                let _ = spent.send(mem::take(&mut self.buffer));
                let (buffer, result) = filled.recv().map_err(io::Error::other)?;
                self.buffer = buffer;
                result?
            }
        };
        Ok(&self.buffer[..len])
    }
}

fn read_some(source: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match source.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
