//! Writes the packets that pass one place into a compressed capture.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};
use whichcca_live::{LinkType, PcapWriter};
use zstd::stream::write::Encoder;

use super::datagram::{Datagram, QUIC_PORT};
use super::frame::Frame;
use super::packet::{Nanos, Packet, RECEIVER, SECOND, SENDER};
use crate::Transfer;

/// Ethernet, IPv4 and the longest TCP header.
const TCP_SNAP_LENGTH: u32 = 14 + 20 + 60;
/// tcpdump's default, which keeps whole packets.
const QUIC_SNAP_LENGTH: u32 = 262_144;
/// What is kept of a QUIC server's data. It includes the sample that unmasks the packet number
/// (RFC 9001, section 5.4.2).
const QUIC_CUT_LENGTH: usize = 128;
/// Two locally administered addresses, and IPv4's EtherType.
const ETHERNET: [u8; 14] = [2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 1, 0x08, 0x00];
/// The capture's clock when the simulation begins: the year 2001.
pub(super) const EPOCH: Nanos = 1_000_000_000 * SECOND;
/// Packets are sorted by time and written when about this many are waiting.
const WAITING: usize = 1 << 14;

/// Which end sent a packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Sender = 0,
    Receiver = 1,
}

/// A packet that waits to be written.
enum Seen {
    Tcp(Side, Packet),
    /// The bytes to keep, and the length of the whole frame.
    Udp(Vec<u8>, u32),
}

pub(super) struct Capture {
    pcap: PcapWriter<BufWriter<Encoder<'static, File>>>,
    waiting: Vec<(Nanos, Seen)>,
    whole_packets: bool,
    flush_at: usize,
}

impl Capture {
    pub fn create(path: &Path, transfer: &Transfer) -> Result<Self> {
        let file =
            File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
        let out = BufWriter::with_capacity(1 << 17, Encoder::new(file, 1)?);
        let snap_length = if transfer.stack.is_quic() {
            QUIC_SNAP_LENGTH
        } else {
            TCP_SNAP_LENGTH
        };
        Ok(Self {
            pcap: PcapWriter::new(out, LinkType::Ethernet, snap_length)?,
            waiting: Vec::new(),
            whole_packets: transfer.conditions.whole_packets,
            flush_at: WAITING,
        })
    }

    /// Notes, at `now`, a packet that passes then or at the later `time`.
    pub fn record(&mut self, now: Nanos, time: Nanos, from: Side, frame: &Frame) -> Result<()> {
        let seen = match frame {
            Frame::Tcp(packet) => Seen::Tcp(from, *packet),
            Frame::Udp(datagram) => self.keep(from, datagram)?,
        };
        self.waiting.push((time, seen));
        if self.waiting.len() >= self.flush_at {
            self.write_until(now)?;
            self.flush_at = self.waiting.len() + WAITING;
        }
        Ok(())
    }

    fn keep(&self, from: Side, datagram: &Datagram) -> Result<Seen> {
        let (server, mut frame) = ((SENDER.0, QUIC_PORT), ETHERNET.to_vec());
        match from {
            Side::Sender => datagram.write_headers(server, RECEIVER, &mut frame)?,
            Side::Receiver => datagram.write_headers(RECEIVER, server, &mut frame)?,
        }
        let mut payload = datagram.payload();
        let length = (frame.len() + payload.len()) as u32;
        if from == Side::Sender && !self.whole_packets && !datagram.has_long_header() {
            payload = &payload[..payload.len().min(QUIC_CUT_LENGTH - frame.len())];
        }
        frame.extend_from_slice(payload);
        Ok(Seen::Udp(frame, length))
    }

    fn write_until(&mut self, end: Nanos) -> Result<()> {
        self.waiting.sort_by_key(|&(time, ..)| time);
        let due = self.waiting.partition_point(|&(time, ..)| time <= end);
        let mut headers = ETHERNET.to_vec();
        for (time, seen) in self.waiting.drain(..due) {
            let (data, length) = match &seen {
                Seen::Tcp(from, packet) => {
                    headers.truncate(ETHERNET.len());
                    match from {
                        Side::Sender => packet.write_headers(SENDER, RECEIVER, &mut headers)?,
                        Side::Receiver => packet.write_headers(RECEIVER, SENDER, &mut headers)?,
                    }
                    (&headers, headers.len() as u32 + packet.payload)
                }
                Seen::Udp(kept, length) => (kept, *length),
            };
            self.pcap.write(&whichcca_live::Packet {
                time_ns: (EPOCH + time) as u64,
                length,
                data,
            })?;
        }
        Ok(())
    }

    /// Completes the file with the packets up to `end`.
    pub fn finish(mut self, end: Nanos) -> Result<()> {
        self.write_until(end)?;
        let encoder = self.pcap.into_inner().into_inner();
        encoder.map_err(|error| error.into_error())?.finish()?;
        Ok(())
    }
}
