//! 802.11 data frames, and the headers that monitor mode puts before them.

use super::{Layer, Next, Packet, be16, field, link};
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

/// Older drivers' headers, either of which may come under either link type. Each gives its length.
pub(super) fn prism_or_avs(packet: &mut Packet) -> Next {
    let header = packet.peek::<8>()?;
    let len = match header {
        [0x80, 0x21, ..] | [_, _, _, _, 0, 0, ..] => u32::from_be_bytes(field(header, 4)),
        _ => u32::from_le_bytes(field(header, 4)),
    };
    packet.advance(len as usize)?;
    frame(packet, false)
}

/// IEEE 802.11-2020, section 9.3.2. If `padded`, the body is aligned to 4 bytes.
pub(super) fn frame(packet: &mut Packet, padded: bool) -> Next {
    frame_with_control(packet, *packet.peek()?, padded)
}

/// A frame inside CAPWAP, where Cisco swaps the two bytes of the frame control field.
pub(super) fn tunnelled_frame(packet: &mut Packet) -> Next {
    let control = match *packet.peek()? {
        [flags, kind] if !is_data_with_body(flags) => [kind, flags],
        standard => standard,
    };
    frame_with_control(packet, control, false)
}

fn is_data_with_body(kind: u8) -> bool {
    kind & 0x4f == 0x08
}

fn frame_with_control(packet: &mut Packet, [kind, flags]: [u8; 2], padded: bool) -> Next {
    if !is_data_with_body(kind) {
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
    // Some drivers decrypt or unpack the body and leave its flag set, so the body is tried first.
    let body = *packet;
    let is_protected = flags & 0x40 != 0;
    link::snap(packet).or_else(|reason| {
        *packet = body;
        if is_aggregate && next_subframe(&mut { body }).is_some() {
            return Ok(Layer::WifiAggregate);
        }
        Err(match (is_protected, is_aggregate) {
            (true, _) => Skip::Encrypted,
            (false, true) => Skip::WifiAggregate,
            (false, false) => reason,
        })
    })
}

/// Takes the next packet off an A-MSDU (IEEE 802.11-2020, section 9.3.2.2), and gives its first
/// layer. Each has two addresses and a length before it, and is padded to 4 bytes.
pub(crate) fn next_subframe<'a>(aggregate: &mut Packet<'a>) -> Option<(Packet<'a>, Layer)> {
    let len = usize::from(be16(aggregate.take::<14>().ok()?, 12));
    let captured = &aggregate.bytes[..aggregate.bytes.len().min(len)];
    let mut subframe = aggregate.with_payload(captured, len);
    let rest = aggregate.bytes.get((14 + len).next_multiple_of(4) - 14..);
    aggregate.bytes = rest.unwrap_or_default();
    let layer = link::snap(&mut subframe).ok()?;
    Some((subframe, layer))
}
