//! Opens one direction's 1-RTT packets, through key updates and offloaded records.

use whichcca_quic::{Frame, Frames, Keys, MIN_INITIAL_DATAGRAM, Plaintext, Protected, Unmasked};

use crate::quic::segment_size::USUAL_SIZES;

/// A packet that was cut cannot be authenticated, so its number must lie this near the expected one.
const MAX_LEAP_UNPROVEN: u64 = 1 << 14;
/// Trying every size of datagram costs as much as opening 300. Each search must be earned by this
/// many packets that opened, beyond the first [`FREE_SEARCHES`].
const PACKETS_PER_SEARCH: u64 = 16;
const FREE_SEARCHES: u64 = 16;

/// A packet that was opened.
pub(super) struct Opened<'a> {
    pub number: u64,
    /// Its length on the wire.
    pub len: usize,
    pub frames: Frames<'a>,
}

#[derive(Clone)]
pub(super) struct Opener {
    /// The keys of the current key phase, the next and the one before (RFC 9001, section 6).
    keys: Keys,
    next_keys: Keys,
    previous_keys: Option<Keys>,
    phase: bool,
    /// The number of the packet that began the current phase.
    phase_began: u64,
    /// The number after the highest.
    expected: u64,
    /// How many packets have opened.
    opened: u64,
    /// The size into which offloaded records were last found to divide.
    datagram_size: usize,
    searches: u64,
    plaintext: Plaintext,
}

impl Opener {
    pub fn new(keys: Keys, expected: u64) -> Self {
        Self {
            next_keys: keys.updated(),
            keys,
            previous_keys: None,
            phase: false,
            phase_began: 0,
            expected,
            opened: 0,
            datagram_size: MIN_INITIAL_DATAGRAM as usize,
            searches: 0,
            plaintext: Plaintext::default(),
        }
    }

    /// Opens the first packet of a record of `len` bytes. The peer's `largest_acked` shows how far
    /// the numbers have come where the capture lacks packets.
    #[inline]
    pub fn open(
        &mut self,
        captured: &[u8],
        len: usize,
        id_len: usize,
        largest_acked: Option<u64>,
    ) -> Option<Opened<'_>> {
        let expected = self.expected.max(largest_acked.map_or(0, |it| it + 1));
        let header = self
            .keys
            .unmask(&Protected::short(captured, len, id_len), expected)?;
        let is_update = header.key_phase() != self.phase && header.number >= self.phase_began;
        let is_offloaded = len > *USUAL_SIZES.end() as usize;
        let opens = |opener: &mut Self, size: usize| {
            let packet = Protected::short(captured, size, id_len);
            let is_near = header.number.abs_diff(expected) <= MAX_LEAP_UNPROVEN;
            (packet.is_whole() || is_near) && opener.decrypt(&packet, header, is_update)
        };
        let mut size = if is_offloaded {
            self.datagram_size.min(len)
        } else {
            len
        };
        if !opens(self, size) {
            if !is_offloaded || !self.may_search() {
                return None;
            }
            let usual = USUAL_SIZES.map(|size| size as usize);
            let mut sizes = usual.chain([len]).filter(|&size| size <= captured.len());
            size = sizes.find(|&size| opens(self, size))?;
        }
        if size >= MIN_INITIAL_DATAGRAM as usize && (size <= captured.len() || !is_offloaded) {
            self.datagram_size = size;
        }
        if is_update {
            let after_next = self.next_keys.updated();
            let next = std::mem::replace(&mut self.next_keys, after_next);
            self.previous_keys = Some(std::mem::replace(&mut self.keys, next));
            (self.phase, self.phase_began) = (!self.phase, header.number);
        }
        self.expected = expected.max(header.number + 1);
        self.opened += 1;
        Some(Opened {
            number: header.number,
            len: size,
            frames: self.plaintext.frames(),
        })
    }

    fn may_search(&mut self) -> bool {
        let may = self.searches < FREE_SEARCHES + self.opened / PACKETS_PER_SEARCH;
        self.searches += u64::from(may);
        may
    }

    /// Tells whether the packet is authentic or, if it was cut, gave frames that make sense.
    #[inline]
    fn decrypt(&mut self, packet: &Protected<'_>, header: Unmasked, is_update: bool) -> bool {
        let keys = match is_update {
            true => Some(&self.next_keys),
            false if header.key_phase() == self.phase => Some(&self.keys),
            false => self.previous_keys.as_ref(),
        };
        let frames = keys.and_then(|keys| keys.open(packet, header, &mut self.plaintext));
        frames.is_some_and(|mut frames| {
            packet.is_whole() || !frames.any(|it| matches!(it, Frame::Unreadable))
        })
    }
}
