//! Ctrl-C, SIGTERM and SIGHUP, none of which may leave work or a file half done.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use whichcca_table::Temporary;

const POLL: Duration = Duration::from_millis(20);

/// The number of the signal that is to end the process, or 0.
static FATAL: OnceLock<Arc<AtomicUsize>> = OnceLock::new();

fn signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM].into_iter().chain(hang_up())
}

/// SIGHUP, unless the program was started to ignore it, as by `nohup`.
#[cfg(unix)]
#[allow(
    unsafe_code,
    reason = "only sigaction tells whether a signal is ignored"
)]
fn hang_up() -> Option<i32> {
    // SAFETY: zeroes are a valid `sigaction`, and without a new action the call only fills it in.
    let current = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current);
        current
    };
    (current.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
}

#[cfg(not(unix))]
fn hang_up() -> Option<i32> {
    None
}

/// A flag that a signal sets, for a command that then finishes cleanly. A repeat does no more,
/// since `timeout` sends each twice.
pub fn flag() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in signals() {
        flag::register(signal, interrupted.clone())?;
    }
    Ok(interrupted)
}

/// From now on a signal first removes the temporary files, and then ends the process.
pub fn clean_up_at_signal() -> io::Result<()> {
    let fatal = FATAL.get_or_init(Arc::default);
    for signal in signals() {
        flag::register_usize(signal, fatal.clone(), signal as usize)?;
    }
    thread::Builder::new().spawn(|| {
        loop {
            thread::sleep(POLL);
            exit_if_signalled();
        }
    })?;
    Ok(())
}

/// If a signal has come since [`clean_up_at_signal`], ends the process as that signal would have.
pub fn exit_if_signalled() {
    let signal = FATAL.get().map_or(0, |it| it.load(Ordering::Relaxed));
    if signal != 0 {
        Temporary::remove_all(|| drop(low_level::emulate_default_handler(signal as i32)));
    }
}
