//! Losses, from the sizes of the receiver's packets.
//!
//! Each hole adds a range to the ACK frame, and the range stays for a round trip or more. Other
//! frames come and go in single packets. A packet number that the sender skipped, as some do to
//! test their receivers, looks the same as a loss.

/// A range takes at least a byte for its gap and one for its length (RFC 9000, section 19.3.1).
pub(super) const RANGE_BYTES: u32 = 2;

/// No ACK adds more ranges at once than fill this many bytes, so a packet that does has other frames.
const MAX_GROWTH: u32 = 24;
/// Packet numbers take more bytes from these on, and so does a range that reaches back to the first
/// (RFC 9000, section 16).
const LONGER_NUMBERS: [usize; 2] = [1 << 6, 1 << 14];

/// Adds a packet's size to `sizes`. A packet with a request or other data gets the size of the last ACKs.
pub(super) fn push(sizes: &mut Vec<u32>, len: u32) {
    let usual = sizes.iter().rev().take(2).min().copied().unwrap_or(len);
    sizes.push(if len > usual.saturating_add(MAX_GROWTH) {
        usual
    } else {
        len
    });
}

/// Whether an ACK of about this many `packets` may have grown by its numbers alone.
pub(super) fn has_longer_numbers(packets: usize) -> bool {
    LONGER_NUMBERS
        .iter()
        .any(|&first| (first - first / 64 - 8..first + 24).contains(&packets))
}

/// The size of the ACK frame's packet at `at`, without the frames that come and go.
pub(super) fn settled(sizes: &[u32], at: usize) -> u32 {
    sizes[at..].iter().take(3).copied().min().unwrap_or(0)
}

/// How much the packets have grown at `at`, against the two before.
pub(super) fn growth(sizes: &[u32], at: usize) -> u32 {
    let before = sizes[at.saturating_sub(2)..at].iter().min();
    before.map_or(0, |&before| settled(sizes, at).saturating_sub(before))
}

/// For each packet, whether it is the first to report a hole.
pub(super) fn new_holes(sizes: &[u32]) -> Vec<bool> {
    let mut follows_one = false;
    let reports_one = |at: usize| {
        follows_one = match follows_one {
            true => settled(sizes, at) >= sizes[at - 1].saturating_add(RANGE_BYTES),
            false => at + 2 < sizes.len() && growth(sizes, at) >= RANGE_BYTES,
        };
        follows_one
    };
    (0..sizes.len()).map(reports_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_rise_is_a_hole_and_a_single_frame_is_not() {
        let holes = new_holes(&[30, 30, 38, 30, 31, 30, 32, 32, 33, 34, 34, 34, 30, 30, 30]);
        let places = (0..holes.len()).filter(|&at| holes[at]);
        assert_eq!(Vec::from_iter(places), [6, 9]);
    }
}
