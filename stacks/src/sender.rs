//! A stack with the lab's sending application on top, as an end of the simulated connection.

use anyhow::{Error, Result, anyhow};
use whichcca_lab::Transfer;
use whichcca_lab::sim::{Application, Endpoint, Nanos, Packet, REQUEST_BYTES, flags};

use crate::stack::TcpStack;
use crate::stall::StallWatch;
use crate::wire;

/// The connection as its packets show it. `snd_una` and `snd_max` are offsets into the stream.
#[derive(Default)]
struct Progress {
    /// The sequence number of the stream's first byte.
    origin: u32,
    snd_una: i64,
    snd_max: i64,
    window_scale: u8,
    rwnd: i64,
}

impl Progress {
    fn offset(&self, seq: u32) -> i64 {
        let snd_una_seq = self.origin.wrapping_add(self.snd_una as u32);
        self.snd_una + i64::from(seq.wrapping_sub(snd_una_seq) as i32)
    }

    fn on_sent(&mut self, packet: &Packet) {
        if packet.has(flags::SYN) {
            self.origin = packet.seq.wrapping_add(1);
        } else {
            let end = self.offset(packet.seq) + i64::from(packet.payload);
            self.snd_max = self.snd_max.max(end);
        }
    }

    fn on_received(&mut self, packet: &Packet) {
        if packet.has(flags::SYN) {
            self.window_scale = packet.window_scale.unwrap_or(0);
        } else {
            self.snd_una = self.snd_una.max(self.offset(packet.ack));
            self.rwnd = i64::from(packet.window) << self.window_scale;
        }
    }
}

pub struct Sender<S> {
    stack: S,
    application: Application,
    /// How much of what the application wrote the stack has taken.
    taken: i64,
    is_closed: bool,
    /// The bytes of a request that is not yet whole.
    request_bytes: usize,
    progress: Progress,
    watch: StallWatch,
    now: Nanos,
    buffer: Vec<u8>,
    failure: Option<Error>,
}

impl<S: TcpStack> Sender<S> {
    pub fn new(stack: S, transfer: &Transfer) -> Self {
        Self {
            stack,
            // These stacks wake a writer whenever there is room.
            application: Application::new(&transfer.conditions, 0.0),
            taken: 0,
            is_closed: false,
            request_bytes: 0,
            progress: Progress::default(),
            watch: StallWatch::new(transfer),
            now: 0,
            buffer: Vec::new(),
            failure: None,
        }
    }

    fn run_application(&mut self) {
        self.request_bytes += self.stack.read();
        while self.request_bytes >= REQUEST_BYTES as usize {
            self.request_bytes -= REQUEST_BYTES as usize;
            self.application.on_request();
        }
        self.application.write(self.now, self.progress.snd_una);
        while self.taken < self.application.written {
            match self
                .stack
                .write((self.application.written - self.taken) as usize)
            {
                0 => break,
                bytes => self.taken += bytes as i64,
            }
        }
        if self.taken == self.application.total && !self.is_closed {
            self.stack.close();
            self.is_closed = true;
        }
    }
}

impl<S: TcpStack> Endpoint for Sender<S> {
    fn receive(&mut self, now: Nanos, packet: &Packet) {
        self.progress.on_received(packet);
        self.stack.advance(now);
        match wire::encode(packet, &mut self.buffer) {
            Ok(()) => self.stack.input(&self.buffer),
            Err(error) => self.failure = Some(error),
        }
    }

    fn transmit(&mut self, now: Nanos, out: &mut Vec<Packet>) {
        self.now = now;
        self.stack.advance(now);
        self.run_application();
        self.stack.output(&mut |bytes| match wire::decode(bytes) {
            Ok(packet) => {
                self.progress.on_sent(&packet);
                out.push(packet);
            }
            Err(error) => self.failure = Some(error),
        });
        let Progress {
            snd_una,
            snd_max,
            rwnd,
            ..
        } = self.progress;
        let allowed = rwnd.min(self.application.written - snd_una);
        self.watch.observe(now, snd_max - snd_una, allowed);
    }

    fn next_wake(&self) -> Option<Nanos> {
        let wakes = [
            self.stack.next_timer(),
            self.application.next_write(self.now),
            self.watch.deadline(),
        ];
        wakes.into_iter().flatten().min()
    }

    fn check(&self) -> Result<()> {
        match &self.failure {
            Some(error) => Err(anyhow!("a packet is malformed: {error}")),
            None => self.watch.check(),
        }
    }
}
