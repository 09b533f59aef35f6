//! Writes captured packets as classic pcap with nanosecond times.

use std::io::{self, Write};

use whichcca_capture::build::{CaptureWriter, Format};

use crate::{LinkType, Packet};

/// Writes packets as a pcap stream. It makes small writes, so give it a buffered writer.
pub struct PcapWriter<W> {
    writer: CaptureWriter<W>,
    link_type: LinkType,
}

impl<W: Write> PcapWriter<W> {
    /// Writes the file header.
    pub fn new(out: W, link_type: LinkType, snap_length: u32) -> io::Result<Self> {
        let link = link_type.into();
        let writer = CaptureWriter::with_snap_len(out, Format::PcapNanos, link, snap_length)?;
        Ok(Self { writer, link_type })
    }

    /// Appends one packet.
    pub fn write(&mut self, packet: &Packet<'_>) -> io::Result<()> {
        self.writer.write(packet.record(self.link_type))
    }

    /// The output.
    pub fn get_ref(&self) -> &W {
        self.writer.get_ref()
    }

    /// The output, to flush it.
    pub fn get_mut(&mut self) -> &mut W {
        self.writer.get_mut()
    }

    /// Returns the output without flushing it.
    pub fn into_inner(self) -> W {
        self.writer.into_inner()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_keeps_its_nanoseconds_and_both_lengths() {
        let mut pcap = PcapWriter::new(Vec::new(), LinkType::Ethernet, 96).unwrap();
        let packet = Packet {
            time_ns: 2_000_000_007,
            length: 256,
            data: &[0xaa, 0xbb],
        };
        pcap.write(&packet).unwrap();
        let bytes = pcap.into_inner();
        assert_eq!(bytes[..8], [0x4d, 0x3c, 0xb2, 0xa1, 2, 0, 4, 0]);
        assert_eq!(bytes[16..24], [96, 0, 0, 0, 1, 0, 0, 0]);
        assert_eq!(
            bytes[24..],
            [2, 0, 0, 0, 7, 0, 0, 0, 2, 0, 0, 0, 0, 1, 0, 0, 0xaa, 0xbb]
        );
    }
}
