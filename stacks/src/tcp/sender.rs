//! A stack with the lab's sending application on top, as an end of the simulated connection.

use anyhow::{Error, Result, anyhow};
use whichcca_lab::Transfer;
use whichcca_lab::sim::{Endpoint, Nanos, Packet, flags, stream_offset};

use super::stack::TcpStack;
use super::stall::StallWatch;
use super::wire;
use crate::writer::Writer;

/// The connection as its packets show it. `snd_una` and `snd_max` are offsets into the stream.
#[derive(Default)]
struct ConnectionState {
    /// The sequence number of the stream's first byte.
    first_seq: u32,
    snd_una: i64,
    snd_max: i64,
    window_scale: u8,
    rwnd: i64,
}

impl ConnectionState {
    fn offset(&self, seq: u32) -> i64 {
        stream_offset(seq, self.first_seq, self.snd_una)
    }

    fn on_sent(&mut self, packet: &Packet) {
        if packet.has(flags::SYN) {
            self.first_seq = packet.seq.wrapping_add(1);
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
    writer: Writer,
    is_closed: bool,
    state: ConnectionState,
    watch: StallWatch,
    buffer: Vec<u8>,
    failure: Option<Error>,
}

impl<S: TcpStack> Sender<S> {
    pub fn new(stack: S, transfer: &Transfer) -> Self {
        Self {
            stack,
            writer: Writer::new(&transfer.conditions),
            is_closed: false,
            state: ConnectionState::default(),
            watch: StallWatch::new(transfer),
            buffer: Vec::new(),
            failure: None,
        }
    }

    fn run_application(&mut self, now: Nanos) {
        self.writer.on_read(self.stack.read());
        self.writer
            .write(now, self.state.snd_una, |bytes| self.stack.write(bytes));
        if self.writer.is_done() && !self.is_closed {
            self.stack.close();
            self.is_closed = true;
        }
    }
}

impl<S: TcpStack> Endpoint for Sender<S> {
    fn receive(&mut self, now: Nanos, packet: &Packet) {
        self.state.on_received(packet);
        self.stack.advance(now);
        match wire::encode(packet, &mut self.buffer) {
            Ok(()) => self.stack.input(&self.buffer),
            Err(error) => self.failure = Some(error),
        }
    }

    fn transmit(&mut self, now: Nanos, out: &mut Vec<Packet>) {
        self.stack.advance(now);
        self.run_application(now);
        self.stack.output(&mut |bytes| match wire::decode(bytes) {
            Ok(packet) => {
                self.state.on_sent(&packet);
                out.push(packet);
            }
            Err(error) => self.failure = Some(error),
        });
        let ConnectionState {
            snd_una,
            snd_max,
            rwnd,
            ..
        } = self.state;
        let allowed = rwnd.min(self.writer.written() - snd_una);
        self.watch.observe(now, snd_max - snd_una, allowed);
    }

    fn next_wake(&self) -> Option<Nanos> {
        let wakes = [
            self.stack.next_timer(),
            self.writer.next_write(),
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
