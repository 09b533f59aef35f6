//! Between the simulator's packets and the IPv4 bytes that the stacks read and write.

use anyhow::Result;
use etherparse::{Ipv4HeaderSlice, TcpHeaderSlice, TcpOptionElement};
use whichcca_lab::sim::{Ecn, Packet, RECEIVER, SENDER};

/// Where the flags are in the TCP header.
const FLAGS_OFFSET: usize = 13;

/// Replaces `bytes` with the receiver's `packet`, whose payload is zeros.
pub fn encode(packet: &Packet, bytes: &mut Vec<u8>) -> Result<()> {
    bytes.clear();
    packet.write_headers(RECEIVER, SENDER, bytes)?;
    bytes.resize(bytes.len() + packet.payload as usize, 0);
    Ok(())
}

/// Reads a packet from its headers; the payload need not follow.
pub fn decode(bytes: &[u8]) -> Result<Packet> {
    let ip = Ipv4HeaderSlice::from_slice(bytes)?;
    let tcp = TcpHeaderSlice::from_slice(&bytes[ip.slice().len()..])?;
    let mut packet = Packet {
        seq: tcp.sequence_number(),
        ack: tcp.acknowledgment_number(),
        flags: tcp.slice()[FLAGS_OFFSET],
        window: tcp.window_size(),
        payload: u32::from(ip.payload_len()?) - tcp.slice().len() as u32,
        ecn: [Ecn::NotEct, Ecn::Ect1, Ecn::Ect0, Ecn::Ce][usize::from(ip.ecn().value())],
        ip_id: ip.identification(),
        ..Packet::default()
    };
    for option in tcp.options_iterator() {
        match option? {
            TcpOptionElement::MaximumSegmentSize(mss) => packet.mss = Some(mss),
            TcpOptionElement::WindowScale(shift) => packet.window_scale = Some(shift),
            TcpOptionElement::SelectiveAcknowledgementPermitted => packet.sack_permitted = true,
            TcpOptionElement::Timestamp(tsval, tsecr) => packet.timestamps = Some((tsval, tsecr)),
            // The receiver's requests are never lost, so there is nothing to SACK.
            TcpOptionElement::SelectiveAcknowledgement(..) | TcpOptionElement::Noop => {}
        }
    }
    Ok(packet)
}
