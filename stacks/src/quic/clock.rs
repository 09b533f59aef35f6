//! Makes `Instant::now()` give the simulator's time, as quiche and tquic read the clock themselves.

use std::cell::Cell;
use std::time::Instant;

use whichcca_lab::sim::{Nanos, SECOND};

/// The monotonic clock when the simulation begins. It leaves the stacks room to subtract.
const ORIGIN: Nanos = 1_000_000 * SECOND;

thread_local! {
    static NOW: Cell<Option<Nanos>> = const { Cell::new(None) };
}

/// Sets this thread's monotonic clock, which then stands still.
pub fn set(now: Nanos) {
    NOW.set(Some(now));
}

/// The simulator's time.
pub fn now() -> Nanos {
    NOW.get().unwrap_or(0)
}

/// The simulator's time at `instant`, or now if that has passed.
pub fn time_of(instant: Instant) -> Nanos {
    now() + instant.saturating_duration_since(Instant::now()).as_nanos() as Nanos
}

/// Takes the place of the C library's function in the whole program.
///
/// # Safety
/// `time` must be valid for a write.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(id: libc::clockid_t, time: *mut libc::timespec) -> libc::c_int {
    let Some(now) = NOW.get().filter(|_| id == libc::CLOCK_MONOTONIC) else {
        // SAFETY: the system call takes the same arguments as this function.
        return unsafe { libc::syscall(libc::SYS_clock_gettime, id, time) as libc::c_int };
    };
    let (tv_sec, tv_nsec) = ((ORIGIN + now) / SECOND, (ORIGIN + now) % SECOND);
    // SAFETY: the caller vouches for `time`.
    unsafe { time.write(libc::timespec { tv_sec, tv_nsec }) };
    0
}
