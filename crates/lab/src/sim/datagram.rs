//! A UDP/IPv4 datagram of a QUIC connection, with its payload.

use anyhow::Result;
use etherparse::{IpEcn, IpNumber, Ipv4Header, UdpHeader};

use super::packet::Ecn;

/// The port of a QUIC server. The addresses, and the client's port, are those of TCP.
pub const QUIC_PORT: u16 = 443;
/// The Ethernet, IPv4 and UDP headers.
pub(super) const HEADER_BYTES: u32 = 14 + 20 + 8;
/// Linux's limits on the datagrams that offload handles as one: their number, and their bytes.
const MAX_SEGMENTS: usize = 64;
const MAX_BYTES: usize = 64_000;

/// One datagram, or several that offload (GSO or GRO) handles as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datagram {
    /// The UDP payload of each, one after another.
    payload: Vec<u8>,
    /// The size of each but the last, which may be shorter.
    segment_size: usize,
    /// The ECN field.
    pub ecn: Ecn,
    /// The IP identification of the first. It counts the datagrams that an end has sent.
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

    /// Appends the single datagram `next` if offload could, and tells whether it did.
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

    /// Whether it starts with a packet of the handshake (RFC 9000, section 17.2).
    pub fn has_long_header(&self) -> bool {
        self.payload.first().is_some_and(|first| first & 0x80 != 0)
    }

    /// Appends the IP and UDP headers, as sent from `src` to `dst`. The UDP checksum is 0.
    pub(super) fn write_headers(
        &self,
        src: ([u8; 4], u16),
        dst: ([u8; 4], u16),
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let udp = UdpHeader::without_ipv4_checksum(src.1, dst.1, self.payload.len())?;
        let mut ip = Ipv4Header::new(udp.length, 64, IpNumber::UDP, src.0, dst.0)?;
        ip.identification = self.ip_id;
        ip.ecn = IpEcn::try_new(self.ecn as u8)?;
        ip.header_checksum = ip.calc_header_checksum();
        out.extend_from_slice(&ip.to_bytes());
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
