//! Takes fields off the front of some bytes. Each gives `None` where the bytes end.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    /// The next `count` bytes, or as many as there are.
    #[inline]
    pub fn up_to(&mut self, count: u64) -> &'a [u8] {
        self.bytes(count.min(self.0.len() as u64))
            .unwrap_or_default()
    }

    /// An integer of `len` bytes in network order.
    #[inline]
    pub fn integer(&mut self, len: u64) -> Option<u64> {
        let bytes = self.bytes(len)?.iter();
        Some(bytes.fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// A variable-length integer (RFC 9000, section 16).
    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let (value, rest) = match *self.0 {
            [a @ ..0x40, ref rest @ ..] => (a.into(), rest),
            [a @ 0x40..0x80, b, ref rest @ ..] => (u16::from_be_bytes([a & 0x3f, b]).into(), rest),
            [a @ 0x80..0xc0, b, c, d, ref rest @ ..] => {
                (u32::from_be_bytes([a & 0x3f, b, c, d]).into(), rest)
            }
            _ => {
                let (bytes, rest) = self.0.split_first_chunk()?;
                (u64::from_be_bytes(*bytes) & u64::MAX >> 2, rest)
            }
        };
        self.0 = rest;
        Some(value)
    }

    /// Bytes that follow their length, which is an integer of `len` bytes.
    pub fn vector(&mut self, len: u64) -> Option<&'a [u8]> {
        let count = self.integer(len)?;
        self.bytes(count)
    }

    /// Bytes that follow their length, which is a variable-length integer.
    pub fn varint_vector(&mut self) -> Option<&'a [u8]> {
        let count = self.varint()?;
        self.bytes(count)
    }
}
