//! What tells one connection's packets from another's, within one network.

use std::hash::{Hash, Hasher};

use whichcca_capture::{Address, Endpoint, Segment};

/// What the packets of one direction share. A connection goes by the key of its side 0. A key is
/// made of whole words, which the processor builds and compares in registers.
#[derive(Clone, Copy, Debug, Eq)]
pub(crate) struct FlowKey {
    /// The first half of the sender's address, and of the receiver's.
    prefixes: [u64; 2],
    /// The second half, which holds all of an IPv4 address.
    hosts: [u64; 2],
    /// The first four bytes of the TCP or UDP header.
    ports: u32,
}

impl FlowKey {
    #[inline(always)]
    pub fn of(segment: &Segment<'_>) -> Self {
        Self::new(segment.src, segment.dst)
    }

    #[inline(always)]
    pub fn new(sender: Endpoint, receiver: Endpoint) -> Self {
        let src = u128::from_le_bytes(sender.address.0);
        let dst = u128::from_le_bytes(receiver.address.0);
        Self {
            prefixes: [src as u64, dst as u64],
            hosts: [(src >> 64) as u64, (dst >> 64) as u64],
            ports: (u32::from(sender.port) << 16 | u32::from(receiver.port)).to_be(),
        }
    }

    #[inline]
    pub fn reversed(mut self) -> Self {
        self.prefixes.reverse();
        self.hosts.reverse();
        self.ports = self.ports.rotate_left(16);
        self
    }

    /// The sender's place in the connection's key: 0 for the end with the lower port.
    #[inline]
    pub fn side(&self) -> usize {
        let rank = |end: usize| (self.port(end), self.prefixes[end], self.hosts[end]);
        usize::from(rank(0) > rank(1))
    }

    /// A quick hash, for a cache that survives collisions. The reverse key's is
    /// its negative, so the two differ in their highest bits.
    #[inline(always)]
    pub fn digest(&self) -> u32 {
        let fold = |word: u64| (word >> 32) as u32 ^ word as u32;
        let end = |end: usize, port: u32| fold(self.prefixes[end] ^ self.hosts[end]) ^ port;
        let difference = end(0, self.ports & 0xffff).wrapping_sub(end(1, self.ports >> 16));
        difference.wrapping_mul(0x9e37_79b9)
    }

    #[inline]
    fn port(&self, end: usize) -> u16 {
        (u32::from_be(self.ports) >> (16 - 16 * end)) as u16
    }

    /// The sender is end 0.
    pub fn end(&self, end: usize) -> Endpoint {
        let address = u128::from(self.hosts[end]) << 64 | u128::from(self.prefixes[end]);
        Endpoint {
            address: Address(address.to_le_bytes()),
            port: self.port(end),
        }
    }
}

impl PartialEq for FlowKey {
    /// Word by word, as comparing vectors would first have to store a key that was just built.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let differs = |own: [u64; 2], other: [u64; 2]| own[0] ^ other[0] | own[1] ^ other[1];
        differs(self.hosts, other.hosts)
            | differs(self.prefixes, other.prefixes)
            | u64::from(self.ports ^ other.ports)
            == 0
    }
}

impl Hash for FlowKey {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        for word in [self.prefixes, self.hosts].as_flattened() {
            state.write_u64(*word);
        }
        state.write_u32(self.ports);
    }
}
