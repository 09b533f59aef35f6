//! What TCP and QUIC share on the wire: the two ends' addresses, and the IPv4 header.

use anyhow::Result;
use etherparse::{IpEcn, IpNumber, Ipv4Header};

/// An IPv4 address and a port.
pub type Address = ([u8; 4], u16);

/// The measured TCP sender, which is the server.
pub const SENDER: Address = ([192, 0, 2, 1], 5000);
/// The measured QUIC server.
pub const QUIC_SENDER: Address = (SENDER.0, 443);
/// The measured receiver, which connects.
pub const RECEIVER: Address = ([192, 0, 2, 2], 40000);

const TTL: u8 = 64;

/// The ECN field of the IP header (RFC 3168, section 5).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are RFC 3168's names")]
pub enum Ecn {
    #[default]
    NotEct = 0,
    Ect1 = 1,
    Ect0 = 2,
    Ce = 3,
}

/// The fields of an IPv4 header that differ between packets.
pub(super) struct IpHeader {
    pub src: Address,
    pub dst: Address,
    pub protocol: IpNumber,
    /// The bytes after this header.
    pub payload_bytes: u16,
    pub id: u16,
    pub ecn: Ecn,
}

impl IpHeader {
    pub fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        let mut ip = Ipv4Header::new(
            self.payload_bytes,
            TTL,
            self.protocol,
            self.src.0,
            self.dst.0,
        )?;
        ip.identification = self.id;
        ip.ecn = IpEcn::try_new(self.ecn as u8)?;
        ip.header_checksum = ip.calc_header_checksum();
        out.extend_from_slice(&ip.to_bytes());
        Ok(())
    }
}
