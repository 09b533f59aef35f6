//! The two ends of a connection: how they connect, write and read.
//!
//! Each end is a thread that stays inside one system call for as long as it can. A transfer is
//! ended by shutting its sockets down, which makes those calls fail.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use libc::{MSG_WAITALL, SOL_SOCKET, SOL_TCP};
use nix::sys::memfd::{MFdFlags, memfd_create};
use socket2::{Domain, Socket, Type};

use super::network::{Host, Network};
use super::sockets::{discard, set_option};
use crate::scenario::{Conditions, REQUEST_BYTES};

const ZEROS_BYTES: u64 = 4 << 20;
const REQUEST: &[u8] = &[0; REQUEST_BYTES as usize];

pub(super) fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds.max(0.0))
}

/// The payload, in a file so that `sendfile` can send it without a copy.
pub(super) struct Zeros(File);

impl Zeros {
    pub(super) fn new() -> Result<Self> {
        let file = File::from(memfd_create("zeros", MFdFlags::MFD_CLOEXEC)?);
        nix::fcntl::posix_fallocate(&file, 0, ZEROS_BYTES as i64)?;
        Ok(Self(file))
    }

    fn send(&self, socket: &Socket, mut bytes: u64) -> io::Result<()> {
        while bytes > 0 {
            let length = (bytes.min(ZEROS_BYTES) as usize).try_into().ok();
            bytes -= socket.sendfile(&self.0, 0, length)? as u64;
        }
        Ok(())
    }
}

/// Copies the payload into the socket, for a transfer with a fixed send buffer. `sendfile` would
/// overfill the buffer, as Linux does not check it when adding to a packet that is not yet full.
fn write_zeros(mut socket: &Socket, mut bytes: u64) -> io::Result<()> {
    static BLOCK: [u8; 1 << 17] = [0; 1 << 17];
    while bytes > 0 {
        let length = bytes.min(BLOCK.len() as u64);
        socket.write_all(&BLOCK[..length as usize])?;
        bytes -= length;
    }
    Ok(())
}

/// Both ends of a TCP connection.
pub(super) struct Connection {
    pub sender: Socket,
    pub receiver: Socket,
}

pub(super) fn set_algorithm(socket: &Socket, name: &str) -> Result<()> {
    socket
        .set_tcp_congestion(name.as_bytes())
        .with_context(|| format!("cannot choose {name}"))
}

pub(super) fn confirm_algorithm(socket: &Socket, name: &str) -> Result<()> {
    let found = socket.tcp_congestion()?;
    let found = String::from_utf8_lossy(&found);
    let found = found.trim_end_matches('\0');
    ensure!(found == name, "the sender ran {found}, not {name}");
    Ok(())
}

/// A log-uniform factor within `spread` either way, scaled to a mean of 1.
fn vary(spread: f64, rng: &mut Rng) -> f64 {
    if spread == 1.0 {
        return 1.0;
    }
    let mean = (spread - 1.0 / spread) / (2.0 * spread.ln());
    spread.powf(2.0 * rng.f64() - 1.0) / mean
}

fn await_bytes(socket: &Socket, mut bytes: u64) -> io::Result<()> {
    while bytes > 0 {
        match discard(socket, bytes, MSG_WAITALL)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            taken => bytes -= taken,
        }
    }
    Ok(())
}

impl Connection {
    /// Connects to `port`, on the sender unless it is an upload.
    pub(super) fn open(
        network: &Network,
        c: &Conditions,
        algorithm: &str,
        port: u16,
    ) -> Result<Self> {
        let socket = |host| -> Result<_> {
            network.enter(host)?;
            Ok(Socket::new(
                if c.ipv6 { Domain::IPV6 } else { Domain::IPV4 },
                Type::STREAM,
                None,
            )?)
        };
        // An accepted socket inherits all these options from its listener.
        let (sender, receiver) = (socket(Host::Sender)?, socket(Host::Receiver)?);
        set_algorithm(&sender, algorithm)?;
        if algorithm == "dctcp" {
            // DCTCP needs the receiver to echo each mark.
            set_algorithm(&receiver, algorithm)?;
        }
        sender.set_tcp_nodelay(!c.nagle)?;
        receiver.set_tcp_nodelay(true)?;
        if c.pacing_share > 0.0 {
            let cap = (c.pacing_share * c.payload_per_second()) as u32;
            set_option(&sender, SOL_SOCKET, libc::SO_MAX_PACING_RATE, cap)?;
        }
        // Data queued far ahead of the window would be work thrown away.
        set_option(&sender, SOL_TCP, libc::TCP_NOTSENT_LOWAT, 400 * c.mss)?;
        if let Some(bytes) = c.send_buffer() {
            // The kernel doubles the size that it is given (socket(7)).
            set_option(&sender, SOL_SOCKET, libc::SO_SNDBUFFORCE, bytes / 2)?;
        }
        if let Some(bytes) = c.receive_window() {
            set_option(&receiver, SOL_SOCKET, libc::SO_RCVBUFFORCE, bytes)?;
            set_option(&receiver, SOL_TCP, libc::TCP_WINDOW_CLAMP, bytes)?;
        }
        if c.segments_per_ack > 0 {
            // The guest kernel reads the mark this way; see `STRETCH_ACKS` in kernel/edits.rs.
            receiver.set_mark(c.ack_delay_ms << 24 | ((c.segments_per_ack - 1) * c.mss))?;
        }

        let (server, listener, client) = if c.upload {
            (Host::Receiver, receiver, sender)
        } else {
            (Host::Sender, sender, receiver)
        };
        listener.bind(&SocketAddr::new(server.address(c.ipv6), port).into())?;
        listener.listen(1)?;
        client
            .connect(&listener.local_addr()?)
            .context("cannot connect")?;
        // The request also completes a handshake whose last ACK was lost.
        client.send(REQUEST)?;
        let (accepted, _) = listener.accept()?;
        await_bytes(&accepted, REQUEST.len() as u64)?;
        let (sender, receiver) = if c.upload {
            (client, accepted)
        } else {
            (accepted, client)
        };
        confirm_algorithm(&sender, algorithm)?;
        Ok(Self { sender, receiver })
    }

    /// The measured sender: a chunk for each request, in one piece or in timed writes.
    pub(super) fn write(&self, c: &Conditions, zeros: &Zeros, mut rng: Rng) -> io::Result<()> {
        let send = |bytes| {
            if c.sndbuf_bdp > 0.0 {
                write_zeros(&self.sender, bytes)
            } else {
                zeros.send(&self.sender, bytes)
            }
        };
        let mut left = c.total_bytes();
        let mut granted = c.credit_bytes().map_or(1, |_| c.credit_portions);
        loop {
            let mut chunk = c.chunk_bytes().saturating_mul(granted.into()).min(left);
            left -= chunk;
            loop {
                let timed = (c.bytes_per_write() * vary(c.write_spread, &mut rng)).ceil() as u64;
                if timed == 0 || chunk <= timed {
                    break;
                }
                send(timed)?;
                chunk -= timed;
                sleep(seconds(
                    c.write_interval_ms / 1e3 * vary(c.write_spread, &mut rng),
                ));
            }
            send(chunk)?;
            if left == 0 {
                return self.sender.shutdown(std::net::Shutdown::Write);
            }
            await_bytes(&self.sender, REQUEST.len() as u64)?;
            granted = 1;
        }
    }

    /// The measured receiver: reads each chunk, eagerly or now and then, and asks for the next.
    pub(super) fn read(&self, c: &Conditions, mut rng: Rng) -> io::Result<()> {
        let interval_s = c.read_interval_ms / 1e3;
        let mut left = c.total_bytes();
        loop {
            let mut chunk = c.chunk_bytes().min(left);
            left -= chunk;
            if let Some(bytes) = c.receive_window() {
                // Linux 6.12 replaces the clamp when it has seen how large the segments are.
                let first = chunk.min(2 * u64::from(c.mss));
                await_bytes(&self.receiver, first)?;
                chunk -= first;
                set_option(&self.receiver, SOL_TCP, libc::TCP_WINDOW_CLAMP, bytes)?;
            }
            while interval_s > 0.0 && chunk > 0 {
                sleep(seconds(interval_s));
                match discard(&self.receiver, chunk.min(c.read_bytes()), 0)? {
                    0 => return Err(ErrorKind::UnexpectedEof.into()),
                    taken => chunk -= taken,
                }
            }
            await_bytes(&self.receiver, chunk)?;
            if left == 0 {
                discard(&self.receiver, 1, 0)?;
                return self.receiver.shutdown(std::net::Shutdown::Write);
            }
            if c.credit_bdp == 0.0 {
                sleep(seconds(c.pause_s * (0.5 + rng.f64())));
            }
            self.receiver.send(REQUEST)?;
        }
    }

    /// A rival's sender: without end, or in turns of its fair share.
    pub(super) fn write_as_rival(
        &self,
        c: &Conditions,
        zeros: &Zeros,
        mut rng: Rng,
    ) -> io::Result<()> {
        if c.rival_turn_s == 0.0 {
            return zeros.send(&self.sender, u64::MAX);
        }
        // So that a turn's rest starts when its data has left.
        set_option(&self.sender, SOL_TCP, libc::TCP_NOTSENT_LOWAT, 16 * c.mss)?;
        let turn = c.rival_turn_s * c.payload_per_second() / f64::from(c.rivals + 1);
        loop {
            zeros.send(&self.sender, (turn * (0.5 + rng.f64())).ceil() as u64)?;
            sleep(seconds(c.rival_turn_s * (0.5 + rng.f64())));
        }
    }

    pub(super) fn read_as_rival(&self) -> io::Result<()> {
        await_bytes(&self.receiver, u64::MAX)
    }

    /// Wakes both ends, and makes the sockets vanish when closed.
    pub(super) fn abort(&self) {
        for socket in [&self.sender, &self.receiver] {
            // These fail only if the connection has ended already.
            let _ = socket.set_linger(Some(Duration::ZERO));
            let _ = socket.shutdown(std::net::Shutdown::Both);
        }
    }
}
