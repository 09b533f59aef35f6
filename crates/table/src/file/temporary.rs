//! The process's temporary files, so that they can be removed when a signal ends it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn paths() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While this lives, [`Temporary::remove_all`] removes its file or folder.
#[derive(Debug)]
pub struct Temporary(PathBuf);

impl Temporary {
    /// Lists a file or folder. Its owner still removes it in the ordinary course of things.
    pub fn register(path: &Path) -> Self {
        paths().push(path.into());
        Self(path.into())
    }

    /// Removes every listed file and folder, and calls `exit` before another can be listed.
    pub fn remove_all(exit: impl FnOnce()) {
        let paths = paths();
        for path in paths.iter() {
            // The process is ending, and has no one to tell of a failure.
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
        exit();
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        paths().retain(|path| *path != self.0);
    }
}
