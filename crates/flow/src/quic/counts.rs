//! The counts of a connection's datagrams as captured, and whether their first bytes are QUIC's.

use whichcca_capture::{Count, Repairs};
use whichcca_quic::is_long;

use crate::table::DatagramInfo;
use crate::{CaptureFault, Direction};

/// The bits of a short header's first byte that header protection makes random.
const PROTECTED_BITS: u8 = 0x1f;
/// This bit is set in every packet, unless the handshake agreed on making it random (RFC 9287).
const FIXED_BIT: u8 = 0x40;
/// Fewer packets than this can pass for random by chance, and must have the fixed bit too.
const ENOUGH_TO_TELL: u64 = 8;
/// More copies than this of each datagram are a protocol with constant headers.
const MAX_COPIES: u64 = 16;

#[derive(Clone, Copy, Debug, Default)]
struct Side {
    packets: u64,
    copies: u64,
    payload_bytes: u64,
    ecn_marks: u64,
    repairs: Repairs,
    last_first_byte: Option<u8>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Counts {
    sides: [Side; 2],
    frame_bytes: u64,
    /// Datagrams whose first byte is unlike that of a 1-RTT packet.
    unlike_quic: u64,
    lacks_fixed_bit: bool,
}

impl Counts {
    #[inline]
    pub fn add(&mut self, side: usize, info: &DatagramInfo, captured: &[u8], is_copy: bool) {
        self.frame_bytes += u64::from(info.frame_len);
        let own = &mut self.sides[side];
        own.packets += 1;
        own.payload_bytes += u64::from(info.payload);
        own.repairs |= info.repairs;
        if is_copy {
            own.copies += 1;
            return;
        }
        own.ecn_marks += u64::from(info.is_marked);
        if let Some(&first) = captured.first() {
            let last = own.last_first_byte.replace(first);
            let repeats = last.is_some_and(|last| (last ^ first) & PROTECTED_BITS == 0);
            self.unlike_quic += u64::from(repeats || is_long(first));
            self.lacks_fixed_bit |= first & FIXED_BIT == 0;
        }
    }

    /// Whether the first bytes are those of 1-RTT packets: a clear top bit, and random low bits that
    /// repeat once in 32 times. DTLS, WireGuard, OpenVPN and TURN also use port 443, and repeat theirs.
    pub fn look_like_quic(&self) -> bool {
        let copies: u64 = self.sides.iter().map(|side| side.copies).sum();
        let originals = self.total().packets - copies;
        4 * self.unlike_quic <= originals
            && copies <= MAX_COPIES * originals
            && (originals >= ENOUGH_TO_TELL || !self.lacks_fixed_bit)
    }

    /// The packets of both directions, and their bytes on the wire.
    pub fn total(&self) -> Count {
        Count {
            packets: self.sides.iter().map(|side| side.packets).sum(),
            bytes: self.frame_bytes,
        }
    }

    pub fn payload_bytes(&self) -> u64 {
        self.sides.iter().map(|side| side.payload_bytes).sum()
    }

    /// Fills in the counts and the faults of what `side` sent.
    pub fn report(&self, side: usize, direction: &mut Direction) {
        let own = &self.sides[side];
        direction.packets = own.packets;
        direction.payload_bytes = own.payload_bytes;
        direction.duplicates = own.copies;
        direction.ecn_marks = own.ecn_marks;
        let is_alone = own.packets > 0 && self.sides[1 - side].packets == 0;
        let faults = &mut direction.faults;
        faults.extend(CaptureFault::of_repairs(own.repairs));
        faults.extend((own.copies > 0).then_some(CaptureFault::Duplicates));
        faults.extend(is_alone.then_some(CaptureFault::OneDirection));
    }
}
