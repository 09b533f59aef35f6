//! What the applications need of a QUIC stack, and what a stack is set up from.

use std::net::SocketAddr;

use anyhow::Result;
use fastrand::Rng;
use whichcca_lab::Transfer;
use whichcca_lab::scenario::Conditions;
use whichcca_lab::sim::{Datagram, Ecn, Nanos, QUIC_SENDER, QuicState, RECEIVER};

use super::tls::Tls;
use crate::writer::send_buffer_bytes;

/// Room for any datagram that a stack writes.
pub const MAX_DATAGRAM_BYTES: usize = 1500;
/// The one stream: the client's first bidirectional one (RFC 9000, section 2.1).
pub const STREAM_ID: u64 = 0;

/// The data of one write: `bytes` zeros, and 16 KiB at most.
pub fn zeros(bytes: usize) -> &'static [u8] {
    static ZEROS: [u8; 1 << 14] = [0; 1 << 14];
    &ZEROS[..bytes.min(ZEROS.len())]
}

/// A datagram that a stack wants sent.
pub struct Outgoing {
    /// When the datagram is to leave. Only a stack that leaves pacing to the kernel names a
    /// later time than now.
    pub at: Nanos,
    pub ecn: Ecn,
    pub payload: Vec<u8>,
}

/// One end of one connection with one stream. Its time is that of [`super::clock`].
pub trait QuicStack {
    /// Takes a datagram from the network.
    fn input(&mut self, datagram: &Datagram) -> Result<()>;
    /// Runs the timers that are due, and appends what may be sent. A client connects at the
    /// first call.
    fn output(&mut self, out: &mut Vec<Outgoing>) -> Result<()>;
    /// When `output` next has work.
    fn next_timer(&mut self) -> Option<Nanos>;

    /// Reads what has arrived on the stream, and returns the number of bytes.
    fn read(&mut self) -> usize;
    /// Writes the start of `data` to the stream, and returns how many bytes the stack took. A
    /// client's stack takes none before its handshake is complete.
    fn write(&mut self, data: &'static [u8]) -> usize;
    /// Closes the connection.
    fn close(&mut self);
    /// The state of congestion control, while the connection is open.
    fn state(&mut self) -> Option<QuicState>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Server,
    Client,
}

impl Role {
    /// The address of this end, and that of the other.
    pub fn addresses(self) -> (SocketAddr, SocketAddr) {
        let (server, client) = (QUIC_SENDER.into(), RECEIVER.into());
        match self {
            Self::Server => (server, client),
            Self::Client => (client, server),
        }
    }
}

/// The settings of one end that all stacks share. A stack draws its further choices from `rng`.
pub struct Setup<'a> {
    pub role: Role,
    pub c: &'a Conditions,
    /// This end's algorithm: the transfer's for a server, and Cubic for a client.
    pub algorithm: &'a str,
    pub tls: &'a Tls,
    /// The length of the connection ids that this end gives out.
    pub cid_bytes: usize,
    /// Whether this end starts with datagrams of 1,200 bytes and probes for larger ones (RFC 8899).
    pub discovers_mtu: bool,
    /// This end's flow-control window, for the stream and for the connection.
    pub window_bytes: u64,
    pub rng: Rng,
}

impl<'a> Setup<'a> {
    pub fn new(role: Role, transfer: &'a Transfer, tls: &'a Tls, mut rng: Rng) -> Self {
        /// Chrome's window for a stream. A path that needs more gets more.
        const USUAL_WINDOW_BYTES: usize = 6 << 20;
        let c = &transfer.conditions;
        let ample = send_buffer_bytes(c).max(USUAL_WINDOW_BYTES) as u64;
        // Chrome's connection ids are empty and Firefox's have 3 bytes. Servers need longer ones.
        let (algorithm, cid_lengths, fixed_window) = match role {
            Role::Server => (&*transfer.algorithm, [8, 8, 8, 16, 18, 20], None),
            Role::Client => ("cubic", [0, 0, 3, 8, 8, 20], c.receive_window()),
        };
        Self {
            role,
            c,
            algorithm,
            tls,
            cid_bytes: cid_lengths[rng.usize(..cid_lengths.len())],
            discovers_mtu: rng.bool(),
            window_bytes: fixed_window.map_or(ample, u64::from),
            rng,
        }
    }

    pub fn is_server(&self) -> bool {
        self.role == Role::Server
    }

    pub fn is_bbr(&self) -> bool {
        self.algorithm.starts_with("bbr")
    }

    /// Whether a stack that can do without pacing paces. BBR always does.
    pub fn draw_pacing(&mut self) -> bool {
        self.is_bbr() || self.c.fq || self.rng.f64() < 0.6
    }

    /// The number of packets that this end acknowledges at once, if the conditions set it.
    pub fn packets_per_ack(&self) -> Option<u32> {
        let asked = if self.c.quickack {
            1
        } else {
            self.c.segments_per_ack
        };
        (asked > 0 && !self.is_server()).then_some(asked)
    }
}
