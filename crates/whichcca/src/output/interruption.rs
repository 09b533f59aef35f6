//! Lets a half-written file be removed before Ctrl-C ends the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// Holds the number of the signal that has come, or 0.
#[derive(Default)]
pub struct Interruption(Arc<AtomicUsize>);

impl Interruption {
    /// From now on the first signal is only noted. A second ends the process at once.
    pub fn defer(&self) -> io::Result<()> {
        let repeated = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, repeated.clone())?;
            flag::register(signal, repeated.clone())?;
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
