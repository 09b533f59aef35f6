//! A segment reduced to what the analysis reads, small enough to keep.

use whichcca_capture::{Ecn, Flags, Nanos, Segment, Timestamps};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Packet {
    pub time: Nanos,
    pub seq: u32,
    pub ack: u32,
    pub payload: u32,
    pub timestamps: Option<Timestamps>,
    /// How far past `ack` the highest SACK block reaches; 0 without one.
    pub sack_reach: u32,
    /// A hash of the headers, the same for a copy and never 0.
    pub digest: u32,
    pub window: u16,
    /// 0 where there is none.
    pub ip_id: u16,
    pub flags: Flags,
    pub options_len: u8,
    pub congested: bool,
    /// Which of the connection's two ends sent it.
    pub from_second: bool,
    /// Its run in its batch.
    pub run: u16,
}

impl Packet {
    #[inline(always)]
    pub fn new(segment: &Segment<'_>, from_second: bool, run: u16) -> Self {
        let reach = |(_, right)| distance(segment.ack, right).max(0) as u32;
        let sack_reach = if segment.sack.is_empty() {
            0
        } else {
            segment.sack.iter().map(reach).max().unwrap_or(0)
        };
        Self {
            time: segment.time,
            seq: segment.seq,
            ack: segment.ack,
            payload: segment.payload,
            timestamps: segment.timestamps,
            sack_reach,
            digest: digest(segment, sack_reach),
            window: segment.window,
            ip_id: segment.ip_id.unwrap_or(0),
            flags: segment.flags,
            options_len: segment.options_len,
            congested: segment.ecn == Ecn::Congested,
            from_second,
            run,
        }
    }

    #[inline]
    pub fn side(&self) -> usize {
        usize::from(self.from_second)
    }

    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.any(flags)
    }

    /// The sequence number of the first byte of payload, which follows a SYN.
    #[inline]
    pub fn data_seq(&self) -> u32 {
        self.seq.wrapping_add(u32::from(self.has(Flags::SYN)))
    }

    #[inline]
    pub fn clock(&self) -> Option<u32> {
        self.timestamps.map(|timestamps| timestamps.value)
    }
}

#[inline(always)]
fn digest(segment: &Segment<'_>, sack_reach: u32) -> u32 {
    let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let numbers = pair(segment.seq, segment.ack ^ sack_reach.rotate_left(13));
    let small = u32::from(segment.window) << 16 | u32::from(segment.ip_id.unwrap_or(0));
    let clock = segment.timestamps.map_or(0, |timestamps| timestamps.value);
    let rest = pair(
        small,
        clock ^ (segment.payload << 8 | u32::from(segment.flags.0)).rotate_left(12),
    );
    let mixed = numbers.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ rest;
    (mixed.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32 | 1
}

/// How far `to` lies after `from` in a space that wraps at 2^32 (RFC 1982).
#[inline]
pub(crate) fn distance(from: u32, to: u32) -> i64 {
    i64::from(to.wrapping_sub(from) as i32)
}
