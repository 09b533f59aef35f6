//! The receiving application on a QUIC stack. It asks for chunks, and closes once it has them all.

use anyhow::{Result, bail};
use fastrand::Rng;
use whichcca_lab::scenario::{Conditions, REQUEST_BYTES};
use whichcca_lab::sim::{Datagram, Endpoint, Nanos, QuicClient, from_seconds};

use super::host::Host;
use super::stack::{QuicStack, zeros};
use crate::stall_timer::StallTimer;

/// A server has stalled if it owes data and sends nothing for this many seconds and this many
/// RTTs with a full queue. Several probe timeouts in a row take less.
const STALL_SECONDS: f64 = 3.0;
const STALL_RTTS: f64 = 20.0;

/// The client's application.
struct Download {
    c: Conditions,
    rng: Rng,
    /// The bytes of the server's stream that have been read, and that have been asked for.
    received: u64,
    requested: u64,
    request_at: Option<Nanos>,
    /// The bytes of requests that the stack has yet to take.
    unwritten: usize,
}

impl Download {
    fn is_waiting(&self) -> bool {
        self.received < self.requested
    }

    fn run(&mut self, now: Nanos, stack: &mut dyn QuicStack) {
        let (was_waiting, total) = (self.is_waiting(), self.c.total_bytes());
        self.received += stack.read() as u64;
        if was_waiting && self.received == total {
            stack.close();
        } else if was_waiting && !self.is_waiting() {
            self.request_at = Some(now + from_seconds(self.c.pause_s * (0.5 + self.rng.f64())));
        }
        if self.request_at.take_if(|time| *time <= now).is_some() {
            // The number of chunks is log-uniform, as most bursts of a page have few objects.
            let chunks = f64::from(self.c.chunks_at_once + 1).powf(self.rng.f64()) as u64;
            let bytes = self.c.chunk_bytes().saturating_mul(chunks);
            self.requested = self.requested.saturating_add(bytes).min(total);
            self.unwritten += chunks as usize * REQUEST_BYTES as usize;
        }
        if self.unwritten > 0 {
            self.unwritten -= stack.write(zeros(self.unwritten));
        }
    }
}

pub struct Client {
    host: Host,
    download: Download,
    /// Runs while the server owes data and sends nothing.
    stall: StallTimer,
}

impl Client {
    pub fn new(host: Host, c: &Conditions, rng: Rng) -> Self {
        let queue_s = f64::from(c.buffer_packets()) / c.packets_per_second();
        let rtts_s = STALL_RTTS * (c.rtt_ms / 1e3 + queue_s);
        Self {
            host,
            download: Download {
                c: c.clone(),
                rng,
                received: 0,
                requested: 0,
                request_at: Some(0),
                unwritten: 0,
            },
            stall: StallTimer::new(STALL_SECONDS.max(rtts_s) + c.write_interval_ms / 1e3),
        }
    }
}

impl Endpoint<Datagram> for Client {
    fn receive(&mut self, now: Nanos, datagram: &Datagram) {
        self.stall.restart();
        self.host.receive(now, datagram);
    }

    fn transmit(&mut self, now: Nanos, out: &mut Vec<Datagram>) {
        self.host
            .turn(now, out, |stack| self.download.run(now, stack));
        self.stall.observe(now, self.download.is_waiting());
    }

    fn next_wake(&self) -> Option<Nanos> {
        let timers = [self.download.request_at, self.stall.deadline()];
        self.host.next_wake(timers.into_iter().flatten().min())
    }

    fn check(&self) -> Result<()> {
        self.host.check()?;
        if let Some(time) = self.stall.stalled_at_s() {
            bail!("nothing came after {time:.1} s");
        }
        Ok(())
    }
}

impl QuicClient for Client {
    fn received(&self) -> u64 {
        self.download.received
    }
}
