//! The payload of a full segment on the wire, which offload and short writes both hide.

use whichcca_capture::Flags;

use crate::tcp::Packet;

/// The most payload in a 1500-byte IPv4 packet.
const ETHERNET: u32 = 1460;
/// Jumbo frames of 9000 and 9001 bytes, over IPv4 and IPv6, with and without timestamps.
const JUMBO: [u32; 8] = [8948, 8949, 8960, 8961, 8928, 8929, 8940, 8941];
/// The most bytes of TCP options, which a sender may keep free.
const MAX_OPTIONS: u32 = 40;
/// The MSS of a peer that announces none (RFC 9293, section 3.7.1).
const DEFAULT_MSS: u32 = 536;
/// The payload of the smallest full segment that the default MSS allows.
const SMALL_WRITE: u32 = DEFAULT_MSS - MAX_OPTIONS;
/// How many contrary packets it takes to change a settled size.
const SETTLED: i8 = 8;

#[derive(Clone, Debug)]
pub(super) struct SegmentSize {
    /// The MSS in force, which counts TCP options as payload (RFC 6691). The sender's own stands
    /// in for its link's MTU, until a packet shows otherwise.
    mss: Option<u32>,
    /// The receiver's MSS, which alone binds the sender.
    peer_mss: Option<u32>,
    /// 0 until a packet shows it.
    size: u32,
    votes: i8,
}

impl SegmentSize {
    pub fn new(own_mss: Option<u16>, peer_mss: Option<u16>) -> Self {
        Self {
            mss: own_mss.into_iter().chain(peer_mss).min().map(u32::from),
            peer_mss: peer_mss.map(u32::from),
            size: 0,
            votes: 0,
        }
    }

    #[inline]
    pub fn get(&self) -> u32 {
        self.known().unwrap_or(DEFAULT_MSS)
    }

    #[inline]
    pub fn known(&self) -> Option<u32> {
        (self.size > 0).then_some(self.size)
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
        let payload_of = |mss: u32| mss.saturating_sub(u32::from(packet.options_len)).max(1);
        if let Some(own) = self.mss.map(payload_of)
            && length > own
            && !length.is_multiple_of(own)
            && length.is_multiple_of(payload_of(self.peer_mss.unwrap_or(ETHERNET)))
        {
            (self.mss, self.size) = (self.peer_mss, 0);
        }
        let agreed = self.mss.map(payload_of);
        if self.size == 0 {
            // Without an MSS, a small write says nothing of how large a segment can be.
            if agreed.is_none() && length < SMALL_WRITE && packet.has(Flags::PSH) {
                return true;
            }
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
        let allowed = agreed.map_or(unit >= SMALL_WRITE.min(self.size), |agreed| unit <= agreed);
        let divides =
            unit < length || length <= agreed.unwrap_or(ETHERNET) || JUMBO.contains(&length);
        if whole && divides && allowed {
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
