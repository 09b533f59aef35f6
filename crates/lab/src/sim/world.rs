//! The event loop that carries packets between the ends of the measured connection and its rivals.
//!
//! ```text
//! data:  sender --> near delay --> bottleneck --> impairments --> receiver
//! ACKs:  sender <-- near delay <-- impairments <-- far delay <--- receiver
//! ```

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::agenda::Agenda;
use super::ends::{Ends, Side};
use super::frame::Frame;
use super::path::{Impairments, Link};
use super::queue::Queued;
use super::tap::Capture;
use super::time::{MICROSECOND, Nanos, from_ms, from_seconds};
use crate::dataset::Tap;
use crate::scenario::Conditions;

/// An endpoint that wakes this often without the clock moving has hung.
const MAX_EVENTS_AT_ONCE: u32 = 10_000_000;
/// The index of the measured connection. The others are its rivals.
const MEASURED: usize = 0;

enum Event {
    AtBottleneck(Frame),
    LinkFree,
    AtReceiver(Frame),
    GroTimeout,
    AtSender(Frame),
    Wake(Side),
}

/// Two ends and the path between them.
pub(super) struct Connection<'a> {
    ends: &'a mut dyn Ends,
    /// The delay between the sender and the bottleneck, which data and ACKs both meet.
    near_delay: Nanos,
    /// The rest of the RTT, which ACKs meet on their way to the bottleneck.
    far_delay: Nanos,
    impairments: Impairments,
    /// When each end's interface is free, and when each end is to be woken.
    interface_free: [Nanos; 2],
    wakes: [Option<Nanos>; 2],
    /// The packet that the receiver's GRO is merging into, and until when.
    merging: Option<(Frame, Nanos)>,
}

impl<'a> Connection<'a> {
    pub fn new(ends: &'a mut dyn Ends, rtt_ms: f64, c: &Conditions) -> Self {
        let rtt = (from_ms(rtt_ms) - from_ms(c.reorder_skips_ms())).max(0);
        let near_delay = (rtt as f64 * c.tap_position / 2.0) as Nanos;
        Self {
            ends,
            near_delay,
            far_delay: rtt - 2 * near_delay,
            impairments: Impairments::default(),
            interface_free: [0; 2],
            wakes: [None; 2],
            merging: None,
        }
    }
}

pub(super) struct World<'a> {
    c: &'a Conditions,
    rng: Rng,
    connections: Vec<Connection<'a>>,
    captures: Vec<(Tap, Capture)>,
    link: Link<'a>,
    link_busy: bool,
    /// How long a host takes to answer a packet or a timer.
    host_delay: Nanos,
    interface_bytes_per_second: f64,
    pub now: Nanos,
    /// Each event, with the index of its connection.
    agenda: Agenda<(usize, Event)>,
    /// Scratch space for what an end sends, and for the segments of one such frame.
    outgoing: Vec<Frame>,
    segments: Vec<Frame>,
}

impl<'a> World<'a> {
    /// The first of `connections` is the measured one, which `captures` record.
    pub fn new(
        c: &'a Conditions,
        connections: Vec<Connection<'a>>,
        captures: Vec<(Tap, Capture)>,
        mut rng: Rng,
    ) -> Result<Self> {
        let interface_mbps = [100.0, 1e3, 1e3, 1e4, 1e4][rng.usize(..5)];
        let host_delay = rng.i64(2..40) * MICROSECOND;
        let mut world = Self {
            c,
            connections,
            captures,
            link: Link::new(c),
            link_busy: false,
            // Neither a host nor its interface may be what limits the transfer.
            host_delay: host_delay.min(from_ms(c.rtt_ms) / 20),
            interface_bytes_per_second: (4.0 * c.rate_mbps * c.rate_swing).max(interface_mbps)
                * 1e6
                / 8.0,
            now: 0,
            agenda: Agenda::new(),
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
        self.agenda.push(time, (connection, event));
    }

    /// Runs until `end`, or until the measured receiver has `bytes`.
    pub fn run(&mut self, end: Nanos, bytes: u64) -> Result<()> {
        let mut at_once = 0;
        while self.connections[MEASURED].ends.received() < bytes {
            let Some((time, (connection, event))) = self.agenda.pop_until(end) else {
                self.now = end;
                break;
            };
            at_once = if time > self.now { 0 } else { at_once + 1 };
            ensure!(
                at_once < MAX_EVENTS_AT_ONCE,
                "the sender keeps the clock from moving"
            );
            self.now = time;
            self.handle(connection, event)?;
        }
        Ok(())
    }

    /// Completes the captures.
    pub fn finish(self) -> Result<()> {
        let mut captures = self.captures.into_iter();
        captures.try_for_each(|(_, capture)| capture.finish(self.now))
    }

    /// Records a frame if it belongs to the measured connection and there is a capture `at` that tap.
    fn tap(&mut self, index: usize, at: Tap, time: Nanos, from: Side, frame: &Frame) -> Result<()> {
        let capture = self
            .captures
            .iter_mut()
            .find(|(tap, _)| index == MEASURED && *tap == at);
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
                    wire_bytes: frame.bytes(self.c),
                    buffer_bytes: frame.buffer_bytes(self.c),
                    frame,
                    enqueued_at: now,
                };
                self.link.queue.push(queued, &mut self.rng);
                if !self.link_busy {
                    self.serve()?;
                }
            }
            Event::LinkFree => self.serve()?,
            Event::AtReceiver(frame) if index == MEASURED && self.c.gro_us > 0 => {
                self.merge(frame)?
            }
            Event::AtReceiver(frame) => self.deliver(index, Side::Receiver, &frame)?,
            Event::GroTimeout => {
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

    /// Sends the next packet of the bottleneck's queue, if there is one.
    fn serve(&mut self) -> Result<()> {
        self.link_busy = !self.link.queue.is_empty();
        if !self.link_busy {
            return Ok(());
        }
        let (leaves_at, queued) = self.link.serve(self.now, &mut self.rng);
        self.schedule(leaves_at, MEASURED, Event::LinkFree);
        let Some(Queued {
            connection: index,
            frame,
            ..
        }) = queued
        else {
            return Ok(());
        };
        if self.c.tap_after_bottleneck {
            self.tap(index, Tap::Middle, leaves_at, Side::Sender, &frame)?;
        }
        if let Some(time) =
            self.connections[index]
                .impairments
                .data_arrival(leaves_at, self.c, &mut self.rng)
        {
            self.schedule(time, index, Event::AtReceiver(frame));
        }
        Ok(())
    }

    /// Generic receive offload: merges the frame into the one that the receiver's interface holds,
    /// or else delivers that one and holds the new frame.
    fn merge(&mut self, frame: Frame) -> Result<()> {
        if let Some((merged, _)) = &mut self.connections[MEASURED].merging
            && merged.merge(&frame)
        {
            return Ok(());
        }
        let until = self.now + Nanos::from(self.c.gro_us) * MICROSECOND;
        self.schedule(until, MEASURED, Event::GroTimeout);
        match self.connections[MEASURED].merging.replace((frame, until)) {
            Some((merged, _)) => self.deliver(MEASURED, Side::Receiver, &merged),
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
            self.send(index, side, frame)?;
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

    /// Puts a frame on the wire, one segment after another at the interface's rate.
    fn send(&mut self, index: usize, from: Side, frame: Frame) -> Result<()> {
        let connection = &self.connections[index];
        let (near_delay, far_delay) = (connection.near_delay, connection.far_delay);
        let mut time = connection.interface_free[from as usize].max(self.now + self.host_delay);
        let tap = if from == Side::Sender {
            Tap::Sender
        } else {
            Tap::Receiver
        };
        self.tap(index, tap, time, from, &frame)?;
        let mut segments = std::mem::take(&mut self.segments);
        frame.split(&mut segments);
        for segment in segments.drain(..) {
            time +=
                from_seconds(f64::from(segment.bytes(self.c)) / self.interface_bytes_per_second);
            if from == Side::Sender {
                self.schedule(time + near_delay, index, Event::AtBottleneck(segment));
                continue;
            }
            let droppable = segment.may_be_lost();
            let impairments = &mut self.connections[index].impairments;
            if let Some(at_middle) =
                impairments.ack_arrival(time + far_delay, droppable, self.c, &mut self.rng)
            {
                self.tap(index, Tap::Middle, at_middle, from, &segment)?;
                self.schedule(at_middle + near_delay, index, Event::AtSender(segment));
            }
        }
        self.segments = segments;
        self.connections[index].interface_free[from as usize] = time;
        Ok(())
    }
}
