//! Decrypts one direction's 1-RTT packets, through key updates and offloaded records.
//!
//! Offload (GSO, GRO) joins datagrams of one size into a record, of which only the last may be
//! shorter. The capture does not give that size, so it is found by trying which one authenticates.

use whichcca_quic::{Frame, Frames, Keys, MIN_INITIAL_DATAGRAM, Plaintext, Protected, Unmasked};

use crate::quic::segment_size::USUAL_SIZES;

/// A packet that was cut cannot be authenticated, so its number must lie this near the expected one.
const MAX_LEAP_UNPROVEN: u64 = 1 << 14;
/// Trying every size of datagram costs as much as decrypting 300 packets. Beyond the first
/// [`FREE_SEARCHES`], one search is allowed for this many packets that were decrypted.
const PACKETS_PER_SEARCH: u64 = 16;
const FREE_SEARCHES: u64 = 16;
/// From the packet number on, this many bytes hold the sample for header protection and the
/// longest header of a STREAM frame.
const STREAM_HEADER_BYTES: usize = 32;

/// The 1-RTT packets of a captured record that have yet to be read.
pub(super) struct Unread<'a> {
    pub captured: &'a [u8],
    /// Their length on the wire.
    pub len: usize,
    /// The length of their connection ids.
    pub id_len: usize,
    /// Whether an earlier packet of the record has been read.
    pub is_rest: bool,
}

/// What earlier frames say of the next packet.
#[derive(Clone, Copy, Default)]
pub(super) struct Hints {
    /// The peer's ACKs show how far the numbers have come where the capture lacks packets.
    pub largest_acked: Option<u64>,
    /// The stream of the last data, and the offset at which it would go on.
    pub next_data: Option<(u64, u64)>,
}

pub(super) struct DecryptedPacket<'a> {
    pub number: u64,
    /// Its length on the wire.
    pub len: usize,
    /// Whether the snap length cut it.
    pub is_cut: bool,
    pub frames: Frames<'a>,
}

#[derive(Clone)]
pub(super) struct Decryptor {
    /// The keys of the current key phase, the next and the one before (RFC 9001, section 6).
    keys: Keys,
    next_keys: Keys,
    previous_keys: Option<Keys>,
    phase: bool,
    /// The number of the packet that began the current phase.
    phase_began: u64,
    /// The packet number after the highest.
    expected: u64,
    /// The size of the last datagram that can have been full.
    datagram_size: usize,
    /// The size of the last datagram that another followed in its record.
    offload_size: usize,
    packets: u64,
    searches: u64,
    plaintext: Plaintext,
}

impl Decryptor {
    pub fn new(keys: Keys, expected: u64) -> Self {
        Self {
            next_keys: keys.updated(),
            keys,
            previous_keys: None,
            phase: false,
            phase_began: 0,
            expected,
            datagram_size: MIN_INITIAL_DATAGRAM as usize,
            offload_size: MIN_INITIAL_DATAGRAM as usize,
            packets: 0,
            searches: 0,
            plaintext: Plaintext::default(),
        }
    }

    /// Decrypts the first packet of `unread`, and takes it off.
    #[inline]
    pub fn next(&mut self, unread: &mut Unread<'_>, hints: Hints) -> Option<DecryptedPacket<'_>> {
        let after_acked = hints.largest_acked.map_or(0, |largest| largest + 1);
        self.expected = self.expected.max(after_acked);
        let header = self.keys.unmask(&unread.first(unread.len), self.expected)?;
        let size = match self.decrypt_stream_header(unread, header, hints) {
            true => self.datagram_size,
            false => self.find_size(unread, header)?,
        };
        let is_cut = size > unread.captured.len();
        if size >= MIN_INITIAL_DATAGRAM as usize && !(is_cut && unread.is_offloaded()) {
            self.datagram_size = size;
            if size < unread.len {
                self.offload_size = size;
            }
        }
        if self.begins_phase(header) {
            self.update_keys(header.number);
        }
        self.expected = self.expected.max(header.number + 1);
        self.packets += 1;
        unread.skip(size);
        Some(DecryptedPacket {
            number: header.number,
            len: size,
            is_cut,
            frames: self.plaintext.frames(),
        })
    }

    /// Tells whether the packet is full, has the expected number, and holds nothing but the next
    /// data of the last stream. Wrong keys do not give all that by chance, so the data itself is
    /// neither decrypted nor authenticated. That saves a quarter of the CPU time of `identify` on
    /// a download that was captured whole.
    #[inline]
    fn decrypt_stream_header(
        &mut self,
        unread: &Unread<'_>,
        header: Unmasked,
        hints: Hints,
    ) -> bool {
        let is_size_known =
            unread.len == self.datagram_size || unread.is_rest && unread.is_offloaded();
        let mut packet = unread.first(self.datagram_size);
        if !is_size_known
            || !packet.is_whole()
            || header.number != self.expected
            || header.key_phase() != self.phase
        {
            return false;
        }
        packet.captured = &packet.captured[..packet.number_at + STREAM_HEADER_BYTES];
        let Some(mut frames) = self.keys.open(&packet, header, &mut self.plaintext) else {
            return false;
        };
        matches!(frames.next(), Some(Frame::Stream { id, offset, .. }) if Some((id, offset)) == hints.next_data)
            && frames.is_at_end()
    }

    /// Decrypts the first packet at each size that it may have, and gives the size that fits.
    fn find_size(&mut self, unread: &Unread<'_>, header: Unmasked) -> Option<usize> {
        let likeliest = match unread.is_offloaded() {
            true => self.datagram_size.min(unread.len),
            false => unread.len,
        };
        if self.decrypt(&unread.first(likeliest), header) {
            return Some(likeliest);
        }
        // A full datagram and a short one can pass for one. Only a tag proves another size.
        let known_sizes = [self.offload_size, self.datagram_size];
        let fits = |decryptor: &mut Self, size: usize| {
            size != likeliest
                && size <= unread.captured.len()
                && decryptor.decrypt(&unread.first(size), header)
        };
        if let Some(size) = known_sizes.into_iter().find(|&size| fits(self, size)) {
            return Some(size);
        }
        let allowed_searches = FREE_SEARCHES + self.packets / PACKETS_PER_SEARCH;
        if !unread.is_offloaded() || self.searches >= allowed_searches {
            return None;
        }
        self.searches += 1;
        let usual_sizes = USUAL_SIZES.map(|size| size as usize);
        usual_sizes
            .chain([unread.len])
            .find(|&size| fits(self, size))
    }

    /// Tells whether the packet is authentic or, if it was cut, gave frames that make sense.
    #[inline]
    fn decrypt(&mut self, packet: &Protected<'_>, header: Unmasked) -> bool {
        if !packet.is_whole() && header.number.abs_diff(self.expected) > MAX_LEAP_UNPROVEN {
            return false;
        }
        let keys = match self.begins_phase(header) {
            true => Some(&self.next_keys),
            false if header.key_phase() == self.phase => Some(&self.keys),
            false => self.previous_keys.as_ref(),
        };
        let frames = keys.and_then(|keys| keys.open(packet, header, &mut self.plaintext));
        frames.is_some_and(|mut frames| {
            packet.is_whole() || !frames.any(|frame| matches!(frame, Frame::Unreadable))
        })
    }

    /// A packet of the other phase with a lower number is a late one of the phase before.
    #[inline]
    fn begins_phase(&self, header: Unmasked) -> bool {
        header.key_phase() != self.phase && header.number >= self.phase_began
    }

    #[cold]
    fn update_keys(&mut self, first_number: u64) {
        let after_next = self.next_keys.updated();
        let next = std::mem::replace(&mut self.next_keys, after_next);
        self.previous_keys = Some(std::mem::replace(&mut self.keys, next));
        (self.phase, self.phase_began) = (!self.phase, first_number);
    }
}

impl<'a> Unread<'a> {
    /// The first packet, if it is `size` bytes long.
    #[inline]
    fn first(&self, size: usize) -> Protected<'a> {
        Protected::short(self.captured, size, self.id_len)
    }

    /// Whether it is too long for one datagram on a usual path.
    #[inline]
    fn is_offloaded(&self) -> bool {
        self.len > *USUAL_SIZES.end() as usize
    }

    #[inline]
    fn skip(&mut self, size: usize) {
        self.captured = self.captured.get(size..).unwrap_or_default();
        self.len -= size;
        self.is_rest = true;
    }
}

#[cfg(test)]
mod tests {
    use whichcca_quic::{Cipher, Secret, Version};

    use super::*;

    /// A short header with no connection id and a two-byte number, and the tag.
    const OVERHEAD: usize = 1 + 2 + 16;

    fn keys() -> Keys {
        Keys::new(
            Version::V1,
            Cipher::Aes128Gcm,
            Secret::new(&[1; 32]).unwrap(),
        )
    }

    /// A datagram of `size` bytes that starts with `frames` and is filled with zeros.
    fn datagram(number: u64, frames: &[u8], size: usize) -> Vec<u8> {
        let mut frames = frames.to_vec();
        frames.resize(size - OVERHEAD, 0);
        keys().seal(&[0x41], number, &frames)
    }

    /// The length and the number of frames of each packet that `record` gives.
    fn read(decryptor: &mut Decryptor, record: &[u8], hints: Hints) -> Vec<(usize, usize)> {
        let mut unread = Unread {
            captured: record,
            len: record.len(),
            id_len: 0,
            is_rest: false,
        };
        let next = || {
            decryptor
                .next(&mut unread, hints)
                .map(|it| (it.len, it.frames.count()))
        };
        std::iter::from_fn(next).collect()
    }

    /// Asserts that many records of datagrams with these `sizes` are each split into those.
    #[track_caller]
    fn assert_splits(sizes: &[usize]) {
        let (mut decryptor, mut numbers) = (Decryptor::new(keys(), 0), 0..);
        for _ in 0..10 * FREE_SEARCHES {
            let packets = sizes.iter().zip(&mut numbers);
            let record: Vec<_> = packets
                .flat_map(|(&size, number)| datagram(number, &[1], size))
                .collect();
            let found = read(&mut decryptor, &record, Hints::default());
            assert_eq!(Vec::from_iter(found.iter().map(|(len, _)| *len)), sizes);
        }
    }

    #[test]
    fn a_full_datagram_and_a_short_one_do_not_pass_for_one() {
        assert_splits(&[1_200, 200]);
        assert_splits(&[1_252, 1_252, 100]);
    }

    #[test]
    fn records_that_end_in_a_nearly_full_datagram_do_not_use_up_the_searches() {
        assert_splits(&[1_452, 1_452, 1_300]);
    }

    #[test]
    fn only_a_packet_with_nothing_but_the_next_data_goes_unauthenticated() {
        let hints = Hints {
            largest_acked: None,
            next_data: Some((4, 50)),
        };
        let frames_read = |number: u64, frames: &[u8], is_damaged: bool| {
            let mut record = datagram(number, frames, 1_200);
            record[600] ^= u8::from(is_damaged);
            let packets = read(&mut Decryptor::new(keys(), 0), &record, hints);
            packets.first().map(|&(_, frames)| frames)
        };
        assert_eq!(frames_read(0, &[0x0c, 4, 50], true), Some(1));
        // Another number, another stream, another offset, and data that padding follows.
        for (number, frames, count) in [
            (1, &[0x0c, 4, 50][..], 1),
            (0, &[0x0c, 8, 50], 1),
            (0, &[0x0c, 4, 49], 1),
            (0, &[0x0e, 4, 50, 0x41, 0], 2),
        ] {
            assert_eq!(frames_read(number, frames, false), Some(count));
            assert_eq!(frames_read(number, frames, true), None);
        }
    }
}
