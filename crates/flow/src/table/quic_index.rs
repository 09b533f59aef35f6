//! Finds a QUIC datagram's connection: by its connection id, and failing that by its two ends.
//!
//! An id follows a connection to a new address, and tells apart connections that share a socket.
//! An id that is empty, or that replaces another unseen, leaves only the ends to go by.

use foldhash::HashMap;
use whichcca_capture::Endpoint;
use whichcca_quic::{ConnectionId, LongHeader, LongKind, is_long};

use super::key::FlowKey;
use crate::quic::CLIENT;

/// A connection is known by its last few paths and ids. Endpoints keep about eight ids in store.
const MAX_PATHS: usize = 8;
const MAX_IDS: usize = 32;
/// Without the handshake, an id is as long as the bytes that this many packets in a row share.
const PACKETS_TO_AGREE: u8 = 4;

/// A connection's place in the table, and the side of it that sent a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    pub slot: usize,
    pub side: usize,
}

/// The paths and connection ids by which one connection is found.
#[derive(Clone, Debug, Default)]
pub(super) struct Identifiers {
    /// With the client as end 0.
    paths: Vec<FlowKey>,
    ids: Vec<(Endpoint, ConnectionId)>,
    /// The id in each side's 1-RTT packets, as far as it was captured.
    current: [Option<ConnectionId>; 2],
    /// The length of that id, once it is known.
    pub id_lens: [Option<usize>; 2],
    /// While the length is unknown, how many packets have begun with `current`.
    agreeing: [u8; 2],
    /// The id that the client chose for itself.
    client_id: Option<ConnectionId>,
}

impl Identifiers {
    /// Whether a 1-RTT packet from `side` bears the id of the one before, as far as it was captured.
    #[inline]
    pub fn is_current(&self, side: usize, captured: &[u8]) -> bool {
        let id = self.current[side]
            .as_ref()
            .filter(|_| self.id_lens[side].is_some());
        let rest = captured.get(1..).unwrap_or_default();
        id.is_some_and(|id| id.iter().zip(rest).all(|(own, seen)| own == seen))
    }

    /// Whether a client's `header`, whose destination is not known, opens another connection on
    /// this one's path. Until the handshake is over, the same client may only be starting again.
    pub fn is_replaced_by(&self, header: &LongHeader<'_>, is_established: bool) -> bool {
        let is_known = |id: ConnectionId| self.ids.iter().any(|&(_, known)| known == id);
        let is_other_client = header
            .source
            .zip(self.client_id)
            .is_some_and(|(a, b)| a != b);
        header.kind == LongKind::Initial
            && header
                .destination
                .is_some_and(|id| !id.is_empty() && !is_known(id))
            && (is_established || is_other_client)
    }

    pub fn heap_bytes(&self) -> usize {
        // The index holds each path twice, and each id once more.
        3 * self.paths.capacity() * size_of::<FlowKey>()
            + 2 * self.ids.capacity() * size_of::<(Endpoint, ConnectionId)>()
    }
}

#[derive(Default)]
pub(super) struct QuicIndex {
    /// By a datagram's sender and receiver.
    paths: HashMap<FlowKey, Origin>,
    /// By a datagram's receiver, and the id that it gave out.
    ids: HashMap<(Endpoint, ConnectionId), Origin>,
    /// A bit for each length that an id has had.
    id_lens: u32,
    /// For each side, the last of `paths` that was found. Most datagrams follow one of their own.
    recent: [Option<(FlowKey, Origin)>; 2],
}

impl QuicIndex {
    /// The connection that last used these ends.
    #[inline]
    pub fn by_path(&mut self, key: &FlowKey) -> Option<Origin> {
        if let Some(&(_, origin)) = self.recent.iter().flatten().find(|it| it.0 == *key) {
            return Some(origin);
        }
        let origin = *self.paths.get(key)?;
        self.recent[origin.side] = Some((*key, origin));
        Some(origin)
    }

    /// The connection whose id the datagram bears.
    pub fn by_id(&self, key: &FlowKey, captured: &[u8]) -> Option<Origin> {
        let find = |id| self.ids.get(&(key.end(1), id)).copied();
        let (&first, rest) = captured.split_first()?;
        if is_long(first) {
            return find(LongHeader::parse(captured, captured.len())?.destination?);
        }
        let lens = (1..=ConnectionId::MAX_LEN).rev();
        lens.filter(|len| self.id_lens >> len & 1 != 0)
            .find_map(|len| find(ConnectionId::new(rest.get(..len)?)?))
    }

    /// Learns the path and the ids of a datagram from `origin`.
    pub fn learn(
        &mut self,
        origin: Origin,
        identifiers: &mut Identifiers,
        key: &FlowKey,
        captured: &[u8],
    ) {
        self.add_path(origin, identifiers, key);
        let (side, peer) = (origin.side, origin.peer());
        if let Some(header) = LongHeader::parse(captured, captured.len()) {
            if let Some(id) = header.destination {
                self.add_id(origin, identifiers, key.end(1), id);
            }
            if let Some(id) = header
                .source
                .filter(|_| header.kind != LongKind::VersionNegotiation)
            {
                self.add_id(peer, identifiers, key.end(0), id);
                (
                    identifiers.current[peer.side],
                    identifiers.id_lens[peer.side],
                ) = (Some(id), Some(id.len()));
                if side == CLIENT {
                    identifiers.client_id = Some(id);
                }
            }
            return;
        }
        let rest = captured.get(1..).unwrap_or_default();
        let mut len = identifiers.id_lens[side].unwrap_or(ConnectionId::MAX_LEN);
        if identifiers.id_lens[side].is_none() {
            if let Some(before) = identifiers.current[side] {
                len = before.iter().zip(rest).take_while(|(a, b)| a == b).count();
            }
            identifiers.agreeing[side] += 1;
            identifiers.id_lens[side] =
                (identifiers.agreeing[side] == PACKETS_TO_AGREE).then_some(len);
        }
        identifiers.current[side] = ConnectionId::new(&rest[..rest.len().min(len)]);
        if let Some(id) =
            identifiers.current[side].filter(|id| Some(id.len()) == identifiers.id_lens[side])
        {
            self.add_id(origin, identifiers, key.end(1), id);
        }
    }

    fn add_path(&mut self, origin: Origin, identifiers: &mut Identifiers, key: &FlowKey) {
        self.recent = [None; 2];
        self.paths.insert(key.reversed(), origin.peer());
        self.paths.insert(*key, origin);
        let path = if origin.side == CLIENT {
            *key
        } else {
            key.reversed()
        };
        if !identifiers.paths.contains(&path) {
            if identifiers.paths.len() == MAX_PATHS {
                self.remove_path(origin.slot, identifiers.paths.remove(0));
            }
            identifiers.paths.reserve_exact(1);
            identifiers.paths.push(path);
        }
    }

    /// Datagrams to `receiver` with this `id` are from `origin`.
    pub fn add_id(
        &mut self,
        origin: Origin,
        identifiers: &mut Identifiers,
        receiver: Endpoint,
        id: ConnectionId,
    ) {
        if id.is_empty() || identifiers.ids.contains(&(receiver, id)) {
            return;
        }
        if identifiers.ids.len() == MAX_IDS {
            self.remove_id(origin.slot, identifiers.ids.remove(0));
        }
        identifiers.ids.push((receiver, id));
        self.ids.insert((receiver, id), origin);
        self.id_lens |= 1 << id.len();
    }

    /// Forgets the connection in `slot`.
    pub fn remove(&mut self, slot: usize, identifiers: &Identifiers) {
        identifiers
            .paths
            .iter()
            .for_each(|&path| self.remove_path(slot, path));
        identifiers
            .ids
            .iter()
            .for_each(|&id| self.remove_id(slot, id));
    }

    /// A later connection may have taken a path or an id over, and then keeps it.
    fn remove_path(&mut self, slot: usize, path: FlowKey) {
        self.recent = [None; 2];
        for key in [path, path.reversed()] {
            if self
                .paths
                .get(&key)
                .is_some_and(|origin| origin.slot == slot)
            {
                self.paths.remove(&key);
            }
        }
    }

    fn remove_id(&mut self, slot: usize, id: (Endpoint, ConnectionId)) {
        if self.ids.get(&id).is_some_and(|origin| origin.slot == slot) {
            self.ids.remove(&id);
        }
    }
}

impl Origin {
    fn peer(self) -> Self {
        Self {
            side: 1 - self.side,
            ..self
        }
    }
}
