//! The loops that take nearly every packet, without the general decoder's walk through the layers.
//!
//! [`crate::wire::fast`] says which packets those are. On a transfer in VXLAN, `identify` takes 535
//! million instructions with these loops and 1,014 million without.

use crate::container::Split;
use crate::wire::fast::{self, Taken};
use crate::{Count, Decoder, Record, Sink, Skip, Summary};

/// After this many misses in a row, as in a capture of GRE, only one packet in this many is tried.
const MISSES_BEFORE_BACKOFF: u64 = 16;

#[derive(Debug, Default)]
pub(crate) struct FastPath {
    /// Calls since the last one that took a record.
    misses: u64,
}

impl FastPath {
    /// Takes and counts the records at the front of `bytes`, until one needs the general decoder,
    /// `sink` declines one or `split` finds none. Returns how many it took.
    #[inline(always)]
    pub fn take<'a>(
        &mut self,
        bytes: &mut &'a [u8],
        split: impl Fn(&'a [u8]) -> Option<Split<'a>> + Copy,
        sink: &mut impl Sink,
        decoder: &mut Decoder,
    ) -> u64 {
        let Decoder { summary, quic, .. } = decoder;
        self.misses += 1;
        let backs_off = self.misses > MISSES_BEFORE_BACKOFF
            && !self.misses.is_multiple_of(MISSES_BEFORE_BACKOFF);
        if backs_off || sink.observes() {
            return 0;
        }
        // A loop for one layout of headers is a fifth faster. The overlay's loop saves a third of
        // the last loop's instructions. Mixed traffic stays in the last loop.
        let mut packets = offer_while(
            bytes,
            split,
            sink,
            summary,
            #[inline(always)]
            |record, sink| fast::offer_bulk_tcp(record, sink),
        );
        packets += offer_while(
            bytes,
            split,
            sink,
            summary,
            #[inline(always)]
            |record, sink| fast::offer_bulk_tcp_in_overlay(record, sink),
        );
        packets += offer_while(
            bytes,
            split,
            sink,
            summary,
            #[inline(always)]
            |record, sink| fast::offer_any(record, quic, sink),
        );
        if packets > 0 {
            self.misses = 0;
        }
        packets
    }
}

/// Returns how many records `offer` took. The loop is a function of its own and calls nothing for
/// TCP, so that its values stay in registers.
#[inline(never)]
fn offer_while<'a, S>(
    bytes: &mut &'a [u8],
    split: impl Fn(&'a [u8]) -> Option<Split<'a>>,
    sink: &mut S,
    summary: &mut Summary,
    mut offer: impl FnMut(Record<'a>, &mut S) -> Option<Taken>,
) -> u64 {
    let mut unread = *bytes;
    let [mut tcp, mut quic, mut udp] = [Count::default(); 3];
    while let Some((record, rest)) = split(unread)
        && let Some(taken) = offer(record, sink)
    {
        match taken {
            Taken::Tcp => tcp += record.count(),
            Taken::Quic => quic += record.count(),
            Taken::OtherUdp { service_port } => {
                summary.name_skipped(Skip::Udp, service_port, 1);
                udp += record.count();
            }
        }
        unread = rest;
    }
    *bytes = unread;
    summary.tcp += tcp;
    summary.quic += quic;
    summary.skip(Skip::Udp, udp);
    tcp.packets + quic.packets + udp.packets
}
