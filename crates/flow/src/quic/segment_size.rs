//! The size of a full datagram, from the lengths of records that may each hold several.

use std::ops::RangeInclusive;

use whichcca_quic::MIN_INITIAL_DATAGRAM;

/// A record of this length or more is taken to hold a full datagram. Some stacks stay a little
/// below the 1,200 bytes that every path carries.
pub(super) const NEARLY_FULL: u32 = 1_100;
/// The sizes of a full datagram on paths with Ethernet's MTU or less.
pub(super) const USUAL_SIZES: RangeInclusive<u32> = MIN_INITIAL_DATAGRAM..=1_500;
/// Only this many different lengths are counted.
const MAX_LENGTHS: usize = 64;
/// Fewer records of one length may be an application's equal writes.
const MIN_JUMBO_FRAMES: u64 = 1_000;

/// The size that explains most of the bytes in records of these lengths; `None` if none is full.
pub(super) fn estimate(lengths: impl Iterator<Item = u32>) -> Option<u32> {
    let mut counts: Vec<(u32, u64)> = Vec::new();
    for len in lengths.filter(|&len| len >= NEARLY_FULL) {
        if let Some((commonest, bytes)) = counts.first_mut()
            && *commonest == len
        {
            *bytes += u64::from(len);
            continue;
        }
        match counts.iter().position(|&(known, _)| known == len) {
            Some(place) => {
                counts[place].1 += u64::from(len);
                // Frequent lengths move to the front, and rare ones to where they are replaced.
                counts.swap(place, place / 2);
            }
            None => {
                counts.truncate(MAX_LENGTHS - 1);
                counts.push((len, len.into()));
            }
        }
    }
    let &(commonest, bytes) = counts.iter().max_by_key(|&&(_, bytes)| bytes)?;
    if commonest <= *USUAL_SIZES.end() {
        return Some(commonest);
    }
    let explained = |size: &u32| {
        let multiples = counts.iter().filter(|(len, _)| len.is_multiple_of(*size));
        multiples.map(|&(_, bytes)| bytes).sum::<u64>()
    };
    let best = USUAL_SIZES.max_by_key(explained)?;
    // No usual size divides a jumbo frame, and no record is longer.
    let is_jumbo = explained(&best) < bytes
        && bytes / u64::from(commonest) >= MIN_JUMBO_FRAMES
        && counts.iter().all(|&(len, _)| len <= commonest);
    Some(if is_jumbo { commonest } else { best })
}

/// Whether a record ends in a datagram that had room for more.
#[inline]
pub(super) fn ends_short(len: u32, segment_size: u32) -> bool {
    let last = if len <= segment_size {
        len
    } else {
        len % segment_size
    };
    // Until a sender has found the path's MTU, its full datagrams are smaller.
    (1..NEARLY_FULL).contains(&last) && (len < segment_size || len > *USUAL_SIZES.end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offloaded_records_give_the_size_that_divides_them() {
        let size = |lengths: &[u32]| estimate(lengths.iter().copied());
        assert_eq!(size(&[1200, 1452, 1452, 40]), Some(1452));
        assert_eq!(size(&[12_000, 12_000, 3_600, 5_000]), Some(1200));
        assert_eq!(size(&[8_951; 2_000]), Some(8_951));
        assert_eq!(size(&[40, 600]), None);
    }
}
