//! Takes each QUIC datagram to its connection in the table.

use whichcca_quic::{ClientHello, Keylog, LongHeader, is_long};

use super::Tracker;
use super::datagrams::Envelope;
use super::entry::{Entry, Protocol};
use super::quic_index::{Names, Origin};
use crate::Connection;
use crate::quic::{CLIENT, SERVER, Tracking};

#[derive(Clone)]
pub(super) struct QuicEntry {
    pub tracking: Tracking,
    pub names: Names,
    /// Which end of the entry's key is the client.
    pub client: usize,
}

impl Tracker {
    #[inline]
    pub(super) fn push_datagram(
        &mut self,
        envelope: &Envelope,
        captured: &[u8],
        keylogs: &[Keylog],
        done: &mut dyn FnMut(Connection),
    ) {
        let (key, is_short) = (
            &envelope.key,
            !captured.first().is_some_and(|&it| is_long(it)),
        );
        let by_path = self.quic_index.by_path(key);
        let is_usual = |origin: &Origin| {
            let quic = self.slots[origin.slot].as_ref().and_then(Entry::quic);
            is_short && quic.is_some_and(|quic| quic.names.is_current(origin.side, captured))
        };
        let usual = by_path.filter(is_usual);
        let origin =
            usual.unwrap_or_else(|| self.find_or_open_quic(by_path, envelope, captured, done));
        let Some(Entry {
            id,
            protocol: Protocol::Quic(quic),
            ..
        }) = &mut self.slots[origin.slot]
        else {
            return;
        };
        if usual.is_none() {
            self.quic_index
                .learn(origin, &mut quic.names, key, captured);
        }
        let was_closed = quic.tracking.is_closed();
        quic.tracking
            .push(origin.side, envelope, captured, quic.names.id_lens, keylogs);
        while let Some((side, new_id)) = quic.tracking.pop_new_id() {
            let receiver = key.end(usize::from(side == origin.side));
            self.quic_index
                .add_id(Origin { side, ..origin }, &mut quic.names, receiver, new_id);
        }
        if !was_closed && quic.tracking.is_closed() {
            self.closed.push_back((origin.slot, *id));
            self.release_closed(envelope.time, done);
        }
    }

    #[cold]
    fn find_or_open_quic(
        &mut self,
        by_path: Option<Origin>,
        envelope: &Envelope,
        captured: &[u8],
        done: &mut dyn FnMut(Connection),
    ) -> Origin {
        let (key, len) = (&envelope.key, envelope.payload as usize);
        let goes_on = |origin: &Origin| {
            let quic = self.slots[origin.slot].as_ref().and_then(Entry::quic);
            let header = LongHeader::parse(captured, len).filter(|_| origin.side == CLIENT);
            !quic.zip(header).is_some_and(|(quic, header)| {
                quic.names
                    .is_replaced_by(&header, quic.tracking.is_established())
            })
        };
        if let Some(origin) = self
            .quic_index
            .by_id(key, captured)
            .or(by_path.filter(goes_on))
        {
            return origin;
        }
        // The server has the lower port, unless a ClientHello comes from there.
        let mut hello = ClientHello::default();
        if key.side() == 0 {
            hello.push(captured, len);
        }
        let is_client = key.side() == 1 || hello.random().is_some();
        let quic = QuicEntry {
            tracking: Tracking::new(&self.settings),
            names: Names::default(),
            client: usize::from(!is_client),
        };
        let protocol = Protocol::Quic(Box::new(quic));
        Origin {
            slot: self.add_entry(*key, envelope.domain, envelope.time, protocol, done),
            side: if is_client { CLIENT } else { SERVER },
        }
    }
}
