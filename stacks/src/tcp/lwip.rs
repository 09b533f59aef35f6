//! lwIP's TCP, through `shims/lwip/server.c`.

use anyhow::{Result, ensure};
use fastrand::Rng;
use whichcca_lab::Transfer;
use whichcca_lab::sim::{MILLISECOND, Nanos, SENDER};

use super::native::{self, Emit, Exclusive};
use super::stack::{TcpStack, mtu};
use crate::writer::send_buffer_bytes;

/// The same as `struct options` in the shim.
#[repr(C)]
struct Options {
    send_buffer_bytes: u32,
    initial_cwnd_bytes: u32,
    initial_ssthresh_bytes: u32,
    mtu: u16,
    port: u16,
    address: [u8; 4],
}

// Only the holder of `Exclusive` calls these, which makes those without pointers safe.
unsafe extern "C" {
    fn lwip_server_input(bytes: *const u8, length: u16);
    safe fn lwip_server_listen(options: &Options, emit: Emit);
    safe fn lwip_server_set_clock(ms: u32);
    safe fn lwip_server_read() -> usize;
    safe fn lwip_server_room() -> usize;
    safe fn lwip_server_write(bytes: u16) -> bool;
    safe fn lwip_server_flush();
    safe fn lwip_server_close();
    safe fn lwip_server_reset();
    safe fn tcp_fasttmr();
    safe fn tcp_slowtmr();
}

/// lwIP's `TCP_FAST_INTERVAL`. The slow timer, which retransmits, runs at every second tick.
const TICK: Nanos = 250 * MILLISECOND;

pub struct Lwip {
    exclusive: Exclusive,
    next_tick: Nanos,
    is_next_tick_slow: bool,
    mss: usize,
}

impl Lwip {
    pub fn listen(transfer: &Transfer) -> Result<Self> {
        ensure!(transfer.algorithm == "reno", "lwIP has only reno");
        let exclusive = Exclusive::take()?;
        let conditions = &transfer.conditions;
        let mut rng = Rng::with_seed(transfer.seed);
        let send_buffer_bytes = send_buffer_bytes(conditions) as u32;
        // lwIP ends slow start at the size of its send buffer, which in most ports is 64 KB at
        // most. The lab's buffer is larger, so half of the transfers keep the usual threshold.
        let initial_ssthresh_bytes = if rng.bool() {
            0xffff
        } else {
            send_buffer_bytes
        };
        let options = Options {
            send_buffer_bytes,
            initial_cwnd_bytes: conditions.initcwnd * conditions.mss,
            initial_ssthresh_bytes,
            mtu: mtu(conditions),
            port: SENDER.1,
            address: SENDER.0,
        };
        lwip_server_listen(&options, native::emit);
        Ok(Self {
            exclusive,
            next_tick: (rng.f64() * TICK as f64) as Nanos,
            is_next_tick_slow: rng.bool(),
            mss: conditions.mss as usize,
        })
    }
}

impl TcpStack for Lwip {
    fn advance(&mut self, now: Nanos) {
        lwip_server_set_clock(1 + (now / MILLISECOND) as u32);
        while self.next_tick <= now {
            tcp_fasttmr();
            if self.is_next_tick_slow {
                tcp_slowtmr();
            }
            self.is_next_tick_slow = !self.is_next_tick_slow;
            self.next_tick += TICK;
        }
    }

    fn input(&mut self, packet: &[u8]) {
        // SAFETY: the length is at most the slice's, which lwIP copies.
        unsafe { lwip_server_input(packet.as_ptr(), packet.len() as u16) }
    }

    fn output(&mut self, emit: &mut dyn FnMut(&[u8])) {
        self.exclusive.drain_sent(emit);
    }

    fn next_timer(&self) -> Option<Nanos> {
        Some(self.next_tick)
    }

    fn read(&mut self) -> usize {
        lwip_server_read()
    }

    fn write(&mut self, bytes: usize) -> usize {
        let taken = bytes.min(lwip_server_room() / self.mss * self.mss);
        if taken == 0 || !lwip_server_write(taken as u16) {
            return 0;
        }
        lwip_server_flush();
        taken
    }

    fn close(&mut self) {
        lwip_server_close();
    }
}

impl Drop for Lwip {
    fn drop(&mut self) {
        lwip_server_reset();
    }
}
