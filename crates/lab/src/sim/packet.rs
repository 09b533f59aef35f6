//! A TCP/IPv4 packet as its header fields and the length of its payload.

use anyhow::Result;
use etherparse::{IpNumber, TcpHeader, TcpOptionElement};

use super::ip::{Address, Ecn, IpHeader};

/// The bits of [`Packet::flags`], as in the TCP header.
#[allow(missing_docs, reason = "these are RFC 9293's names")]
pub mod flags {
    pub const FIN: u8 = 0x01;
    pub const SYN: u8 = 0x02;
    pub const RST: u8 = 0x04;
    pub const PSH: u8 = 0x08;
    pub const ACK: u8 = 0x10;
    pub const ECE: u8 = 0x40;
    pub const CWR: u8 = 0x80;
}

/// One packet of a connection. Its direction gives its addresses and ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Packet {
    /// The sequence number.
    pub seq: u32,
    /// The acknowledgment number.
    pub ack: u32,
    /// See [`flags`].
    pub flags: u8,
    /// The window field, before scaling.
    pub window: u16,
    /// The bytes of payload.
    pub payload: u32,
    /// If not 0, the sender's interface cuts the payload into segments of this size (TSO).
    pub segment_size: u16,
    /// The ECN field.
    pub ecn: Ecn,
    /// The IP identification.
    pub ip_id: u16,
    /// TSval and TSecr.
    pub timestamps: Option<(u32, u32)>,
    /// The edges of each SACK block, the newest first.
    pub sack: [Option<(u32, u32)>; 3],
    /// A SYN's MSS option.
    pub mss: Option<u16>,
    /// A SYN's window scale option.
    pub window_scale: Option<u8>,
    /// Whether a SYN permits SACK.
    pub sack_permitted: bool,
}

impl Packet {
    /// Whether any of these [`flags`] is set.
    pub fn has(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    /// Appends the IP and TCP headers, as sent from `src` to `dst`. The TCP checksum is 0.
    pub fn write_headers(&self, src: Address, dst: Address, out: &mut Vec<u8>) -> Result<()> {
        use TcpOptionElement::{
            MaximumSegmentSize, Noop, SelectiveAcknowledgement, SelectiveAcknowledgementPermitted,
            Timestamp, WindowScale,
        };
        let mut options = Vec::with_capacity(8);
        options.extend(self.mss.map(MaximumSegmentSize));
        if self.sack_permitted {
            options.extend([Noop, Noop, SelectiveAcknowledgementPermitted]);
        }
        if let Some((tsval, tsecr)) = self.timestamps {
            options.extend([Noop, Noop, Timestamp(tsval, tsecr)]);
        }
        if let Some(shift) = self.window_scale {
            options.extend([Noop, WindowScale(shift)]);
        }
        if let [Some(first), second, third] = self.sack {
            let blocks = SelectiveAcknowledgement(first, [second, third, None]);
            options.extend([Noop, Noop, blocks]);
        }
        let mut tcp = TcpHeader::new(src.1, dst.1, self.seq, self.window);
        tcp.acknowledgment_number = self.ack;
        [tcp.fin, tcp.syn, tcp.rst, tcp.psh] =
            [flags::FIN, flags::SYN, flags::RST, flags::PSH].map(|flag| self.has(flag));
        [tcp.ack, tcp.ece, tcp.cwr] = [flags::ACK, flags::ECE, flags::CWR].map(|f| self.has(f));
        tcp.set_options(&options)?;

        let ip = IpHeader {
            src,
            dst,
            protocol: IpNumber::TCP,
            payload_bytes: u16::try_from(tcp.header_len() as u32 + self.payload)?,
            id: self.ip_id,
            ecn: self.ecn,
        };
        ip.write(out)?;
        out.extend_from_slice(&tcp.to_bytes());
        Ok(())
    }

    /// The segments that an offloaded packet becomes on the wire, or the packet itself.
    pub(super) fn segments(self) -> impl Iterator<Item = Self> {
        let size = match self.segment_size {
            0 => self.payload.max(1),
            size => size.into(),
        };
        let count = self.payload.div_ceil(size).max(1);
        (0..count).map(move |index| {
            let only_last = if index + 1 < count {
                flags::FIN | flags::PSH
            } else {
                0
            };
            let only_first = if index > 0 { flags::CWR } else { 0 };
            Self {
                seq: self.seq.wrapping_add(index * size),
                payload: size.min(self.payload - index * size),
                flags: self.flags & !(only_last | only_first),
                ip_id: self.ip_id.wrapping_add(index as u16),
                segment_size: 0,
                ..self
            }
        })
    }
}

/// The offset of the sequence number `seq` in a stream whose first byte has `first_seq`. Sequence
/// numbers wrap, so this is the offset within 2^31 bytes of the offset `near`.
pub fn stream_offset(seq: u32, first_seq: u32, near: i64) -> i64 {
    near + i64::from(seq.wrapping_sub(first_seq.wrapping_add(near as u32)) as i32)
}
