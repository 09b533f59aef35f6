//! The QUIC datagrams of a batch, in the order in which they came.

use whichcca_capture::{Datagram, Ecn, Nanos, Repairs};
use whichcca_quic::{Keylog, is_long};

use super::batch::Item;
use super::key::FlowKey;

/// Without secrets, this much of a 1-RTT packet is kept: its first byte, the longest connection id,
/// and enough ciphertext to tell a copy.
pub(crate) const HEAD_BYTES: usize = 32;
/// A batch is full at this many datagrams, or at this much of their payload.
const FULL_DATAGRAMS: usize = 4_096;
const FULL_BYTES: usize = 256 << 10;

/// A datagram without its bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DatagramInfo {
    /// With its sender as end 0.
    pub key: FlowKey,
    pub time: Nanos,
    pub domain: u32,
    pub payload: u32,
    pub frame_len: u32,
    pub is_marked: bool,
    pub repairs: Repairs,
    /// How many of the batch's TCP runs began before it.
    runs_before: u32,
    /// How many of its bytes the batch keeps.
    kept: u32,
}

/// Where a datagram lies among [`Datagrams`].
#[derive(Default)]
pub(super) struct Place {
    info: usize,
    byte: usize,
}

#[derive(Clone, Default)]
pub(super) struct Datagrams {
    infos: Vec<DatagramInfo>,
    /// The bytes kept of each datagram, end to end.
    bytes: Vec<u8>,
    pub keylogs: Vec<Keylog>,
}

impl Datagrams {
    /// Tells whether the batch is now full.
    #[inline]
    pub fn push(&mut self, datagram: &Datagram<'_>, runs_before: usize) -> bool {
        let captured = datagram.captured;
        let kept = match captured.first_chunk::<HEAD_BYTES>() {
            Some(head) if self.keylogs.is_empty() && !is_long(head[0]) => {
                self.bytes.extend_from_slice(head);
                HEAD_BYTES
            }
            _ => {
                self.bytes.extend_from_slice(captured);
                captured.len()
            }
        };
        self.infos.push(DatagramInfo {
            key: FlowKey::new(datagram.src, datagram.dst),
            time: datagram.time,
            domain: datagram.domain as u32,
            payload: datagram.payload,
            frame_len: datagram.frame_len,
            is_marked: datagram.ecn == Ecn::Congested,
            repairs: datagram.repairs,
            runs_before: runs_before as u32,
            kept: kept as u32,
        });
        self.infos.len() >= FULL_DATAGRAMS || self.bytes.len() >= FULL_BYTES
    }

    pub fn move_into(&mut self, empty: &mut Self) {
        empty.infos.append(&mut self.infos);
        empty.bytes.append(&mut self.bytes);
        empty.keylogs.clone_from(&self.keylogs);
    }

    /// Gives `take` the datagrams from `next` on that came before the TCP run of this number.
    #[inline]
    pub fn take_before(&self, run: usize, next: &mut Place, take: &mut impl FnMut(Item<'_>)) {
        while let Some(info) = self.infos.get(next.info)
            && info.runs_before as usize <= run
        {
            let kept = &self.bytes[next.byte..][..info.kept as usize];
            take(Item::Datagram(info, kept, &self.keylogs));
            next.info += 1;
            next.byte += kept.len();
        }
    }

    pub fn clear(&mut self) {
        self.infos.clear();
        self.bytes.clear();
    }
}

impl std::fmt::Debug for Datagrams {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} datagrams", self.infos.len())
    }
}
