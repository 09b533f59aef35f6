//! The payload of a full segment on the wire, which offload and short writes both hide.

use whichcca_capture::Flags;

use crate::packet::Packet;

/// The most payload in a 1500-byte IPv4 packet.
const ETHERNET: u32 = 1460;
/// Jumbo frames of 9000 and 9001 bytes, over IPv4 and IPv6, with and without timestamps.
const JUMBO: [u32; 8] = [8948, 8949, 8960, 8961, 8928, 8929, 8940, 8941];
/// How many contrary packets it takes to change a settled size.
const SETTLED: i8 = 8;

#[derive(Clone, Debug)]
pub(super) struct SegmentSize {
    /// The handshake's MSS, which counts TCP options as payload (RFC 6691).
    mss: Option<u32>,
    size: u32,
    votes: i8,
}

impl SegmentSize {
    pub fn new(mss: Option<u16>) -> Self {
        Self {
            mss: mss.map(u32::from),
            size: 0,
            votes: 0,
        }
    }

    /// At least 1 once any data was seen.
    #[inline]
    pub fn get(&self) -> u32 {
        self.size
    }

    /// Takes a packet of new data, and tells whether it ends in a short segment.
    #[inline]
    pub fn observe(&mut self, packet: &Packet) -> bool {
        if packet.payload == self.size {
            self.votes = SETTLED;
            return false;
        }
        self.reconsider(packet)
    }

    fn reconsider(&mut self, packet: &Packet) -> bool {
        let length = packet.payload;
        let agreed = self
            .mss
            .map(|mss| mss.saturating_sub(u32::from(packet.options_len)).max(1));
        if self.size == 0 {
            self.size = agreed.unwrap_or_else(|| unit_of(length));
            self.votes = if agreed.is_some() { SETTLED / 2 } else { 0 };
        }
        // A tiny size that is only a guess would divide too many lengths by chance.
        let trusted = self.size > 512 || self.votes > 0 && agreed.is_some();
        if length == self.size || trusted && length.is_multiple_of(self.size) {
            self.votes = SETTLED;
            return false;
        }
        let unit = match agreed {
            Some(agreed) if length.is_multiple_of(agreed) => agreed,
            Some(agreed) if length < agreed => length,
            _ => unit_of(length),
        };
        // The tail of a write bears PSH, and so do most offloaded packets.
        let whole =
            !packet.has(Flags::PSH | Flags::FIN) || length > self.size && unit > self.size / 8 * 7;
        let divides =
            unit < length || length <= agreed.unwrap_or(ETHERNET) || JUMBO.contains(&length);
        if whole && divides && agreed.is_none_or(|agreed| unit <= agreed) {
            self.votes -= 1;
            if self.votes <= 0 {
                (self.size, self.votes) = (unit, 1);
                return false;
            }
        }
        true
    }
}

/// The likeliest segment size of which `length` is a whole number.
fn unit_of(length: u32) -> u32 {
    if length <= ETHERNET {
        return length;
    }
    let fewest = length.div_ceil(ETHERNET);
    let usual = [1448, ETHERNET].into_iter().chain(JUMBO);
    let others = (fewest..=(length / 1200).min(fewest + 64)).map(|count| length / count);
    usual
        .chain(others)
        .find(|&unit| length.is_multiple_of(unit))
        .unwrap_or(length)
}
