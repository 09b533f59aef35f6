//! What a connection's first packets say about its two ends.

use whichcca_capture::{Flags, Nanos, SynOptions};

use super::Packet;
use super::seq::SeqNumber;
use super::window_scale::MAX_WINDOW_SCALE;
use crate::time::MILLISECOND;

/// No stack repeats a SYN sooner than this, so a closer twin is a copy.
const SYN_TIMEOUT: Nanos = 100 * MILLISECOND;
/// The most data that can follow a SYN before its answer: one unscaled window.
pub(super) const FIRST_WINDOW: i64 = 1 << 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct End {
    /// The sequence number of its first byte, or of the first one captured.
    pub origin: SeqNumber,
    /// Whether `origin` is the connection's very first byte.
    pub from_start: bool,
    pub syn: Option<SynOptions>,
    /// The shift of the windows that it advertises.
    pub window_scale: Option<u8>,
    /// The time from its SYN to the answer.
    pub answer_delay: Option<Nanos>,
    /// The time from its SYN to its next packet, which waited for the answer.
    pub turnaround: Option<Nanos>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Handshake {
    pub ends: [End; 2],
    pub client: Option<usize>,
    /// Whether the ends use Accurate ECN (RFC 9768).
    pub accurate_ecn: bool,
}

impl Handshake {
    pub fn read(packets: &[Packet], syns: [Option<SynOptions>; 2]) -> Self {
        let opener = packets.iter().find(|packet| packet.has(Flags::SYN));
        let client = opener.map(|syn| syn.side() ^ usize::from(syn.has(Flags::ACK)));
        let declined = syns
            .iter()
            .flatten()
            .any(|syn| syn.window_scale.is_none() && !syn.cut);
        let end = |side: usize| End {
            syn: syns[side],
            window_scale: match syns[side].and_then(|syn| syn.window_scale) {
                _ if declined => Some(0),
                scale => scale.map(|scale| scale.min(MAX_WINDOW_SCALE)),
            },
            ..sequence_of(packets, side)
        };
        Self {
            ends: [end(0), end(1)],
            client,
            accurate_ecn: uses_accurate_ecn(packets),
        }
    }

    /// Marks the packets that an earlier connection sent before this one's SYN or SYN-ACK, such as
    /// the ACK with which a socket in TIME-WAIT answers a SYN (RFC 5961, section 4).
    pub fn mark_foreign(&self, packets: &mut [Packet]) {
        let is_near = |seq: SeqNumber, end: &End| {
            !end.from_start || (-1..=FIRST_WINDOW).contains(&(seq - end.origin))
        };
        let mut opened = self.ends.map(|end| end.syn.is_none());
        for packet in packets {
            let side = packet.side();
            opened[side] |= packet.has(Flags::SYN);
            if opened == [true; 2] {
                return;
            }
            let fits =
                is_near(packet.seq, &self.ends[side]) && is_near(packet.ack, &self.ends[1 - side]);
            packet.is_foreign = !(opened[side] || fits);
        }
    }
}

/// A SYN-ACK accepts Accurate ECN with one of four codes (RFC 9768, section 3.1.1). Without one,
/// the AE flag tells: the ACE counter starts at 5, and stays there on the side that sends no data.
fn uses_accurate_ecn(packets: &[Packet]) -> bool {
    let mut syns = packets.iter().filter(|packet| packet.has(Flags::SYN));
    match syns.find(|syn| syn.has(Flags::ACK)) {
        Some(syn_ack) => matches!(syn_ack.ace(), 0b010..=0b100 | 0b110),
        None => packets
            .iter()
            .any(|packet| !packet.has(Flags::SYN) && packet.ace() >= 0b100),
    }
}

fn sequence_of(packets: &[Packet], side: usize) -> End {
    let own = || packets.iter().filter(move |packet| packet.side() == side);
    let answers = || {
        packets
            .iter()
            .filter(move |packet| packet.side() != side && packet.has(Flags::ACK))
    };
    let syns = || own().filter(|packet| packet.has(Flags::SYN));
    let answer_to = |syn: &Packet| {
        let covered = 0..=i64::from(syn.payload);
        answers().find(|answer| covered.contains(&(answer.ack - syn.data_seq())))
    };
    // Of several SYN-ACKs, the one that the client acknowledged.
    let Some(syn) = syns()
        .find(|syn| answer_to(syn).is_some())
        .or_else(|| syns().next_back())
    else {
        let syn_ack = answers().find(|answer| answer.has(Flags::SYN));
        let lowest = own()
            .filter(|packet| packet.payload > 0 && !packet.has(Flags::RST))
            .map(|packet| packet.seq)
            .reduce(|low, seq| if seq - low < 0 { seq } else { low });
        let origin = syn_ack
            .map(|answer| answer.ack)
            .or(lowest)
            .or_else(|| own().next().map(|packet| packet.seq))
            .or_else(|| answers().next().map(|answer| answer.ack));
        return End {
            origin: origin.unwrap_or_default(),
            from_start: syn_ack.is_some(),
            ..End::default()
        };
    };
    // Karn's rule: the answer to a repeated SYN times nothing.
    let delay_to = |later: &Packet| {
        let repeated = syns().any(|twin| (syn.time + SYN_TIMEOUT..later.time).contains(&twin.time));
        (later.time > syn.time && !repeated).then_some(later.time - syn.time)
    };
    let answer = answer_to(syn);
    // On a coarse clock, the answer can bear the very time of the SYN.
    let at_once =
        answer.filter(|&answer| answer.time == syn.time && !std::ptr::eq(answer, &packets[0]));
    End {
        origin: syn.data_seq(),
        from_start: true,
        answer_delay: answer.and_then(delay_to).or(at_once.map(|_| 0)),
        turnaround: own()
            .find(|packet| !packet.has(Flags::SYN | Flags::RST))
            .and_then(delay_to),
        ..End::default()
    }
}
