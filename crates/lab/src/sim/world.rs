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

use super::ends::Ends;
use super::frame::Frame;
use super::packet::{MICROSECOND, Nanos, from_ms, from_seconds};
use super::path::{Faults, Link};
use super::queue::Queued;
use super::tap::{Capture, Side};
use crate::dataset::Tap;
use crate::scenario::Conditions;

/// An endpoint that wakes this often without the clock moving has hung.
const MAX_EVENTS_AT_ONCE: u32 = 10_000_000;

enum Event {
    AtBottleneck(Frame),
    LinkFree,
    AtReceiver(Frame),
    MergeEnds,
    AtSender(Frame),
    Wake(Side),
}

/// Two ends and the path between them. The measured one is the first.
pub(super) struct Connection<'a> {
    pub ends: &'a mut dyn Ends,
    /// The one-way delay before the bottleneck, and the rest of the RTT.
    delays: (Nanos, Nanos),
    faults: Faults,
    /// When each end's interface is free, and when each end is to be woken.
    interface_free: [Nanos; 2],
    wakes: [Option<Nanos>; 2],
    /// The packet that the receiver's interface is merging into, and until when.
    merging: Option<(Frame, Nanos)>,
}

impl<'a> Connection<'a> {
    pub fn new(ends: &'a mut dyn Ends, rtt_ms: f64, c: &Conditions) -> Self {
        let rtt = (from_ms(rtt_ms) - Faults::skipped(c)).max(0);
        // ACKs cover the same stretch as the data before the bottleneck, so each takes half of it.
        let before = (rtt as f64 * c.tap_position / 2.0) as Nanos;
        Self {
            ends,
            delays: (before, rtt - 2 * before),
            faults: Faults::default(),
            interface_free: [0; 2],
            wakes: [None; 2],
            merging: None,
        }
    }
}

pub(super) struct World<'a> {
    c: &'a Conditions,
    rng: Rng,
    pub connections: Vec<Connection<'a>>,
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
    /// Scratch space for what an end sends, and for the segments of one such frame.
    outgoing: Vec<Frame>,
    segments: Vec<Frame>,
}

impl<'a> World<'a> {
    pub fn new(
        c: &'a Conditions,
        connections: Vec<Connection<'a>>,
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
            segments: Vec::new(),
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
        while self.connections[0].ends.received() < bytes {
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
            let (connection, event) =
                std::mem::replace(&mut self.events[place], (0, Event::LinkFree));
            self.handle(connection, event)?;
        }
        Ok(())
    }

    fn tap(&mut self, index: usize, at: Tap, time: Nanos, from: Side, frame: &Frame) -> Result<()> {
        let capture = self
            .captures
            .iter_mut()
            .find(|(tap, _)| index == 0 && *tap == at);
        capture.map_or(Ok(()), |(_, capture)| {
            capture.record(self.now, time, from, frame)
        })
    }

    fn handle(&mut self, index: usize, event: Event) -> Result<()> {
        let now = self.now;
        match event {
            Event::AtBottleneck(frame) => {
                if !self.c.tap_after_bottleneck {
                    self.tap(index, Tap::Middle, now, Side::Sender, &frame)?;
                }
                let queued = Queued {
                    connection: index,
                    bytes: frame.bytes(self.c),
                    room: frame.room(self.c),
                    frame,
                    since: now,
                };
                self.link.queue.push(queued, &mut self.rng);
                if !self.link_busy {
                    self.serve()?;
                }
            }
            Event::LinkFree => self.serve()?,
            Event::AtReceiver(frame) if index == 0 && self.c.gro_us > 0 => self.merge(frame)?,
            Event::AtReceiver(frame) => self.deliver(index, Side::Receiver, &frame)?,
            Event::MergeEnds => {
                let merging = &mut self.connections[index].merging;
                if let Some((merged, _)) = merging.take_if(|(_, until)| *until <= now) {
                    self.deliver(index, Side::Receiver, &merged)?;
                }
            }
            Event::AtSender(frame) => self.deliver(index, Side::Sender, &frame)?,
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
            frame,
            ..
        }) = queued
        else {
            return Ok(());
        };
        if self.c.tap_after_bottleneck {
            self.tap(index, Tap::Middle, left, Side::Sender, &frame)?;
        }
        if let Some(time) = self.connections[index]
            .faults
            .data(left, self.c, &mut self.rng)
        {
            self.schedule(time, index, Event::AtReceiver(frame));
        }
        Ok(())
    }

    /// Holds a frame in the receiver's interface, which merges those that follow it into it.
    fn merge(&mut self, frame: Frame) -> Result<()> {
        if let Some((merged, _)) = &mut self.connections[0].merging
            && merged.merge(&frame)
        {
            return Ok(());
        }
        let until = self.now + Nanos::from(self.c.gro_us) * MICROSECOND;
        self.schedule(until, 0, Event::MergeEnds);
        match self.connections[0].merging.replace((frame, until)) {
            Some((merged, _)) => self.deliver(0, Side::Receiver, &merged),
            None => Ok(()),
        }
    }

    fn deliver(&mut self, index: usize, to: Side, frame: &Frame) -> Result<()> {
        match to {
            Side::Sender => self.tap(index, Tap::Sender, self.now, Side::Receiver, frame)?,
            Side::Receiver => self.tap(index, Tap::Receiver, self.now, Side::Sender, frame)?,
        }
        self.connections[index].ends.receive(to, self.now, frame);
        self.poll(index, to)
    }

    /// Lets one end send, and notes when it next wants to.
    fn poll(&mut self, index: usize, side: Side) -> Result<()> {
        let mut outgoing = std::mem::take(&mut self.outgoing);
        self.connections[index]
            .ends
            .transmit(side, self.now, &mut outgoing);
        for frame in outgoing.drain(..) {
            self.launch(index, side, frame)?;
        }
        self.outgoing = outgoing;
        let connection = &mut self.connections[index];
        if let Some(wake) = connection
            .ends
            .next_wake(side)
            .map(|wake| wake.max(self.now))
            && connection.wakes[side as usize].is_none_or(|set| wake < set)
        {
            connection.wakes[side as usize] = Some(wake);
            self.schedule(wake, index, Event::Wake(side));
        }
        Ok(())
    }

    fn launch(&mut self, index: usize, from: Side, frame: Frame) -> Result<()> {
        let connection = &self.connections[index];
        let (before, rest) = connection.delays;
        let mut time = connection.interface_free[from as usize].max(self.now + self.host.0);
        let tap = if from == Side::Sender {
            Tap::Sender
        } else {
            Tap::Receiver
        };
        self.tap(index, tap, time, from, &frame)?;
        let mut segments = std::mem::take(&mut self.segments);
        frame.split(&mut segments);
        for segment in segments.drain(..) {
            time += from_seconds(f64::from(segment.bytes(self.c)) / self.host.1);
            if from == Side::Sender {
                self.schedule(time + before, index, Event::AtBottleneck(segment));
                continue;
            }
            let droppable = segment.may_be_lost();
            let faults = &mut self.connections[index].faults;
            if let Some(passing) = faults.ack(time + rest, droppable, self.c, &mut self.rng) {
                self.tap(index, Tap::Middle, passing, from, &segment)?;
                self.schedule(passing + before, index, Event::AtSender(segment));
            }
        }
        self.segments = segments;
        self.connections[index].interface_free[from as usize] = time;
        Ok(())
    }
}
