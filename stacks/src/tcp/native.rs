//! What the stacks in C and C++ share: their state is global, and they send through a callback.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};

/// An IPv4 header without options, and the longest TCP header.
const MAX_HEADER_BYTES: usize = 20 + 60;

/// The type of [`emit`].
pub type Emit = unsafe extern "C" fn(headers: *const u8, length: usize);

static IN_USE: AtomicBool = AtomicBool::new(false);

thread_local! {
    static SENT: RefCell<Vec<[u8; MAX_HEADER_BYTES]>> = const { RefCell::new(Vec::new()) };
}

/// The sole right to call a shim, on the thread that took it.
pub struct Exclusive(PhantomData<*const ()>);

impl Exclusive {
    pub fn take() -> Result<Self> {
        let was_in_use = IN_USE.swap(true, Ordering::Acquire);
        ensure!(!was_in_use, "ns-3 and lwIP run one transfer at a time");
        Ok(Self(PhantomData))
    }

    /// Hands over the headers of the packets that the stack has sent since the last call.
    pub fn drain_sent(&self, visit: &mut dyn FnMut(&[u8])) {
        SENT.with_borrow_mut(|sent| sent.drain(..).for_each(|headers| visit(&headers)));
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        SENT.with_borrow_mut(Vec::clear);
        IN_USE.store(false, Ordering::Release);
    }
}

/// Keeps the headers of a packet for [`Exclusive::drain_sent`].
///
/// # Safety
/// `headers` must point to `length` readable bytes.
pub unsafe extern "C" fn emit(headers: *const u8, length: usize) {
    // SAFETY: the caller vouches for `length` bytes, and no more are read.
    let headers = unsafe { std::slice::from_raw_parts(headers, length.min(MAX_HEADER_BYTES)) };
    let mut kept = [0; MAX_HEADER_BYTES];
    kept[..headers.len()].copy_from_slice(headers);
    SENT.with_borrow_mut(|sent| sent.push(kept));
}
