//! Takes each QUIC datagram to its connection in the table.

use whichcca_quic::{ClientHello, Keylog, LongHeader, is_long};

use super::Tracker;
use super::datagrams::DatagramInfo;
use super::entry::{Entry, Protocol};
use super::quic_index::{Identifiers, Origin};
use crate::Connection;
use crate::quic::{CLIENT, SERVER, Tracking};

#[derive(Clone)]
pub(super) struct QuicEntry {
    pub tracking: Tracking,
    pub identifiers: Identifiers,
    /// Which end of the entry's key is the client.
    pub client: usize,
}

impl Tracker {
    #[inline]
    pub(super) fn push_datagram(
        &mut self,
        info: &DatagramInfo,
        captured: &[u8],
        keylogs: &[Keylog],
        done: &mut dyn FnMut(Connection),
    ) {
        let (key, is_short) = (&info.key, !captured.first().is_some_and(|&it| is_long(it)));
        let by_path = self.quic_index.by_path(key);
        // Nearly every datagram has the path and the id of the one before, and teaches nothing.
        let is_usual = |origin: &Origin| {
            let quic = self.slots[origin.slot].as_ref().and_then(Entry::quic);
            is_short && quic.is_some_and(|quic| quic.identifiers.is_current(origin.side, captured))
        };
        let usual = by_path.filter(is_usual);
        let origin = usual.unwrap_or_else(|| self.find_or_open_quic(by_path, info, captured, done));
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
                .learn(origin, &mut quic.identifiers, key, captured);
        }
        let was_closed = quic.tracking.is_closed();
        quic.tracking.push(
            origin.side,
            info,
            captured,
            quic.identifiers.id_lens,
            keylogs,
        );
        while let Some((side, new_id)) = quic.tracking.pop_new_id() {
            let receiver = key.end(usize::from(side == origin.side));
            self.quic_index.add_id(
                Origin { side, ..origin },
                &mut quic.identifiers,
                receiver,
                new_id,
            );
        }
        if !was_closed && quic.tracking.is_closed() {
            self.closed.push_back((origin.slot, *id));
            self.release_closed(info.time, done);
        }
    }

    #[cold]
    fn find_or_open_quic(
        &mut self,
        by_path: Option<Origin>,
        info: &DatagramInfo,
        captured: &[u8],
        done: &mut dyn FnMut(Connection),
    ) -> Origin {
        let (key, len) = (&info.key, info.payload as usize);
        let goes_on = |origin: &Origin| {
            let quic = self.slots[origin.slot].as_ref().and_then(Entry::quic);
            let header = LongHeader::parse(captured, len).filter(|_| origin.side == CLIENT);
            !quic.zip(header).is_some_and(|(quic, header)| {
                quic.identifiers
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
            tracking: Tracking::new(info.time, &self.settings),
            identifiers: Identifiers::default(),
            client: usize::from(!is_client),
        };
        let protocol = Protocol::Quic(Box::new(quic));
        Origin {
            slot: self.add_entry(*key, info.domain, info.time, protocol, done),
            side: if is_client { CLIENT } else { SERVER },
        }
    }
}
