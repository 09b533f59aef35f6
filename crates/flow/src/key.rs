//! What tells one connection's packets from another's.

use whichcca_capture::{Address, Endpoint, Segment};

/// What the packets of a connection share, in either direction. The end with the lower port comes
/// first. It is made of whole words, which the processor can build and compare in registers.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub(crate) struct Key {
    /// The halves of the first address, and of the second.
    addresses: [u64; 4],
    domain: u64,
    ports: u32,
}

impl Key {
    /// The key of `segment`, and whether the second end sent it.
    #[inline(always)]
    pub fn of(segment: &Segment<'_>) -> (Self, bool) {
        let words = |end: Endpoint| {
            let address = u128::from_le_bytes(end.address.0);
            (u32::from(end.port), address as u64, (address >> 64) as u64)
        };
        let (src, dst) = (words(segment.src), words(segment.dst));
        let from_second = if src.0 == dst.0 {
            src > dst
        } else {
            src.0 > dst.0
        };
        let (a, b) = if from_second { (dst, src) } else { (src, dst) };
        (
            Self {
                addresses: [a.1, a.2, b.1, b.2],
                domain: segment.domain,
                ports: a.0 << 16 | b.0,
            },
            from_second,
        )
    }

    /// A quick hash, for a cache that survives collisions.
    #[inline(always)]
    pub fn digest(&self) -> u64 {
        let [_, first, _, second] = self.addresses;
        let folded =
            first.swap_bytes() ^ second.swap_bytes().rotate_left(24) ^ u64::from(self.ports) << 32;
        (folded ^ self.domain).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    pub fn end(&self, side: usize) -> Endpoint {
        let address =
            u128::from(self.addresses[2 * side + 1]) << 64 | u128::from(self.addresses[2 * side]);
        Endpoint {
            address: Address(address.to_le_bytes()),
            port: (self.ports >> (16 - 16 * side)) as u16,
        }
    }
}

impl PartialEq for Key {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let differs = |word: usize| self.addresses[word] ^ other.addresses[word];
        differs(0)
            | differs(1)
            | differs(2)
            | differs(3)
            | (self.domain ^ other.domain)
            | u64::from(self.ports ^ other.ports)
            == 0
    }
}

impl std::hash::Hash for Key {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        for word in self
            .addresses
            .into_iter()
            .chain([self.domain, self.ports.into()])
        {
            state.write_u64(word);
        }
    }
}
