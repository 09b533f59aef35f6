//! The ClientHello, from Initial packets. Their keys follow from the first one's header.

use crate::{
    ClientRandom, ConnectionId, CryptoStream, Frame, Keys, LongHeader, LongKind, Packet, Plaintext,
    Role, packets,
};

/// No handshake takes more Initial packets. Later ones cost no decryption.
const MAX_PACKETS: u8 = 32;
const CLIENT_HELLO: u8 = 1;
/// The message's type and length, and the legacy version, come first (RFC 8446, section 4.1.2).
const RANDOM_AT: usize = 6;

/// Gathers one connection's ClientHello, in versions 1 and 2.
#[derive(Clone, Default)]
pub struct ClientHello {
    /// The id that the keys derive from: the first destination, or the one that a Retry gave.
    keyed_by: Option<ConnectionId>,
    packets: u8,
    stream: CryptoStream,
}

impl ClientHello {
    /// Takes what was captured of a datagram of `len` bytes. Any but the client's Initial packets
    /// are ignored, so the server's datagrams do no harm.
    pub fn push(&mut self, captured: &[u8], len: usize) {
        for packet in packets(captured, len) {
            if let Packet::Long(header) = packet
                && header.kind == LongKind::Initial
                && self.packets < MAX_PACKETS
                && self.whole().is_none()
            {
                self.packets += 1;
                let other = header.destination.filter(|&id| Some(id) != self.keyed_by);
                let mut ids = [self.keyed_by, other].into_iter().flatten();
                self.keyed_by = ids
                    .find(|id| self.read(&header, id).is_some())
                    .or(self.keyed_by);
            }
        }
    }

    /// `None` if the keys that derive from `id` do not open the packet.
    fn read(&mut self, header: &LongHeader<'_>, id: &[u8]) -> Option<()> {
        let (packet, mut plaintext) = (header.protected?, Plaintext::default());
        let keys = Keys::initial(header.version, id, Role::Client)?;
        let frames = keys.open(&packet, keys.unmask(&packet, 0)?, &mut plaintext)?;
        // A cut packet has no tag to prove the keys, but wrong ones give frames that no Initial has.
        let is_allowed = |frame| {
            use Frame::{Ack, Crypto, Other, Padding};
            matches!(frame, Padding | Other | Ack(_) | Crypto { .. })
        };
        if !packet.is_whole() && !frames.clone().all(is_allowed) {
            return None;
        }
        for frame in frames {
            if let Frame::Crypto { offset, data } = frame {
                self.stream.insert(offset, data);
            }
        }
        Some(())
    }

    /// The TLS message from its type byte on, once all of it has come. It has no record header.
    pub fn whole(&self) -> Option<&[u8]> {
        let message = self.stream.first_message();
        message.filter(|message| message[0] == CLIENT_HELLO)
    }

    /// As much of its start as has come.
    pub fn prefix(&self) -> &[u8] {
        self.stream.prefix()
    }

    /// The random number by which a key log names the connection.
    pub fn random(&self) -> Option<ClientRandom> {
        let (start, rest) = self.prefix().split_first_chunk::<RANDOM_AT>()?;
        rest.first_chunk()
            .copied()
            .filter(|_| start[0] == CLIENT_HELLO)
    }

    /// The memory that it holds.
    pub fn heap_bytes(&self) -> usize {
        self.stream.heap_bytes()
    }
}
