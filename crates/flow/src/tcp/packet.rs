//! A segment reduced to what the analysis reads, small enough to keep.

use whichcca_capture::{Ecn, Flags, Nanos, Repairs, SackBlocks, Segment, Timestamps};

use super::seq::SeqNumber;

/// The fields lie in the order in which [`Self::digest`] joins them into words.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Packet {
    pub time: Nanos,
    pub seq: SeqNumber,
    pub ack: SeqNumber,
    pub payload: u32,
    /// 0 without the timestamps option.
    tsval: u32,
    /// How far past `ack` the highest SACK block ends; `NO_SACK` without one.
    sack_reach: i32,
    pub window: u16,
    /// The IPv4 identification; 0 in IPv6.
    pub ip_id: u16,
    /// 0 without the timestamps option.
    tsecr: u32,
    pub flags: Flags,
    pub options_len: u8,
    /// The packet's lane in its batch (twice the run's number, plus the side), and above that the
    /// bits `STAMPED` and `CONGESTED`.
    tag: u16,
    /// A digest of the VLANs and virtual networks around it.
    pub domain: u32,
    hop_limit: u8,
    ae: bool,
    pub repairs: Repairs,
    /// Whether it belongs to an earlier connection between the same ends.
    pub is_foreign: bool,
}

/// What tells the points of a path apart, where a capture sees a packet at several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Point {
    domain: u32,
    hop_limit: u8,
}

const NO_SACK: i32 = i32::MIN;

impl Packet {
    const STAMPED: u16 = 1 << 14;
    const CONGESTED: u16 = 1 << 15;
    /// How many lanes a tag tells apart.
    pub const MAX_LANES: usize = Self::STAMPED as usize;

    #[inline(always)]
    pub fn new(segment: &Segment<'_>, lane: usize) -> Self {
        let ((tsval, tsecr), stamped) = match segment.timestamps {
            Some(Timestamps { value, echo }) => ((value, echo), Self::STAMPED),
            None => ((0, 0), 0),
        };
        Self {
            time: segment.time,
            seq: SeqNumber(segment.seq),
            ack: SeqNumber(segment.ack),
            payload: segment.payload,
            tsval,
            tsecr,
            sack_reach: sack_reach(segment.sack, segment.ack),
            window: segment.window,
            ip_id: segment.ip_id.unwrap_or(0),
            flags: segment.flags,
            options_len: segment.options_len,
            domain: (segment.domain ^ segment.domain >> 32) as u32,
            hop_limit: segment.hop_limit,
            ae: segment.ae,
            repairs: segment.repairs,
            is_foreign: false,
            tag: lane as u16
                | stamped
                | (u16::from(segment.ecn == Ecn::Congested) * Self::CONGESTED),
        }
    }

    #[inline]
    pub fn lane(&self) -> usize {
        usize::from(self.tag) % Self::MAX_LANES
    }

    /// Which of the connection's two ends sent it.
    #[inline]
    pub fn side(&self) -> usize {
        usize::from(self.tag % 2)
    }

    /// Whether a router marked it.
    #[inline]
    pub fn is_congested(&self) -> bool {
        self.tag & Self::CONGESTED != 0
    }

    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.any(flags)
    }

    /// Whether it acknowledges, and neither opens, closes nor tells of congestion.
    #[inline]
    pub fn is_ordinary(&self) -> bool {
        let telling = Flags::SYN | Flags::FIN | Flags::RST | Flags::ECE | Flags::ACK;
        self.flags.0 & telling.0 == Flags::ACK.0 && !self.is_congested()
    }

    /// The sequence number of the first byte of payload, which follows a SYN.
    #[inline]
    pub fn data_seq(&self) -> SeqNumber {
        self.seq + u32::from(self.has(Flags::SYN))
    }

    /// The sequence number after its payload.
    #[inline]
    pub fn end_seq(&self) -> SeqNumber {
        self.data_seq() + self.payload
    }

    /// How far past `ack` the highest SACK block ends, which is 0 or less for a lone D-SACK.
    #[inline]
    pub fn sack_reach(&self) -> Option<i64> {
        (self.sack_reach != NO_SACK).then_some(self.sack_reach.into())
    }

    /// The flags AE, CWR and ECE as one number (RFC 9768, section 3.2.2).
    #[inline]
    pub fn ace(&self) -> u8 {
        u8::from(self.ae) << 2 | self.flags.0 >> 6
    }

    #[inline]
    pub(super) fn point(&self) -> Point {
        Point {
            domain: self.domain,
            hop_limit: self.hop_limit,
        }
    }

    #[inline]
    pub fn timestamps(&self) -> Option<Timestamps> {
        let (value, echo) = (self.tsval, self.tsecr);
        (self.tag & Self::STAMPED != 0).then_some(Timestamps { value, echo })
    }

    #[inline]
    pub fn tsval(&self) -> Option<u32> {
        self.timestamps().map(|timestamps| timestamps.value)
    }

    /// A hash of the headers, the same for a copy.
    #[inline(always)]
    pub fn digest(&self) -> u64 {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let small = u32::from(self.window) | u32::from(self.ip_id) << 16;
        u64::from(self.flags.0)
            .wrapping_add(pair(self.seq.0, self.ack.0).wrapping_mul(0x61c8_8647))
            .wrapping_add(pair(self.payload, self.tsval).wrapping_mul(0x7a14_3595))
            .wrapping_add(pair(self.sack_reach as u32, small).wrapping_mul(0x3d4d_51cb))
    }
}

#[inline(always)]
fn sack_reach(sack: SackBlocks<'_>, ack: u32) -> i32 {
    let mut reach = NO_SACK;
    for (_, right) in sack.iter() {
        reach = reach.max((SeqNumber(right) - SeqNumber(ack)) as i32);
    }
    reach
}
