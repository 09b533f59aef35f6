//! From a CAPTURE argument to the files that it names, and their order.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::chunks::Chunks;
use super::{Progress, decompress};
use crate::container::{Container, RecordSink};
use crate::{Error, ErrorKind, Nanos, Record};

/// Whether `path` is `-`, which stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What a CAPTURE argument names.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Expansion {
    /// The captures, sorted by name within each folder.
    pub files: Vec<PathBuf>,
    /// The files of a folder that are plainly not captures.
    pub left_out: Vec<PathBuf>,
    /// Hidden folders, and hidden files with a capture's content. They are read only if named.
    pub hidden: Vec<PathBuf>,
    /// The parts of a folder that could not be listed.
    pub errors: Vec<(PathBuf, io::Error)>,
}

impl Expansion {
    /// A line on each kind of entry that will not be read, for the user.
    pub fn warnings(&self) -> Vec<String> {
        let line = |paths: &[PathBuf], why: &str| {
            const NAMED: usize = 3;
            let names = paths
                .iter()
                .take(NAMED)
                .map(|path| path.display().to_string());
            let names = names.collect::<Vec<_>>().join(", ");
            match paths.len() {
                0 => None,
                1..=NAMED => Some(format!("passed over {names}: {why}")),
                all => Some(format!(
                    "passed over {names} and {} more: {why}",
                    all - NAMED
                )),
            }
        };
        let lines = [
            line(&self.left_out, "not pcap or pcapng"),
            line(&self.hidden, "hidden, and read only if named"),
        ];
        lines.into_iter().flatten().collect()
    }
}

/// Lists the captures in a folder and below it. Any other argument stands for itself.
///
/// A file is left out only if neither its name nor its content is a capture's, so a damaged
/// `.pcap` is reported when it is read.
pub fn expand(argument: &Path) -> Expansion {
    let mut found = Expansion::default();
    if is_stdin(argument) || !argument.is_dir() {
        found.files.push(argument.into());
        return found;
    }
    let is_visible = |entry: &DirEntry| {
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let kind = entry.file_type();
        if is_hidden && (kind.is_dir() || kind.is_file() && first_packet_time(entry.path()).is_ok())
        {
            found.hidden.push(entry.path().into());
        }
        !is_hidden
    };
    let walk = WalkDir::new(argument)
        .follow_links(true)
        .sort_by_file_name();
    for entry in walk.into_iter().filter_entry(is_visible) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.file_type().is_file() && may_be_capture(entry.path()) => {
                found.files.push(entry.into_path());
            }
            Ok(entry) => found.left_out.push(entry.into_path()),
            Err(error) => {
                let path = error.path().unwrap_or(argument).into();
                // walkdir's own message repeats the path.
                let cause = error.into_io_error();
                let link_loop = || io::Error::other("a link leads back to a folder above it");
                found.errors.push((path, cause.unwrap_or_else(link_loop)));
            }
        }
    }
    found
}

fn may_be_capture(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let mut extensions = name
        .rsplit('.')
        .skip_while(|part| ["gz", "zst", "xz", "bz2", "lz4"].contains(part));
    // `tcpdump -C` appends a number.
    let extension = extensions
        .next()
        .unwrap_or_default()
        .trim_end_matches(|c: char| c.is_ascii_digit());
    ["pcap", "pcapng", "cap"].contains(&extension)
        || !matches!(
            first_packet_time(path),
            Err(Error {
                kind: ErrorKind::NotACapture | ErrorKind::TooShort,
                ..
            })
        )
}

/// Gives `take` a file's records until it breaks, and tells whether the file is compressed.
fn peek(path: &Path, take: impl FnMut(Record<'_>) -> ControlFlow<()>) -> Result<bool, Error> {
    struct Peek<F>(F);

    impl<F: FnMut(Record<'_>) -> ControlFlow<()>> RecordSink for Peek<F> {
        fn record(&mut self, record: Record<'_>) -> ControlFlow<()> {
            self.0(record)
        }
    }

    let file = File::open(path).map_err(ErrorKind::Io)?;
    let (source, is_compressed) = decompress(file, Progress::default()).map_err(ErrorKind::Io)?;
    let (mut chunks, mut container) = (
        Chunks::on_this_thread(source, 4096, 0),
        Container::default(),
    );
    let mut sink = Peek(take);
    while container.feed_read(chunks.next(), &mut sink)?.is_none() {}
    Ok(is_compressed)
}

/// The time of a file's first packet, TCP or not.
pub fn first_packet_time(path: &Path) -> Result<Option<Nanos>, Error> {
    let mut first = None;
    peek(path, |record| {
        first = Some(record.time);
        ControlFlow::Break(())
    })?;
    Ok(first)
}

/// Whether `path` is a regular file that holds an uncompressed capture.
pub fn is_uncompressed_file(path: &Path) -> bool {
    can_peek(path) && matches!(peek(path, |_| ControlFlow::Break(())), Ok(false))
}

/// A pipe cannot be read twice.
fn can_peek(path: &Path) -> bool {
    !is_stdin(path) && path.is_file()
}

/// Puts rotated files in time order, whatever their names.
///
/// Files that are empty or unreadable go last, as do pipes, which cannot be read twice.
pub fn sort_by_first_packet(paths: &mut [PathBuf]) {
    paths.sort_by_cached_key(|path| start_time(path));
}

/// The time of a file's first packet, or `Nanos::MAX` if it has none or cannot be read twice.
pub(crate) fn start_time(path: &Path) -> Nanos {
    let time = can_peek(path).then(|| first_packet_time(path).ok().flatten());
    time.flatten().unwrap_or(Nanos::MAX)
}
