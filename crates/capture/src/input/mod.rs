//! Where the bytes come from: files, pipes and decompressors, read in chunks.

pub(crate) mod chunks;
pub(crate) mod paths;

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use liblzma::read::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};
use niffler::send::compression::Format as Compression;

use crate::ErrorKind;

/// The memory that an xz stream may ask for. `xz -9` needs 65 MiB.
const MAX_XZ_BYTES: u64 = 256 << 20;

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
    let opened =
        niffler::send::sniff(Box::new(Counted(input, progress))).and_then(
            |sniffed| match sniffed {
                (source, Compression::No) => Ok((source, false)),
                // niffler's own decoder ends without a word after the first of several xz streams.
                (source, Compression::Lzma) => {
                    let stream = Stream::new_stream_decoder(MAX_XZ_BYTES, CONCATENATED)
                        .map_err(io::Error::from)?;
                    Ok((Box::new(XzDecoder::new_stream(source, stream)), true))
                }
                (source, _) => Ok((niffler::send::get_reader(source)?.0, true)),
            },
        );
    opened.map_err(|error| match error {
        niffler::Error::FileTooShort => ErrorKind::TooShort,
        other => io::Error::other(other).into(),
    })
}
