//! Tells QUIC from other UDP.
//!
//! Only the handshake's long headers have a signature. Later packets are known by an endpoint that took
//! part in a handshake, which also holds when the other endpoint changes its address.

use foldhash::HashSet;

use crate::{Datagram, Endpoint};

/// HTTP/3's port, on which a connection is taken for QUIC without its handshake.
pub(crate) const HTTPS_PORT: u16 = 443;
/// The most endpoints in one generation. When the young one is full, the old one is forgotten.
const MAX_ENDPOINTS: usize = 1 << 17;

/// The addresses and ports, other than 443, on which a QUIC handshake was seen.
#[derive(Debug, Default)]
pub(crate) struct QuicEndpoints {
    young: HashSet<Endpoint>,
    old: HashSet<Endpoint>,
}

impl QuicEndpoints {
    /// Whether `datagram` is taken for QUIC. Asking twice gives the same answer.
    #[inline]
    pub fn admit(&mut self, datagram: &Datagram<'_>) -> bool {
        let ends = [datagram.src, datagram.dst];
        if ends.iter().any(|end| end.port == HTTPS_PORT) {
            return true;
        }
        if whichcca_quic::has_known_version(datagram.captured) {
            ends.into_iter().for_each(|end| self.remember(end));
            return true;
        }
        if ends.iter().any(|end| self.young.contains(end)) {
            return true;
        }
        let known = ends.into_iter().find(|end| self.old.contains(end));
        known.inspect(|&end| self.remember(end)).is_some()
    }

    fn remember(&mut self, end: Endpoint) {
        if self.young.len() == MAX_ENDPOINTS {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(end);
    }
}
