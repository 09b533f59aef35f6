//! The packets that the relay hands back to the host.

use std::net::IpAddr;

use etherparse::{IpNumber, Ipv4Header, Ipv6Header, TcpHeader, TcpHeaderSlice, TcpOptionElement};

/// The hop limit that marks a relayed packet. No router forwards a packet with it.
pub(crate) const RELAYED_HOP_LIMIT: u8 = 0;

/// A server that announces a tiny MSS cannot make the relay split packets finer than this.
const MIN_PAYLOAD: usize = 48;

/// Where the hop limit is in an IP header.
pub(crate) fn hop_limit_offset(address: IpAddr) -> usize {
    if address.is_ipv4() { 8 } else { 7 }
}

/// The MSS option of a TCP segment, if that is a SYN.
pub(crate) fn mss_of_syn(segment: &[u8]) -> Option<usize> {
    let header = TcpHeaderSlice::from_slice(segment).ok()?;
    let mut options = header.syn().then(|| header.options_iterator())?;
    options.find_map(|option| match option {
        Ok(TcpOptionElement::MaximumSegmentSize(mss)) => Some(mss.into()),
        _ => None,
    })
}

/// Makes marked IP packets of a TCP segment, with at most `mss` bytes of options and payload each.
/// Offload joins segments, and a bottleneck must delay and drop them one by one.
pub(crate) fn split(segment: &[u8], from: IpAddr, to: IpAddr, mss: usize) -> Option<Vec<Vec<u8>>> {
    let (header, payload) = TcpHeader::from_slice(segment).ok()?;
    let mss = mss.saturating_sub(header.options.len()).max(MIN_PAYLOAD);
    let count = payload.len().div_ceil(mss).max(1);
    let piece = |index: usize| {
        let mut header = header.clone();
        let start = index * mss;
        header.sequence_number = header.sequence_number.wrapping_add(start as u32);
        header.cwr &= index == 0;
        header.psh &= index + 1 == count;
        header.fin &= index + 1 == count;
        build(
            header,
            &payload[start..payload.len().min(start + mss)],
            from,
            to,
        )
    };
    (0..count).map(piece).collect()
}

fn build(mut tcp: TcpHeader, payload: &[u8], from: IpAddr, to: IpAddr) -> Option<Vec<u8>> {
    let length = u16::try_from(tcp.header_len() + payload.len()).ok()?;
    let mut packet = Vec::new();
    match (from, to) {
        (IpAddr::V4(from), IpAddr::V4(to)) => {
            let ip = Ipv4Header::new(
                length,
                RELAYED_HOP_LIMIT,
                IpNumber::TCP,
                from.octets(),
                to.octets(),
            )
            .ok()?;
            tcp.checksum = tcp.calc_checksum_ipv4(&ip, payload).ok()?;
            ip.write(&mut packet).ok()?;
        }
        (IpAddr::V6(from), IpAddr::V6(to)) => {
            let ip = Ipv6Header {
                payload_length: length,
                next_header: IpNumber::TCP,
                hop_limit: RELAYED_HOP_LIMIT,
                source: from.octets(),
                destination: to.octets(),
                ..Ipv6Header::default()
            };
            tcp.checksum = tcp.calc_checksum_ipv6(&ip, payload).ok()?;
            ip.write(&mut packet).ok()?;
        }
        _ => return None,
    }
    tcp.write(&mut packet).ok()?;
    packet.extend(payload);
    Some(packet)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_joined_segment_is_split_across_a_wrap_and_only_its_last_piece_has_the_fin() {
        let mut header = TcpHeader::new(443, 50_000, u32::MAX - 999, 100);
        header.fin = true;
        let segment = [&header.to_bytes()[..], &[7; 2500]].concat();
        for (address, ip_bytes) in [("192.0.2.1", 20), ("2001:db8::1", 40)] {
            let address = address.parse().unwrap();
            let packets = split(&segment, address, address, 1000).unwrap();
            let pieces = packets.iter().map(|packet| {
                assert_eq!(packet[hop_limit_offset(address)], RELAYED_HOP_LIMIT);
                let (header, payload) = TcpHeader::from_slice(&packet[ip_bytes..]).unwrap();
                (header.sequence_number, payload.len(), header.fin)
            });
            let expected = [
                (u32::MAX - 999, 1000, false),
                (0, 1000, false),
                (1000, 500, true),
            ];
            assert_eq!(pieces.collect::<Vec<_>>(), expected);
        }
    }
}
