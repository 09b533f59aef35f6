//! Writes the packets that pass one place into a compressed capture.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};
use whichcca_live::{LinkType, PcapWriter};
use zstd::stream::write::Encoder;

use super::datagram::Datagram;
use super::ends::Side;
use super::frame::Frame;
use super::ip::{QUIC_SENDER, RECEIVER, SENDER};
use super::packet::Packet;
use super::time::{Nanos, SECOND};
use crate::Transfer;

/// Ethernet, IPv4 and the longest TCP header.
const TCP_SNAP_LENGTH: u32 = 14 + 20 + 60;
/// tcpdump's default, which keeps whole packets.
const QUIC_SNAP_LENGTH: u32 = 262_144;
/// The bytes kept of a frame with a QUIC server's data. They include the sample that unmasks the
/// packet number (RFC 9001, section 5.4.2).
const QUIC_CUT_LENGTH: usize = 128;
/// Two locally administered addresses, and IPv4's EtherType.
const ETHERNET: [u8; 14] = [2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 1, 0x08, 0x00];
/// The capture's clock when the simulation begins: the year 2001.
pub(super) const EPOCH: Nanos = 1_000_000_000 * SECOND;
/// Packets are sorted by time and written when about this many are waiting.
const SORT_BATCH: usize = 1 << 14;

/// A packet that waits to be written.
enum Record {
    Tcp(Side, Packet),
    Udp { captured: Vec<u8>, wire_length: u32 },
}

pub(super) struct Capture {
    pcap: PcapWriter<BufWriter<Encoder<'static, File>>>,
    waiting: Vec<(Nanos, Record)>,
    whole_packets: bool,
    /// The number of waiting packets at which those that are due are written.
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
            flush_at: SORT_BATCH,
        })
    }

    /// Records a packet that passes the tap at `time`, which is `now` or later.
    pub fn record(&mut self, now: Nanos, time: Nanos, from: Side, frame: &Frame) -> Result<()> {
        let record = match frame {
            Frame::Tcp(packet) => Record::Tcp(from, *packet),
            Frame::Udp(datagram) => self.udp_record(from, datagram)?,
        };
        self.waiting.push((time, record));
        if self.waiting.len() >= self.flush_at {
            self.write_until(now)?;
            self.flush_at = self.waiting.len() + SORT_BATCH;
        }
        Ok(())
    }

    /// The datagram's frame, cut to the length that the capture keeps.
    fn udp_record(&self, from: Side, datagram: &Datagram) -> Result<Record> {
        let mut frame = ETHERNET.to_vec();
        match from {
            Side::Sender => datagram.write_headers(QUIC_SENDER, RECEIVER, &mut frame)?,
            Side::Receiver => datagram.write_headers(RECEIVER, QUIC_SENDER, &mut frame)?,
        }
        let mut payload = datagram.payload();
        let wire_length = (frame.len() + payload.len()) as u32;
        if from == Side::Sender && !self.whole_packets && !datagram.has_long_header() {
            payload = &payload[..payload.len().min(QUIC_CUT_LENGTH - frame.len())];
        }
        frame.extend_from_slice(payload);
        Ok(Record::Udp {
            captured: frame,
            wire_length,
        })
    }

    fn write_until(&mut self, end: Nanos) -> Result<()> {
        self.waiting.sort_by_key(|&(time, ..)| time);
        let due = self.waiting.partition_point(|&(time, ..)| time <= end);
        let mut headers = ETHERNET.to_vec();
        for (time, record) in self.waiting.drain(..due) {
            let (data, length) = match &record {
                Record::Tcp(from, packet) => {
                    headers.truncate(ETHERNET.len());
                    match from {
                        Side::Sender => packet.write_headers(SENDER, RECEIVER, &mut headers)?,
                        Side::Receiver => packet.write_headers(RECEIVER, SENDER, &mut headers)?,
                    }
                    (&headers, headers.len() as u32 + packet.payload)
                }
                Record::Udp {
                    captured,
                    wire_length,
                } => (captured, *wire_length),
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
