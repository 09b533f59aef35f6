//! The payload of a full segment on the wire, which offload and short writes both hide.

use whichcca_capture::Flags;

use crate::tcp::Packet;

/// The most payload in a 1500-byte IPv4 packet.
const ETHERNET: u32 = 1460;
/// Jumbo frames of 9000 and 9001 bytes, over IPv4 and IPv6, with and without timestamps.
const JUMBO: [u32; 8] = [8948, 8949, 8960, 8961, 8928, 8929, 8940, 8941];
/// The most bytes of TCP options, which a sender may keep free.
const MAX_OPTIONS: u32 = 40;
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

    #[cold]
    #[inline(never)]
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
            Some(agreed) => divisor_of(length, agreed).unwrap_or(length),
            None => unit_of(length),
        };
        // The tail of a write bears PSH, and so do most offloaded packets.
        let whole = !packet.has(Flags::PSH | Flags::FIN)
            || length > self.size
                && unit.saturating_add(MAX_OPTIONS.max(self.size / 8)) >= self.size;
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

    let mut usual = [1448, ETHERNET].into_iter().chain(JUMBO);
    let other = || divisor_of(length, ETHERNET).filter(|&unit| unit >= 1200);
    usual
        .find(|&unit| length.is_multiple_of(unit))
        .or_else(other)
        .unwrap_or(length)
}

/// The largest divisor of `length` that is `most` or somewhat less.
fn divisor_of(length: u32, most: u32) -> Option<u32> {
    let fewest = length.div_ceil(most);
    (fewest..fewest.saturating_add(fewest.min(16)))
        .find(|&count| length.is_multiple_of(count))
        .map(|count| length / count)
}
