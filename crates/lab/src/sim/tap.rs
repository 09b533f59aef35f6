//! Writes the headers that pass one place into a compressed capture.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};
use whichcca_live::{LinkType, PcapWriter};
use zstd::stream::write::Encoder;

use super::packet::{Nanos, Packet, RECEIVER, SECOND, SENDER};

/// Ethernet, IPv4 and the longest TCP header.
const SNAP_LENGTH: u32 = 14 + 20 + 60;
/// Two locally administered addresses, and IPv4's EtherType.
const ETHERNET: [u8; 14] = [2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 1, 0x08, 0x00];
/// The capture's clock when the simulation begins: the year 2001.
const EPOCH: Nanos = 1_000_000_000 * SECOND;
/// Packets are sorted by time and written when about this many are waiting.
const WAITING: usize = 1 << 14;

/// Which end sent a packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Sender = 0,
    Receiver = 1,
}

pub(super) struct Capture {
    pcap: PcapWriter<BufWriter<Encoder<'static, File>>>,
    waiting: Vec<(Nanos, Side, Packet)>,
    flush_at: usize,
}

impl Capture {
    pub fn create(path: &Path) -> Result<Self> {
        let file =
            File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
        let out = BufWriter::with_capacity(1 << 17, Encoder::new(file, 1)?);
        Ok(Self {
            pcap: PcapWriter::new(out, LinkType::Ethernet, SNAP_LENGTH)?,
            waiting: Vec::new(),
            flush_at: WAITING,
        })
    }

    /// Notes, at `now`, a packet that passes then or at the later `time`.
    pub fn record(&mut self, now: Nanos, time: Nanos, from: Side, packet: &Packet) -> Result<()> {
        self.waiting.push((time, from, *packet));
        if self.waiting.len() >= self.flush_at {
            self.write_until(now)?;
            self.flush_at = self.waiting.len() + WAITING;
        }
        Ok(())
    }

    fn write_until(&mut self, end: Nanos) -> Result<()> {
        self.waiting.sort_by_key(|&(time, ..)| time);
        let due = self.waiting.partition_point(|&(time, ..)| time <= end);
        let mut frame = ETHERNET.to_vec();
        for (time, from, packet) in self.waiting.drain(..due) {
            frame.truncate(ETHERNET.len());
            match from {
                Side::Sender => packet.write_headers(SENDER, RECEIVER, &mut frame)?,
                Side::Receiver => packet.write_headers(RECEIVER, SENDER, &mut frame)?,
            }
            self.pcap.write(&whichcca_live::Packet {
                time_ns: (EPOCH + time) as u64,
                length: frame.len() as u32 + packet.payload,
                data: &frame,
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
