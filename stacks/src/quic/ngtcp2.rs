//! ngtcp2 with GnuTLS, through `shims/ngtcp2.c`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::slice;

use anyhow::{Context, Result, bail};
use rustls::KeyLog;
use whichcca_lab::sim::{Datagram, Ecn, MILLISECOND, Nanos, QuicState, SECOND};

use super::clock;
use super::stack::{Outgoing, QuicStack, Setup};
use super::tls::{ALPN, Keylog, SERVER_NAME};

/// In the order of `ngtcp2_cc_algo`.
const ALGORITHMS: [&str; 4] = ["reno", "cubic", "bbr", "bbr2"];
/// The length of a ClientHello's random (RFC 8446, section 4.1.2).
const RANDOM_BYTES: usize = 32;

type Emit = unsafe extern "C" fn(&mut Vec<Outgoing>, *const u8, usize, bool);
type LogSecret =
    unsafe extern "C" fn(&Keylog, *const c_char, &[u8; RANDOM_BYTES], *const u8, usize);

/// `struct options` in the shim.
#[repr(C)]
struct Options {
    is_server: bool,
    discovers_mtu: bool,
    greases_quic_bit: bool,
    algorithm: u32,
    cipher: u32,
    datagram_bytes: u32,
    packets_per_ack: u32,
    cid_bytes: usize,
    window_bytes: u64,
    max_ack_delay: Nanos,
    key_update_at: Nanos,
    log_secret: LogSecret,
    keylog: *const c_void,
}

#[repr(C)]
struct End {
    _opaque: [u8; 0],
}

#[allow(improper_ctypes, reason = "the shim only passes the vector back")]
unsafe extern "C" {
    fn lab_ngtcp2_new(
        options: &Options,
        pem_path: *const c_char,
        server_name: *const c_char,
        alpn: *const c_char,
    ) -> Option<NonNull<End>>;
    fn lab_ngtcp2_free(end: NonNull<End>);
    fn lab_ngtcp2_input(
        end: NonNull<End>,
        now: Nanos,
        data: *const u8,
        length: usize,
        ecn: u8,
    ) -> c_int;
    fn lab_ngtcp2_output(
        end: NonNull<End>,
        now: Nanos,
        emit: Emit,
        out: &mut Vec<Outgoing>,
    ) -> c_int;
    fn lab_ngtcp2_next_timer(end: NonNull<End>) -> u64;
    fn lab_ngtcp2_read(end: NonNull<End>) -> usize;
    fn lab_ngtcp2_write(end: NonNull<End>, length: usize) -> usize;
    fn lab_ngtcp2_close(end: NonNull<End>);
    fn lab_ngtcp2_state(end: NonNull<End>, state: &mut QuicState) -> bool;
    safe fn ngtcp2_strerror(error: c_int) -> *const c_char;
}

unsafe extern "C" fn emit(out: &mut Vec<Outgoing>, data: *const u8, length: usize, is_ect: bool) {
    out.push(Outgoing {
        at: clock::now(),
        ecn: if is_ect { Ecn::Ect0 } else { Ecn::NotEct },
        // SAFETY: the shim passes a datagram of `length` bytes.
        payload: unsafe { slice::from_raw_parts(data, length) }.into(),
    });
}

unsafe extern "C" fn log_secret(
    keylog: &Keylog,
    label: *const c_char,
    client_random: &[u8; RANDOM_BYTES],
    secret: *const u8,
    length: usize,
) {
    // SAFETY: the shim passes GnuTLS's label, which is a C string, and a secret of `length` bytes.
    let (label, secret) = unsafe { (CStr::from_ptr(label), slice::from_raw_parts(secret, length)) };
    keylog.log(&label.to_string_lossy(), client_random, secret);
}

fn check(code: c_int) -> Result<()> {
    if code != 0 {
        // SAFETY: ngtcp2 returns a static C string for any code.
        let name = unsafe { CStr::from_ptr(ngtcp2_strerror(code)) };
        bail!("ngtcp2 failed with {}", name.to_string_lossy());
    }
    Ok(())
}

/// Owns `end`, which is valid from `new` until `drop`.
pub struct Ngtcp2 {
    end: NonNull<End>,
    /// The shim holds a pointer to this log.
    _keylog: Box<Keylog>,
}

impl Ngtcp2 {
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let algorithm = ALGORITHMS.iter().position(|&it| it == setup.algorithm);
        let keylog = Box::new(setup.tls.keylog.clone());
        let updates_key = setup.rng.f64() < 0.15;
        let options = Options {
            is_server: setup.is_server(),
            discovers_mtu: setup.discovers_mtu,
            greases_quic_bit: setup.rng.bool(),
            algorithm: algorithm.context("ngtcp2 has no such algorithm")? as u32,
            cipher: setup.tls.cipher as u32,
            datagram_bytes: setup.c.mss,
            packets_per_ack: setup.packets_per_ack().unwrap_or(2),
            cid_bytes: setup.cid_bytes,
            window_bytes: setup.window_bytes,
            max_ack_delay: Nanos::from(setup.c.ack_delay_ms) * MILLISECOND,
            key_update_at: if updates_key {
                setup.rng.i64(SECOND..10 * SECOND)
            } else {
                Nanos::MAX
            },
            log_secret,
            keylog: (&raw const *keylog).cast(),
        };
        let pem_path = CString::new(setup.tls.pem_path())?;
        let (name, alpn) = (CString::new(SERVER_NAME)?, CString::new(ALPN)?);
        // SAFETY: the shim copies the options and the strings, and `keylog` outlives the end.
        let end =
            unsafe { lab_ngtcp2_new(&options, pem_path.as_ptr(), name.as_ptr(), alpn.as_ptr()) };
        Ok(Self {
            end: end.context("cannot set up GnuTLS")?,
            _keylog: keylog,
        })
    }
}

impl Drop for Ngtcp2 {
    fn drop(&mut self) {
        // SAFETY: `end` is valid, and is not used again.
        unsafe { lab_ngtcp2_free(self.end) }
    }
}

impl QuicStack for Ngtcp2 {
    fn input(&mut self, datagram: &Datagram) -> Result<()> {
        let (now, data, ecn) = (clock::now(), datagram.payload(), datagram.ecn as u8);
        // SAFETY: `end` is valid, and the shim only reads `data`.
        check(unsafe { lab_ngtcp2_input(self.end, now, data.as_ptr(), data.len(), ecn) })
    }

    fn output(&mut self, out: &mut Vec<Outgoing>) -> Result<()> {
        // SAFETY: `end` is valid, and the shim does not keep `out`.
        check(unsafe { lab_ngtcp2_output(self.end, clock::now(), emit, out) })
    }

    fn next_timer(&mut self) -> Option<Nanos> {
        // SAFETY: `end` is valid.
        unsafe { lab_ngtcp2_next_timer(self.end) }.try_into().ok()
    }

    fn read(&mut self) -> usize {
        // SAFETY: `end` is valid.
        unsafe { lab_ngtcp2_read(self.end) }
    }

    fn write(&mut self, data: &'static [u8]) -> usize {
        // SAFETY: `end` is valid.
        unsafe { lab_ngtcp2_write(self.end, data.len()) }
    }

    fn close(&mut self) {
        // SAFETY: `end` is valid.
        unsafe { lab_ngtcp2_close(self.end) }
    }

    fn state(&mut self) -> Option<QuicState> {
        let mut state = QuicState::default();
        // SAFETY: `end` is valid, and `state` has the layout of the shim's `struct state`.
        unsafe { lab_ngtcp2_state(self.end, &mut state) }.then_some(state)
    }
}
