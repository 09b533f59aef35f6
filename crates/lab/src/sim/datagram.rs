//! A UDP/IPv4 datagram of a QUIC connection, with its payload.

use anyhow::Result;
use etherparse::{IpNumber, UdpHeader};

use super::ip::{Address, Ecn, IpHeader};

/// The Ethernet, IPv4 and UDP headers.
pub(super) const HEADER_BYTES: u32 = 14 + 20 + 8;
/// The most datagrams that Linux's GRO joins (`UDP_GRO_CNT_MAX`).
const MAX_SEGMENTS: usize = 64;
/// The most payload that offload joins, which leaves room for headers in an IP packet of 64 KiB.
const MAX_BYTES: usize = 64_000;

/// One datagram, or several that offload (GSO or GRO) handles as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datagram {
    /// The datagrams' payloads, one after another.
    payload: Vec<u8>,
    /// The size of each datagram's payload. The last may be shorter.
    segment_size: usize,
    /// The ECN field.
    pub ecn: Ecn,
    /// The first datagram's IP identification. Each end numbers its datagrams in a row.
    pub ip_id: u16,
}

impl Datagram {
    /// A single datagram.
    pub fn new(payload: Vec<u8>, ecn: Ecn, ip_id: u16) -> Self {
        Self {
            segment_size: payload.len().max(1),
            payload,
            ecn,
            ip_id,
        }
    }

    /// The UDP payload.
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// The number of datagrams on the wire.
    pub fn segment_count(&self) -> usize {
        self.payload.len().div_ceil(self.segment_size)
    }

    /// The datagrams on the wire.
    pub fn segments(&self) -> impl Iterator<Item = Self> {
        let payloads = self.payload.chunks(self.segment_size).zip(0..);
        payloads.map(|(it, index)| Self::new(it.into(), self.ecn, self.ip_id.wrapping_add(index)))
    }

    /// Appends the single datagram `next` if offload could join it on. Returns whether it did.
    pub fn append(&mut self, next: &Self) -> bool {
        let fits = self.payload.len().is_multiple_of(self.segment_size)
            && next.payload.len() <= self.segment_size
            && next.ecn == self.ecn
            && next.ip_id == self.ip_id.wrapping_add(self.segment_count() as u16)
            && self.segment_count() < MAX_SEGMENTS
            && self.payload.len() + next.payload.len() <= MAX_BYTES;
        if fits {
            self.payload.extend_from_slice(&next.payload);
        }
        fits
    }

    /// Whether the first QUIC packet has a long header, as those of the handshake do
    /// (RFC 9000, section 17.2).
    pub fn has_long_header(&self) -> bool {
        self.payload.first().is_some_and(|first| first & 0x80 != 0)
    }

    /// Appends the IP and UDP headers, as sent from `src` to `dst`. The UDP checksum is 0.
    pub(super) fn write_headers(
        &self,
        src: Address,
        dst: Address,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let udp = UdpHeader::without_ipv4_checksum(src.1, dst.1, self.payload.len())?;
        let ip = IpHeader {
            src,
            dst,
            protocol: IpNumber::UDP,
            payload_bytes: udp.length,
            id: self.ip_id,
            ecn: self.ecn,
        };
        ip.write(out)?;
        out.extend_from_slice(&udp.to_bytes());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn datagram(bytes: usize, ip_id: u16) -> Datagram {
        Datagram::new(vec![ip_id as u8; bytes], Ecn::NotEct, ip_id)
    }

    #[test]
    fn offload_joins_equal_datagrams_up_to_a_shorter_one_and_splits_them_again() {
        let mut joined = datagram(1200, 1);
        assert!(!joined.append(&datagram(1300, 2)), "a longer one");
        assert!(!joined.append(&datagram(1200, 3)), "one after a loss");
        assert!(joined.append(&datagram(1200, 2)));
        assert!(joined.append(&datagram(50, 3)));
        assert!(!joined.append(&datagram(50, 4)), "one after a shorter one");
        let sent = [datagram(1200, 1), datagram(1200, 2), datagram(50, 3)];
        assert_eq!(Vec::from_iter(joined.segments()), sent);
    }
}
