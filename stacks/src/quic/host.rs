//! What lies between a QUIC stack and the wire: its event loop, its socket and its interface.

use std::collections::VecDeque;

use anyhow::{Error, Result, bail};
use whichcca_lab::sim::{Datagram, Ecn, MICROSECOND, MILLISECOND, Nanos};

use super::clock;
use super::stack::{Outgoing, QuicStack, Setup};

pub struct Host {
    pub stack: Box<dyn QuicStack>,
    /// Timers fire at multiples of this. Many event loops count in milliseconds.
    tick: Nanos,
    /// How long a datagram waits in the socket for others.
    read_delay: Nanos,
    unread: Vec<Datagram>,
    read_at: Option<Nanos>,
    /// The datagrams that wait for their time to leave, as in the `fq` queue.
    paced: VecDeque<Outgoing>,
    /// The most datagrams in one write: more than one with GSO.
    max_segments: usize,
    /// Whether the path carries the ECN field. Otherwise the field is cleared.
    keeps_ecn: bool,
    ip_id: u16,
    /// When the stack's own timer fires.
    wake: Option<Nanos>,
    failure: Option<Error>,
}

impl Host {
    pub fn new(stack: Box<dyn QuicStack>, setup: &mut Setup<'_>) -> Self {
        let (c, is_server, rng) = (setup.c, setup.is_server(), &mut setup.rng);
        let read_batch_us = if is_server { 0 } else { c.read_batch_us };
        let max_segments = [10, 10, 16, 44][rng.usize(..4)];
        Self {
            stack,
            tick: [MILLISECOND, 50 * MICROSECOND][rng.usize(..2)],
            read_delay: Nanos::from(read_batch_us) * MICROSECOND,
            unread: Vec::new(),
            read_at: None,
            paced: VecDeque::new(),
            max_segments: if is_server && c.offload {
                max_segments
            } else {
                1
            },
            keeps_ecn: c.ecn,
            ip_id: rng.u16(..),
            wake: None,
            failure: None,
        }
    }

    /// Puts a datagram into the socket.
    pub fn receive(&mut self, now: Nanos, datagram: &Datagram) {
        self.unread.extend(datagram.segments());
        self.read_at.get_or_insert(now + self.read_delay);
    }

    /// One turn of the event loop: it reads the socket, runs `application`, and sends.
    pub fn turn(
        &mut self,
        now: Nanos,
        out: &mut Vec<Datagram>,
        application: impl FnOnce(&mut dyn QuicStack),
    ) {
        clock::set(now);
        self.wake = None;
        if self.failure.is_none() {
            self.failure = self.run_stack(now, application).err();
            self.release(now, out);
        }
    }

    fn run_stack(
        &mut self,
        now: Nanos,
        application: impl FnOnce(&mut dyn QuicStack),
    ) -> Result<()> {
        if self.read_at.take_if(|time| *time <= now).is_some() {
            for datagram in self.unread.drain(..) {
                self.stack.input(&datagram)?;
            }
        }
        application(self.stack.as_mut());
        let mut outgoing = Vec::new();
        self.stack.output(&mut outgoing)?;
        self.paced.extend(outgoing);
        let next_tick = |time: Nanos| (time.max(now + 1) + self.tick - 1) / self.tick * self.tick;
        self.wake = self.stack.next_timer().map(next_tick);
        Ok(())
    }

    /// Sends the datagrams whose time has come, joined as GSO would join them.
    fn release(&mut self, now: Nanos, out: &mut Vec<Datagram>) {
        while let Some(due) = self.paced.pop_front_if(|it| it.at <= now) {
            let ecn = if self.keeps_ecn { due.ecn } else { Ecn::NotEct };
            let datagram = Datagram::new(due.payload, ecn, self.ip_id);
            self.ip_id = self.ip_id.wrapping_add(1);
            let is_joined = out.last_mut().is_some_and(|last| {
                last.segment_count() < self.max_segments && last.append(&datagram)
            });
            if !is_joined {
                out.push(datagram);
            }
        }
    }

    /// When the next turn is due, given the application's own timer.
    pub fn next_wake(&self, application: Option<Nanos>) -> Option<Nanos> {
        let release_at = self.paced.front().map(|it| it.at);
        let wakes = [self.wake, self.read_at, release_at, application];
        let wake = wakes.into_iter().flatten().min();
        wake.filter(|_| self.failure.is_none())
    }

    pub fn check(&self) -> Result<()> {
        match &self.failure {
            Some(error) => bail!("{error:#}"),
            None => Ok(()),
        }
    }
}
