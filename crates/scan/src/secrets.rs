//! Which TLS secrets open a capture's QUIC connections.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use whichcca_error::{Error, Result};
use whichcca_quic::{Keylog, KeylogLines};

/// The most of a key log that is read at once: the secrets of about 300,000 connections.
const MAX_KEYLOG_BYTES: u64 = 256 << 20;

/// Where TLS secrets come from. A connection that none fits is judged by sizes and times alone.
#[derive(Clone, Debug, Default)]
pub enum Secrets {
    /// The secrets inside a pcapng file.
    #[default]
    Embedded,
    /// The secrets inside a pcapng file, and a key log's.
    Keylog(Keylog),
    /// None, whatever the capture holds.
    Ignored,
}

/// A file of secrets in the `SSLKEYLOGFILE` format, which a running client may still add to.
#[derive(Clone, Debug)]
pub struct KeylogFile {
    path: PathBuf,
    keylog: Keylog,
    /// The bytes up to the end of the last whole line that was read.
    position: Arc<Mutex<u64>>,
    first_malformed: Option<usize>,
}

impl KeylogFile {
    /// Reads the file as it is now. It may be empty. No error quotes its contents.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = Self {
            path: path.into(),
            keylog: Keylog::default(),
            position: Arc::default(),
            first_malformed: None,
        };
        let lines = File::open(path).and_then(|input| file.read_from(input, &mut file.position()));
        let lines = lines.map_err(|cause| Error::dataset(path, cause))?;
        if let (0, Some(line)) = (lines.used + lines.unused, lines.first_malformed) {
            let problem = format!(
                "not a TLS key log: line {line} is not `LABEL RANDOM SECRET`, as a client writes them to $SSLKEYLOGFILE"
            );
            return Err(Error::dataset(path, problem));
        }
        file.first_malformed = lines.first_malformed;
        Ok(file)
    }

    fn position(&self) -> std::sync::MutexGuard<'_, u64> {
        self.position.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds the secrets in the rest of `input`, and moves `position` past its last whole line.
    fn read_from(&self, input: File, position: &mut u64) -> io::Result<KeylogLines> {
        let mut text = Vec::new();
        if input.take(MAX_KEYLOG_BYTES + 1).read_to_end(&mut text)? as u64 > MAX_KEYLOG_BYTES {
            let limit = MAX_KEYLOG_BYTES >> 20;
            return Err(io::Error::other(format!(
                "a key log may have {limit} MiB; keep only the lines from the time of the capture"
            )));
        }
        let last_end = text.iter().rposition(|byte| matches!(byte, b'\n' | b'\r'));
        *position += last_end.map_or(0, |at| at as u64 + 1);
        Ok(self.keylog.add(&text))
    }

    /// Reads what was added since the last call, or all of a file that has become shorter. A file
    /// that cannot be read now is tried again at the next call.
    pub fn refresh(&self) {
        let mut position = self.position();
        let mut read_new = || {
            let metadata = self.path.metadata()?;
            if metadata.is_file() && metadata.len() != *position {
                if metadata.len() < *position {
                    *position = 0;
                }
                let mut input = File::open(&self.path)?;
                input.seek(SeekFrom::Start(*position))?;
                self.read_from(input, &mut position)?;
            }
            io::Result::Ok(())
        };
        let _ = read_new();
    }

    /// A line for the user, if some of the file was passed over when it was opened.
    pub fn warning(&self) -> Option<String> {
        let line = self.first_malformed?;
        Some(format!(
            "passed over lines of the key log that hold no secret, from line {line} on"
        ))
    }

    /// This file's secrets and a capture's own, with any that [`Self::refresh`] adds later.
    pub fn secrets(&self) -> Secrets {
        Secrets::Keylog(self.keylog.clone())
    }
}
