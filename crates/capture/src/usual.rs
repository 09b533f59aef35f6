//! The loops that take nearly every packet: plain TCP, and UDP that is no tunnel.

use crate::container::Split;
use crate::wire::plain::{LinkPayload, Usual};
use crate::{Count, Decoder, Record, Sink, Skip, Summary};

/// After this many unusual packets in a row, as from a tunnel, one in this many is tried.
const PATIENCE: u64 = 16;

#[derive(Debug, Default)]
pub(crate) struct UsualPath {
    /// How many times in a row it took nothing.
    fruitless: u64,
}

impl UsualPath {
    /// Takes and counts the records at the front of `bytes` until one is unusual, `sink` declines
    /// one or `split` finds none. Gives their number.
    #[inline(always)]
    pub fn take<'a>(
        &mut self,
        bytes: &mut &'a [u8],
        split: impl Fn(&'a [u8]) -> Option<Split<'a>> + Copy,
        sink: &mut impl Sink,
        decoder: &mut Decoder,
    ) -> u64 {
        let Decoder { summary, quic, .. } = decoder;
        self.fruitless += 1;
        if sink.observes() || self.fruitless > PATIENCE && !self.fruitless.is_multiple_of(PATIENCE)
        {
            return 0;
        }
        // A loop for one form is a fifth faster. A mix of forms stays in the second loop.
        let [mut all, ..] = offer_while(
            bytes,
            split,
            sink,
            summary,
            #[inline(always)]
            |record, sink| LinkPayload::offer_most_usual(record, sink),
        );
        let [tcp, datagrams, udp] = offer_while(
            bytes,
            split,
            sink,
            summary,
            #[inline(always)]
            |record, sink| LinkPayload::offer_any(record, quic, sink),
        );
        all += tcp;
        summary.tcp += all;
        summary.quic += datagrams;
        summary.skip(Skip::Udp, udp);
        let packets = all.packets + datagrams.packets + udp.packets;
        if packets > 0 {
            self.fruitless = 0;
        }
        packets
    }
}

/// Gives the count of each [`Usual`] kind, in its order. It stands alone and calls nothing for TCP,
/// so that its values stay in registers.
#[inline(never)]
fn offer_while<'a, S>(
    bytes: &mut &'a [u8],
    split: impl Fn(&'a [u8]) -> Option<Split<'a>>,
    sink: &mut S,
    summary: &mut Summary,
    mut offer: impl FnMut(Record<'a>, &mut S) -> Option<Usual>,
) -> [Count; 3] {
    let (mut unread, mut counts) = (*bytes, [Count::default(); 3]);
    while let Some((record, rest)) = split(unread)
        && let Some(usual) = offer(record, sink)
    {
        let kind = match usual {
            Usual::Tcp => 0,
            Usual::Quic => 1,
            Usual::Udp(port) => {
                summary.name_skipped(Skip::Udp, port, 1);
                2
            }
        };
        counts[kind] += record.count();
        unread = rest;
    }
    *bytes = unread;
    counts
}
