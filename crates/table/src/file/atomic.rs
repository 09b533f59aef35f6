//! An output file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::{Temporary, is_irreplaceable};

/// Writes beside its target, and takes the target's place on [`commit`](Self::commit).
///
/// Dropped without a commit, it leaves the target as it was. Devices and pipes cannot be
/// replaced, so they are written directly. Writes are not buffered.
#[derive(Debug)]
pub struct AtomicFile {
    file: File,
    /// `None` for a device or a pipe.
    rename: Option<Rename>,
}

#[derive(Debug)]
struct Rename {
    from: TempPath,
    to: PathBuf,
    _removed_on_signal: Temporary,
}

impl AtomicFile {
    /// Opens the output. A symbolic link is followed, and an existing file keeps its permissions.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let existing = fs::metadata(path).ok();
        if is_irreplaceable(path) {
            // Appending respects a shell's `>>`, and what others have written to the descriptor.
            return Ok(Self {
                file: File::options().append(true).open(path)?,
                rename: None,
            });
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        // Opened like any new file, it gets the umask's permissions, not a temporary file's.
        let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let (file, temporary_path) = temporary.into_parts();
        let listed = Temporary::register(&temporary_path);
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self {
            file,
            rename: Some(Rename {
                from: temporary_path,
                to: target,
                _removed_on_signal: listed,
            }),
        })
    }

    /// Replaces the file at `path` with `contents`.
    pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
        let mut file = Self::create(path)?;
        file.write_all(contents.as_ref())?;
        file.sync()?;
        file.commit()
    }

    /// Waits until the contents are on the disk, so that a power cut after
    /// [`commit`](Self::commit) cannot leave an empty file.
    pub fn sync(&self) -> io::Result<()> {
        self.rename
            .as_ref()
            .map_or(Ok(()), |_| self.file.sync_all())
    }

    /// Puts the file in its place.
    pub fn commit(self) -> io::Result<()> {
        drop(self.file);
        match self.rename {
            Some(rename) => Ok(rename.from.persist(rename.to)?),
            None => Ok(()),
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
