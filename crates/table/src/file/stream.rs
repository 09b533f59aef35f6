//! An output file that grows as a stream goes on.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::is_irreplaceable;

/// What becomes of a file that an earlier run left at a stream's path. It is never overwritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Earlier {
    /// The stream is lines of text, and goes on after them if the file has the same header.
    /// Otherwise the file is set aside.
    Continue,
    /// The file is renamed to the first free one of `NAME.1`, `NAME.2` and so on.
    SetAside,
}

/// Appends at each [`flush`](Write::flush), so the file can be tailed and survives any end of the
/// process. A write that fails is taken back, which leaves whole records.
///
/// What is written before the first flush is the header. If the file is renamed, removed or
/// emptied, as log rotation does, the next flush starts it again with the header.
#[derive(Debug)]
pub struct StreamFile {
    path: PathBuf,
    file: Handle,
    earlier: Earlier,
    /// Devices and pipes are neither rotated nor continued.
    is_regular: bool,
    /// `None` until the first flush.
    header: Option<Vec<u8>>,
    pending: Vec<u8>,
}

fn append_to(path: &Path) -> io::Result<Handle> {
    Handle::from_file(File::options().append(true).create(true).open(path)?)
}

impl StreamFile {
    /// Opens or creates the file, and changes nothing in it yet.
    pub fn open(path: &Path, earlier: Earlier) -> io::Result<Self> {
        Ok(Self {
            is_regular: !is_irreplaceable(path),
            file: append_to(path)?,
            path: path.into(),
            earlier,
            header: None,
            pending: Vec::new(),
        })
    }

    fn len(&self) -> io::Result<u64> {
        Ok(self.file.as_file().metadata()?.len())
    }

    /// Continues the file that an earlier run left, or sets it aside.
    fn take_over(&mut self, header: &[u8]) -> io::Result<()> {
        if self.earlier == Earlier::Continue {
            let (mut old, mut start, mut last) = (File::open(&self.path)?, Vec::new(), [0]);
            (&old).take(header.len() as u64).read_to_end(&mut start)?;
            if start == header {
                old.seek(SeekFrom::End(-1))?;
                old.read_exact(&mut last)?;
                // A last line that was torn gets its end, so that the next record stands alone.
                self.pending.extend((last != *b"\n").then_some(b'\n'));
                return Ok(());
            }
        }
        let target = fs::canonicalize(&self.path)?;
        let mut names =
            (1..=u32::MAX).map(|number| target.with_added_extension(number.to_string()));
        let free = names.find(|name| name.symlink_metadata().is_err());
        fs::rename(&target, free.ok_or(io::ErrorKind::AlreadyExists)?)
    }

    /// Appends the pending bytes to whichever file is now at the path.
    fn append(&mut self) -> io::Result<()> {
        if Handle::from_path(&self.path).ok().as_ref() != Some(&self.file) {
            // The rotated file takes the records for as long as no new one can be made.
            if let Ok(file) = append_to(&self.path) {
                self.file = file;
            }
        }
        let len_before = self.len()?;
        if len_before == 0 {
            self.pending
                .splice(..0, self.header.iter().flatten().copied());
        }
        let mut file = self.file.as_file();
        file.write_all(&self.pending)
            .inspect_err(|_| drop(file.set_len(len_before)))
    }
}

impl Write for StreamFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.is_regular && self.header.is_none() {
            let header = std::mem::take(&mut self.pending);
            if self.len()? > 0 {
                self.take_over(&header)?;
            }
            self.header = Some(header);
        }
        let written = match self.is_regular {
            true => self.append(),
            false => self.file.as_file().write_all(&self.pending),
        };
        self.pending.clear();
        written
    }
}
