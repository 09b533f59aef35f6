//! Picks the decompressor that an input's first bytes call for.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use liblzma::read::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};
use lz4_flex::frame::FrameDecoder;

use super::{Counted, Progress, Source};

/// The memory that an xz stream may ask for. `xz -9` needs 65 MiB.
const MAX_XZ_BYTES: u64 = 256 << 20;

/// The decompressed bytes of `input`, and whether it was compressed.
pub(crate) fn decompress<'a>(
    input: impl Read + Send + 'a,
    progress: Progress,
) -> io::Result<(Source<'a>, bool)> {
    let (mut input, mut magic) = (Counted(input, progress), Vec::new());
    input.by_ref().take(4).read_to_end(&mut magic)?;
    let whole: Source = Box::new(Cursor::new(magic.clone()).chain(input));
    let decoder: Source = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
        [b'B', b'Z', b'h', _] => Box::new(MultiBzDecoder::new(whole)),
        [0xfd, b'7', b'z', b'X'] => {
            let stream = Stream::new_stream_decoder(MAX_XZ_BYTES, CONCATENATED)?;
            Box::new(XzDecoder::new_stream(whole, stream))
        }
        // A frame, or the skippable frame that pzstd starts with (RFC 8878, section 3.1.2).
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Box::new(zstd::Decoder::new(whole)?)
        }
        [0x04, 0x22, 0x4d, 0x18] => Box::new(Lz4Frames(FrameDecoder::new(BufReader::new(whole)))),
        _ => return Ok((whole, false)),
    };
    Ok((decoder, true))
}

/// lz4's decoder reports an end after each frame, and a file may have several.
struct Lz4Frames<'a>(FrameDecoder<BufReader<Source<'a>>>);

impl Read for Lz4Frames<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.0.read(buffer)?;
            if len > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(len);
            }
        }
    }
}
