//! Writes classic pcap with nanosecond times (draft-ietf-opsawg-pcap).

use std::io::{self, Write};

use crate::{LinkType, Packet};

const NANOSECOND_MAGIC: u32 = 0xa1b2_3c4d;
/// Major version 2 and minor version 4, as one little-endian word.
const VERSION: u32 = 0x0004_0002;

/// Writes packets as a pcap stream. It makes small writes, so give it a buffered writer.
pub struct PcapWriter<W> {
    out: W,
}

impl<W: Write> PcapWriter<W> {
    /// Writes the file header.
    pub fn new(mut out: W, link_type: LinkType, snap_length: u32) -> io::Result<Self> {
        let header = [
            NANOSECOND_MAGIC,
            VERSION,
            0,
            0,
            snap_length,
            link_type as u32,
        ];
        out.write_all(header.map(u32::to_le_bytes).as_flattened())?;
        Ok(Self { out })
    }

    /// Appends one packet.
    pub fn write(&mut self, packet: &Packet<'_>) -> io::Result<()> {
        let header = [
            (packet.time_ns / 1_000_000_000) as u32,
            (packet.time_ns % 1_000_000_000) as u32,
            packet.data.len() as u32,
            packet.length,
        ];
        self.out
            .write_all(header.map(u32::to_le_bytes).as_flattened())?;
        self.out.write_all(packet.data)
    }

    /// The writer.
    pub fn get_ref(&self) -> &W {
        &self.out
    }

    /// The writer, to flush it.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Gives the writer back, without flushing it.
    pub fn into_inner(self) -> W {
        self.out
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
