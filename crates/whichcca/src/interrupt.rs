//! Ctrl-C, which must not leave work or a file half done.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

const SIGNALS: [i32; 2] = [SIGINT, SIGTERM];

/// A flag that a signal sets, for a command that then finishes cleanly. A repeat does no more,
/// since `timeout` sends each twice.
pub fn flag() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in SIGNALS {
        flag::register(signal, interrupted.clone())?;
    }
    Ok(interrupted)
}

/// Lets a half-written file be removed before a signal ends the process. It holds the number of
/// the signal that has come, or 0.
#[derive(Default)]
pub struct Interruption(Arc<AtomicUsize>);

impl Interruption {
    /// From now on a signal is only noted, until [`Self::honour`].
    pub fn defer(&self) -> io::Result<()> {
        for signal in SIGNALS {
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
