//! Lets a half-written file be removed before Ctrl-C ends the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// Holds the number of the signal that has come, or 0.
#[derive(Default)]
pub struct Interruption(Arc<AtomicUsize>);

impl Interruption {
    /// From now on a signal is only noted, until [`Self::honour`].
    pub fn defer(&self) -> io::Result<()> {
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, self.0.clone(), signal as usize)?;
        }
        Ok(())
    }

    /// If a signal has come, drops `unfinished` and ends the process as that signal would have.
    pub fn honour<T>(&self, unfinished: &mut Option<T>) -> io::Result<()> {
        match self.0.load(Ordering::Relaxed) {
            0 => Ok(()),
            signal => {
                *unfinished = None;
                low_level::emulate_default_handler(signal as i32)
            }
        }
    }
}
