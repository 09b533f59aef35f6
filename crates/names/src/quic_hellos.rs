//! Reassembles the ClientHello in QUIC's Initial packets, as far as its name.

use hashlink::LruCache;
use whichcca_capture::{Datagram, Endpoint, Nanos};
use whichcca_quic::{ClientHello, MIN_INITIAL_DATAGRAM, has_known_version};

use crate::Name;
use crate::tls::{self, Hello};

/// The most clients whose ClientHello has come in part. The parts are sent back to back.
const MAX_CLIENTS: usize = 1024;
/// Older parts are taken to be those of an earlier connection on the same ports.
const MAX_AGE: Nanos = 10_000_000_000;

/// The unfinished ClientHellos by client and server, each with the time of its first part.
pub(crate) struct QuicHellos(LruCache<[Endpoint; 2], (Nanos, ClientHello)>);

impl Default for QuicHellos {
    fn default() -> Self {
        Self(LruCache::new(MAX_CLIENTS))
    }
}

impl QuicHellos {
    /// Takes any datagram, and gives the name that it completes.
    pub fn add(&mut self, datagram: &Datagram<'_>) -> Option<Name> {
        if datagram.payload < MIN_INITIAL_DATAGRAM || !has_known_version(datagram.captured) {
            return None;
        }
        let ends = [datagram.src, datagram.dst];
        let earlier = self.0.remove(&ends);
        let earlier = earlier.filter(|(since, _)| datagram.time - since < MAX_AGE);
        let (since, mut hello) = earlier.unwrap_or((datagram.time, ClientHello::default()));
        hello.push(datagram.captured, datagram.payload as usize);
        match tls::from_message(hello.prefix()) {
            Hello::Named(name) => return Some(name),
            // A server's datagrams, and a client's bare ACKs, hold no part of a ClientHello.
            Hello::Unfinished if hello.heap_bytes() > 0 => {
                self.0.insert(ends, (since, hello));
            }
            Hello::Unfinished | Hello::Nameless => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use whichcca_quic::{Keys, Role, Version};

    use super::*;

    /// A client's Initial packet with `piece` of its ClientHello, padded as RFC 9000 demands.
    fn initial(offset: u8, piece: &[u8]) -> Vec<u8> {
        const ID: &[u8] = b"12345678";
        let mut frames = [&[6, offset, piece.len() as u8], piece].concat();
        frames.resize(1200, 0);
        // The length has one byte of packet number, the frames and a tag of 16 bytes.
        let length = (0x4000_u16 + 1 + 1200 + 16).to_be_bytes();
        let header = [&[0xc0, 0, 0, 0, 1, 8], ID, &[0, 0], &length].concat();
        let keys = Keys::initial(Version::V1, ID, Role::Client).unwrap();
        keys.seal(&header, 0, &frames)
    }

    #[test]
    fn two_datagrams_out_of_order_give_the_name_unless_they_are_far_apart() {
        let before_extensions = [
            &[1, 0, 0, 61, 3, 3][..],
            &[9; 32],
            &[0, 0, 2, 0x13, 1, 1, 0],
        ];
        let extensions = [&[0, 18, 0, 0, 0, 14, 0, 12, 0, 0, 9][..], b"a.example"];
        let (first, second) = (before_extensions.concat(), extensions.concat());
        let packets = [initial(first.len() as u8, &second), initial(0, &first)];
        for (gap, expected) in [(1, "a.example".parse().ok()), (MAX_AGE, None)] {
            let mut quic_hellos = QuicHellos::default();
            let names = [0, 1].map(|at| {
                quic_hellos.add(&Datagram {
                    time: at as Nanos * gap,
                    payload: packets[at].len() as u32,
                    captured: &packets[at],
                    ..Datagram::default()
                })
            });
            assert_eq!(names, [None, expected]);
        }
    }
}
