//! The event loop that carries packets between the ends of the measured connection and its rivals.
//!
//! ```text
//! sender -- delay -- bottleneck -- faults -- receiver
//!        -- delay ---------------- delay, faults --
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::Endpoint;
use super::packet::{MICROSECOND, Nanos, Packet, flags, from_ms, from_seconds};
use super::path::{Faults, Link};
use super::queue::Queued;
use super::receiver::Receiver;
use super::tap::{Capture, Side};
use crate::dataset::Tap;
use crate::scenario::Conditions;

/// The most payload that a receiver's interface merges into one packet.
const GRO_BYTES: u32 = 64_000;
/// An endpoint that wakes this often without the clock moving has hung.
const MAX_EVENTS_AT_ONCE: u32 = 10_000_000;

#[derive(Clone, Copy)]
enum Event {
    AtBottleneck(Packet),
    LinkFree,
    AtReceiver(Packet),
    MergeEnds,
    AtSender(Packet),
    Wake(Side),
}

/// Two ends and the path between them. The measured one is the first.
pub(super) struct Connection {
    pub sender: Box<dyn Endpoint>,
    pub receiver: Receiver,
    /// The one-way delay before the bottleneck, and the rest of the RTT.
    delays: (Nanos, Nanos),
    faults: Faults,
    /// When each end's interface is free, and when each end is to be woken.
    interface_free: [Nanos; 2],
    wakes: [Option<Nanos>; 2],
    /// The packet that the receiver's interface is merging into, and until when.
    merging: Option<(Packet, Nanos)>,
}

impl Connection {
    pub fn new(sender: Box<dyn Endpoint>, receiver: Receiver, rtt_ms: f64, c: &Conditions) -> Self {
        let rtt = (from_ms(rtt_ms) - Faults::skipped(c)).max(0);
        // ACKs cover the same stretch as the data before the bottleneck, so each takes half of it.
        let before = (rtt as f64 * c.tap_position / 2.0) as Nanos;
        Self {
            sender,
            receiver,
            delays: (before, rtt - 2 * before),
            faults: Faults::default(),
            interface_free: [0; 2],
            wakes: [None; 2],
            merging: None,
        }
    }

    fn end(&mut self, side: Side) -> &mut dyn Endpoint {
        match side {
            Side::Sender => self.sender.as_mut(),
            Side::Receiver => &mut self.receiver,
        }
    }
}

pub(super) struct World<'a> {
    c: &'a Conditions,
    rng: Rng,
    pub connections: Vec<Connection>,
    pub captures: Vec<(Tap, Capture)>,
    link: Link<'a>,
    link_busy: bool,
    /// How long a host takes to answer, and its interface's rate in bytes a second.
    host: (Nanos, f64),
    pub now: Nanos,
    /// The time, the order of scheduling, and the place in `events`.
    agenda: BinaryHeap<Reverse<(Nanos, u64, usize)>>,
    events: Vec<(usize, Event)>,
    vacant: Vec<usize>,
    scheduled: u64,
    outgoing: Vec<Packet>,
}

impl<'a> World<'a> {
    pub fn new(
        c: &'a Conditions,
        connections: Vec<Connection>,
        captures: Vec<(Tap, Capture)>,
        mut rng: Rng,
    ) -> Result<Self> {
        let interface_mbps = [100.0, 1e3, 1e3, 1e4, 1e4][rng.usize(..5)];
        let answer = rng.i64(2..40) * MICROSECOND;
        let mut world = Self {
            c,
            connections,
            captures,
            link: Link::new(c),
            link_busy: false,
            host: (
                answer.min(from_ms(c.rtt_ms) / 20),
                (4.0 * c.rate_mbps * c.rate_swing).max(interface_mbps) * 1e6 / 8.0,
            ),
            now: 0,
            agenda: BinaryHeap::new(),
            events: Vec::new(),
            vacant: Vec::new(),
            scheduled: 0,
            outgoing: Vec::new(),
            rng,
        };
        for index in 0..world.connections.len() {
            world.poll(index, Side::Receiver)?;
        }
        Ok(world)
    }

    fn schedule(&mut self, time: Nanos, connection: usize, event: Event) {
        let place = self.vacant.pop().unwrap_or(self.events.len());
        match self.events.get_mut(place) {
            Some(slot) => *slot = (connection, event),
            None => self.events.push((connection, event)),
        }
        self.scheduled += 1;
        self.agenda.push(Reverse((time, self.scheduled, place)));
    }

    /// Runs until `end`, or until the measured receiver has `bytes`.
    pub fn run(&mut self, end: Nanos, bytes: u64) -> Result<()> {
        let mut at_once = 0;
        while self.connections[0].receiver.received() < bytes {
            let Some(&Reverse((time, _, place))) =
                self.agenda.peek().filter(|next| next.0.0 <= end)
            else {
                self.now = end;
                break;
            };
            at_once = if time > self.now { 0 } else { at_once + 1 };
            ensure!(
                at_once < MAX_EVENTS_AT_ONCE,
                "the sender keeps the clock from moving"
            );
            self.agenda.pop();
            self.vacant.push(place);
            self.now = time;
            let (connection, event) = self.events[place];
            self.handle(connection, event)?;
        }
        Ok(())
    }

    fn tap(
        &mut self,
        index: usize,
        at: Tap,
        time: Nanos,
        from: Side,
        packet: &Packet,
    ) -> Result<()> {
        let capture = self
            .captures
            .iter_mut()
            .find(|(tap, _)| index == 0 && *tap == at);
        capture.map_or(Ok(()), |(_, capture)| {
            capture.record(self.now, time, from, packet)
        })
    }

    fn handle(&mut self, index: usize, event: Event) -> Result<()> {
        let now = self.now;
        match event {
            Event::AtBottleneck(packet) => {
                if !self.c.tap_after_bottleneck {
                    self.tap(index, Tap::Middle, now, Side::Sender, &packet)?;
                }
                let bytes = self.c.header_bytes() + packet.payload;
                let queued = Queued {
                    connection: index,
                    packet,
                    bytes,
                    since: now,
                };
                self.link.queue.push(queued, &mut self.rng);
                if !self.link_busy {
                    self.serve()?;
                }
            }
            Event::LinkFree => self.serve()?,
            Event::AtReceiver(packet) if index == 0 && self.c.gro_us > 0 => self.merge(packet)?,
            Event::AtReceiver(packet) => self.deliver(index, Side::Receiver, &packet)?,
            Event::MergeEnds => {
                let merging = &mut self.connections[index].merging;
                if let Some((merged, _)) = merging.take_if(|(_, until)| *until <= now) {
                    self.deliver(index, Side::Receiver, &merged)?;
                }
            }
            Event::AtSender(packet) => self.deliver(index, Side::Sender, &packet)?,
            Event::Wake(side) => {
                let wake = &mut self.connections[index].wakes[side as usize];
                if wake.take_if(|wake| *wake == now).is_some() {
                    self.poll(index, side)?;
                }
            }
        }
        Ok(())
    }

    fn serve(&mut self) -> Result<()> {
        self.link_busy = !self.link.queue.is_empty();
        if !self.link_busy {
            return Ok(());
        }
        let (left, queued) = self.link.serve(self.now, &mut self.rng);
        self.schedule(left, 0, Event::LinkFree);
        let Some(Queued {
            connection: index,
            packet,
            ..
        }) = queued
        else {
            return Ok(());
        };
        if self.c.tap_after_bottleneck {
            self.tap(index, Tap::Middle, left, Side::Sender, &packet)?;
        }
        if let Some(time) = self.connections[index]
            .faults
            .data(left, self.c, &mut self.rng)
        {
            self.schedule(time, index, Event::AtReceiver(packet));
        }
        Ok(())
    }

    /// Generic receive offload: segments that follow each other with equal headers become one.
    fn merge(&mut self, packet: Packet) -> Result<()> {
        if let Some((merged, _)) = &mut self.connections[0].merging
            && packet.seq == merged.seq.wrapping_add(merged.payload)
            && (packet.timestamps, packet.ecn) == (merged.timestamps, merged.ecn)
            && merged.flags == flags::ACK
            && merged.payload > 0
            && merged.payload + packet.payload <= GRO_BYTES
        {
            merged.payload += packet.payload;
            merged.flags |= packet.flags;
            return Ok(());
        }
        let until = self.now + Nanos::from(self.c.gro_us) * MICROSECOND;
        self.schedule(until, 0, Event::MergeEnds);
        match self.connections[0].merging.replace((packet, until)) {
            Some((merged, _)) => self.deliver(0, Side::Receiver, &merged),
            None => Ok(()),
        }
    }

    fn deliver(&mut self, index: usize, to: Side, packet: &Packet) -> Result<()> {
        match to {
            Side::Sender => self.tap(index, Tap::Sender, self.now, Side::Receiver, packet)?,
            Side::Receiver => self.tap(index, Tap::Receiver, self.now, Side::Sender, packet)?,
        }
        self.connections[index].end(to).receive(self.now, packet);
        self.poll(index, to)
    }

    /// Lets one end send, and notes when it next wants to.
    fn poll(&mut self, index: usize, side: Side) -> Result<()> {
        let mut outgoing = std::mem::take(&mut self.outgoing);
        self.connections[index]
            .end(side)
            .transmit(self.now, &mut outgoing);
        for packet in outgoing.drain(..) {
            self.launch(index, side, packet)?;
        }
        self.outgoing = outgoing;
        let connection = &mut self.connections[index];
        if let Some(wake) = connection
            .end(side)
            .next_wake()
            .map(|wake| wake.max(self.now))
            && connection.wakes[side as usize].is_none_or(|set| wake < set)
        {
            connection.wakes[side as usize] = Some(wake);
            self.schedule(wake, index, Event::Wake(side));
        }
        Ok(())
    }

    fn launch(&mut self, index: usize, from: Side, packet: Packet) -> Result<()> {
        let connection = &self.connections[index];
        let (before, rest) = connection.delays;
        let mut time = connection.interface_free[from as usize].max(self.now + self.host.0);
        let tap = if from == Side::Sender {
            Tap::Sender
        } else {
            Tap::Receiver
        };
        self.tap(index, tap, time, from, &packet)?;
        for segment in packet.segments() {
            time += from_seconds(f64::from(self.c.header_bytes() + segment.payload) / self.host.1);
            if from == Side::Sender {
                self.schedule(time + before, index, Event::AtBottleneck(segment));
                continue;
            }
            // The receiver never repeats a request, so only plain ACKs may be lost.
            let plain = segment.payload == 0 && !segment.has(flags::SYN | flags::FIN);
            let faults = &mut self.connections[index].faults;
            if let Some(passing) = faults.ack(time + rest, plain, self.c, &mut self.rng) {
                self.tap(index, Tap::Middle, passing, from, &segment)?;
                self.schedule(passing + before, index, Event::AtSender(segment));
            }
        }
        self.connections[index].interface_free[from as usize] = time;
        Ok(())
    }
}
