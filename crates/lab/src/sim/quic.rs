//! A QUIC server and its client as the ends of the measured connection, and what they record.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use whichcca_table::AtomicFile;

use super::Endpoint;
use super::datagram::Datagram;
use super::ends::{Ends, Side};
use super::frame::Frame;
use super::ip::QUIC_SENDER;
use super::tap::EPOCH;
use super::time::{MICROSECOND, MILLISECOND, Nanos, SECOND, from_ms};
use crate::Transfer;
use crate::dataset::Outcome;

/// A QUIC sender's state, as its stack reports it. `stacks/shims/ngtcp2.c` fills in the same layout.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct QuicState {
    /// The congestion window.
    pub cwnd_bytes: u64,
    /// The bytes sent, and neither acknowledged nor declared lost.
    pub in_flight_bytes: u64,
    /// The packets declared lost so far.
    pub lost_packets: u64,
    /// The smoothed RTT.
    pub srtt: Nanos,
    /// The least RTT so far.
    pub min_rtt: Nanos,
}

/// The end of a QUIC connection that sends the data.
pub trait QuicServer: Endpoint<Datagram> {
    /// The state of congestion control, from the first request until the connection closes.
    fn state(&mut self) -> Option<QuicState>;
    /// The connection's TLS secrets, in the `SSLKEYLOGFILE` format.
    fn keylog(&self) -> Vec<u8>;
}

/// The end of a QUIC connection that asks for the data. It connects when first told to transmit.
pub trait QuicClient: Endpoint<Datagram> {
    /// The bytes that its application has read.
    fn received(&self) -> u64;
}

pub(super) struct QuicEnds {
    server: Box<dyn QuicServer>,
    client: Box<dyn QuicClient>,
    /// When the client connects, until it has.
    connect_at: Option<Nanos>,
    outgoing: Vec<Datagram>,
    /// The server's state, at most once in each `sample_interval`.
    samples: Vec<(Nanos, QuicState)>,
    sample_interval: Nanos,
}

impl QuicEnds {
    pub fn new(
        server: Box<dyn QuicServer>,
        client: Box<dyn QuicClient>,
        start: Nanos,
        rtt_ms: f64,
    ) -> Self {
        Self {
            server,
            client,
            connect_at: Some(start),
            outgoing: Vec::new(),
            samples: Vec::new(),
            sample_interval: from_ms(rtt_ms / 4.0).max(MILLISECOND),
        }
    }

    fn sample(&mut self, now: Nanos) {
        let last = self.samples.last();
        if last.is_none_or(|(time, _)| now >= time + self.sample_interval) {
            self.samples.extend(self.server.state().map(|it| (now, it)));
        }
    }

    /// Writes the secrets, and with `truth` the server's states, into the dataset's `folder`.
    pub fn write_files(&self, transfer: &Transfer, folder: &Path, truth: bool) -> Result<()> {
        let write = |name: String, content: Vec<u8>| {
            AtomicFile::write(folder.join(&name), content)
                .with_context(|| format!("cannot write {name}"))
        };
        write(transfer.keylog_file(), self.server.keylog())?;
        if truth {
            let mut table = String::from("time,cwnd_bytes,in_flight_bytes,srtt_ms,lost_packets\n");
            for (time, state) in &self.samples {
                let time = EPOCH + time;
                writeln!(
                    table,
                    "{}.{:09},{},{},{},{}",
                    time / SECOND,
                    time % SECOND,
                    state.cwnd_bytes,
                    state.in_flight_bytes,
                    to_ms(state.srtt),
                    state.lost_packets
                )?;
            }
            write(transfer.truth_file(), table.into())?;
        }
        Ok(())
    }

    /// Adds what the server's stack reported to `outcome`.
    pub fn add_figures(&self, outcome: Outcome) -> Outcome {
        let last = self.samples.last().map(|it| it.1).unwrap_or_default();
        let mut srtts: Vec<_> = self.samples.iter().map(|it| it.1.srtt).collect();
        srtts.sort_unstable();
        Outcome {
            sender_port: QUIC_SENDER.1,
            kernel_min_rtt_ms: to_ms(last.min_rtt),
            kernel_retransmits: last.lost_packets as u32,
            median_srtt_ms: srtts.get(srtts.len() / 2).copied().map(to_ms),
            ..outcome
        }
    }
}

/// Milliseconds, rounded down to whole microseconds.
fn to_ms(time: Nanos) -> f64 {
    (time / MICROSECOND) as f64 / 1e3
}

impl Ends for QuicEnds {
    fn receive(&mut self, side: Side, now: Nanos, frame: &Frame) {
        match (side, frame) {
            (Side::Sender, Frame::Udp(datagram)) => self.server.receive(now, datagram),
            (Side::Receiver, Frame::Udp(datagram)) => self.client.receive(now, datagram),
            (_, Frame::Tcp(_)) => {}
        }
    }

    fn transmit(&mut self, side: Side, now: Nanos, out: &mut Vec<Frame>) {
        self.connect_at = self.connect_at.filter(|&start| now < start);
        match side {
            Side::Sender => {
                self.server.transmit(now, &mut self.outgoing);
                self.sample(now);
            }
            Side::Receiver if self.connect_at.is_some() => {}
            Side::Receiver => self.client.transmit(now, &mut self.outgoing),
        }
        out.extend(self.outgoing.drain(..).map(Frame::Udp));
    }

    fn next_wake(&self, side: Side) -> Option<Nanos> {
        match side {
            Side::Sender => self.server.next_wake(),
            Side::Receiver => self.connect_at.or_else(|| self.client.next_wake()),
        }
    }

    fn received(&self) -> u64 {
        self.client.received()
    }

    fn check(&self) -> Result<()> {
        self.server.check().context("the server")?;
        self.client.check().context("the client")
    }
}
