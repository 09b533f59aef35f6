//! What the long headers of a handshake tell without keys: the version, and the two legs of the RTT.

use whichcca_capture::Nanos;
use whichcca_quic::{ConnectionId, LongHeader, LongKind, Version};

use super::{CLIENT, SERVER};
use crate::time::MILLISECOND;

/// A server's datagram with only an ACK is shorter than this. The client need not answer that one.
const MIN_SERVER_HELLO: u32 = 150;
/// A host takes up to about this long for its part of the key exchange.
const KEY_EXCHANGE: Nanos = 3 * MILLISECOND;
/// A busy or slow host takes up to about this long.
const SLOW_KEY_EXCHANGE: Nanos = 10 * MILLISECOND;

#[derive(Clone, Debug, Default)]
pub(super) struct Handshake {
    /// The version in the last long header, of those that are known.
    pub version: Option<Version>,
    /// Whether an Initial packet was captured.
    pub is_seen: bool,
    /// For each side, when it sent the packet that the other side answered, or has yet to.
    awaits_answer_since: [Option<Nanos>; 2],
    /// For each side, the time from the capture point to it and back.
    legs: [Option<Nanos>; 2],
    server_id: Option<ConnectionId>,
}

impl Handshake {
    /// Takes a datagram of `len` bytes that starts with `header`.
    pub fn on_long(&mut self, side: usize, time: Nanos, len: u32, header: &LongHeader<'_>) {
        if header.version.is_known() {
            self.version = Some(header.version);
            self.is_seen |= header.kind == LongKind::Initial;
        }
        match (side, header.kind) {
            // The client starts again.
            (SERVER, LongKind::Retry | LongKind::VersionNegotiation) => {
                (self.awaits_answer_since, self.legs) = Default::default();
            }
            (SERVER, _) => {
                let leg = self.awaits_answer_since[CLIENT].map(|sent| time - sent);
                self.legs[SERVER] = self.legs[SERVER].or(leg);
                if len >= MIN_SERVER_HELLO && self.awaits_answer_since[SERVER].is_none() {
                    (self.awaits_answer_since[SERVER], self.server_id) =
                        (Some(time), header.source);
                }
            }
            (_, kind) => {
                if kind == LongKind::Initial && self.legs[SERVER].is_none() {
                    self.awaits_answer_since[CLIENT] = Some(time);
                }
                // A repeated Initial that crossed the server's does not bear the server's id yet.
                if kind == LongKind::Handshake || header.destination == self.server_id {
                    let leg = self.awaits_answer_since[SERVER].map(|sent| time - sent);
                    self.legs[CLIENT] = self.legs[CLIENT].or(leg);
                }
            }
        }
    }

    /// For each side, the time from the capture point to it and back. A leg that is no longer than
    /// the key exchange at its end, and far shorter than the other, is taken for that alone.
    pub fn legs(&self) -> [Option<Nanos>; 2] {
        let [Some(client), Some(server)] = self.legs else {
            return [None; 2];
        };
        [(client, server), (server, client)].map(|(leg, other)| {
            let is_beside =
                leg < KEY_EXCHANGE.min(other / 2) || leg < SLOW_KEY_EXCHANGE.min(other / 5);
            Some(if is_beside { 0 } else { leg })
        })
    }
}
