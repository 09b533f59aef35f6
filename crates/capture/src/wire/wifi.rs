//! 802.11 data frames, and the radiotap header that monitor mode puts before them.

use super::{Next, Packet, field, link};
use crate::Skip;

pub(super) fn radiotap(packet: &mut Packet) -> Next {
    const FLAG_PADDED: u8 = 0x20;
    let bytes = packet.bytes;
    let header = packet.peek::<8>()?;
    let len = usize::from(u16::from_le_bytes(field(header, 2)));
    if header[0] != 0 || len < 8 {
        return Err(Skip::Malformed);
    }
    packet.advance(len)?;

    // The fields follow a chain of presence words. Only an aligned 8-byte clock precedes the flags.
    let words = bytes[4..len].as_chunks::<4>().0;
    let mut at = 8 + 4 * words.iter().take_while(|word| word[3] & 0x80 != 0).count();
    if header[4] & 1 != 0 {
        at = at.next_multiple_of(8) + 8;
    }
    let flags = bytes[..len].get(at).filter(|_| header[4] & 2 != 0);
    frame(packet, flags.is_some_and(|flags| flags & FLAG_PADDED != 0))
}

/// IEEE 802.11-2020, section 9.3.2. If `padded`, the body is aligned to 4 bytes.
pub(super) fn frame(packet: &mut Packet, padded: bool) -> Next {
    let &[kind, flags] = packet.peek()?;
    let is_data_with_body = kind & 0x4f == 0x08;
    if !is_data_with_body {
        return Err(Skip::NotIp);
    }
    let has_four_addresses = flags & 3 == 3;
    let mut len = if has_four_addresses { 30 } else { 24 };
    let mut is_aggregate = false;
    let has_qos = kind & 0x80 != 0;
    if has_qos {
        is_aggregate = packet.bytes.get(len).is_some_and(|qos| qos & 0x80 != 0);
        let has_ht_control = flags & 0x80 != 0;
        len += if has_ht_control { 6 } else { 2 };
    }
    packet.advance(if padded { len.next_multiple_of(4) } else { len })?;
    // Some drivers decrypt the body and leave the flag set, so the body is tried first.
    let is_protected = flags & 0x40 != 0;
    link::snap(packet).map_err(|reason| match (is_protected, is_aggregate) {
        (true, _) => Skip::Encrypted,
        (false, true) => Skip::WifiAggregate,
        (false, false) => reason,
    })
}
