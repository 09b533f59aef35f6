//! Numbers that wrap at 2^32 and compare by the shorter way round (RFC 1982).

use std::ops::{Add, Sub};

/// A sequence or acknowledgment number. The difference of two is signed, and below 2^31.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct SeqNumber(pub u32);

impl Add<u32> for SeqNumber {
    type Output = Self;

    #[inline(always)]
    fn add(self, bytes: u32) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl Sub for SeqNumber {
    type Output = i64;

    #[inline(always)]
    fn sub(self, earlier: Self) -> i64 {
        i64::from(self.0.wrapping_sub(earlier.0) as i32)
    }
}

/// How many ticks the timestamp `later` lies after `earlier` (RFC 7323, section 5.2).
#[inline(always)]
pub(crate) fn ticks_between(earlier: u32, later: u32) -> i64 {
    SeqNumber(later) - SeqNumber(earlier)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_keep_their_sign_across_the_wrap() {
        let before = SeqNumber(u32::MAX - 9);
        assert_eq!(before + 30, SeqNumber(20));
        assert_eq!((SeqNumber(20) - before, before - SeqNumber(20)), (30, -30));
    }
}
