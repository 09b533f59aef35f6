//! The spin bit, which flips once a round trip (RFC 9000, section 17.4).
//!
//! The server repeats the value that it last received, and the client inverts it. So the two ends'
//! flips take turns, and the time from one to the next is a leg of the RTT. An end that does not
//! take part sends a constant or random bit.

use whichcca_capture::Nanos;

use super::events::UpstreamSample;

/// Fewer flips in turn than this could be chance.
const MIN_IN_TURN: u64 = 8;
/// Reordering makes a few flips out of turn. With a random bit, a third or more are.
const IN_TURN_PER_OUT_OF_TURN: u64 = 8;
/// An end that repeats a random bit at once is in turn too. But half of a random bit's values last
/// for one packet, which is a quarter of the two ends' flips or more.
const FLIPS_PER_BRIEF: u64 = 6;

/// A flip that answered one of the other side.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flip {
    pub time: Nanos,
    /// The time since the other side's flip.
    pub leg: Nanos,
    /// The time since its own side's previous packet. The leg may include a wait this long.
    pub gap: Nanos,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Spin {
    /// Each side's last value, and the time of its packet.
    last: [Option<(bool, Nanos)>; 2],
    /// The side and time of the last flip.
    flipped: Option<(usize, Nanos)>,
    in_turn: u64,
    out_of_turn: u64,
    /// Whether each side's last packet was a flip.
    has_just_flipped: [bool; 2],
    /// Values that lasted for one packet.
    brief: u64,
    /// Each side's flips since the last block.
    flips: [Vec<Flip>; 2],
}

impl Spin {
    #[inline]
    pub fn on_packet(&mut self, side: usize, time: Nanos, value: bool) {
        let flipped = self.last[side]
            .replace((value, time))
            .filter(|last| last.0 != value);
        let follows_flip = std::mem::replace(&mut self.has_just_flipped[side], flipped.is_some());
        if let Some((_, previous)) = flipped {
            self.brief += u64::from(follows_flip);
            match self.flipped.replace((side, time)) {
                Some((other, then)) if other != side => {
                    self.in_turn += 1;
                    let (leg, gap) = (time - then, time - previous);
                    self.flips[side].push(Flip { time, leg, gap });
                }
                Some(_) => self.out_of_turn += 1,
                None => {}
            }
        }
    }

    /// Each side's flips since the last call; none unless the bit spins.
    pub fn take(&mut self) -> [Vec<Flip>; 2] {
        let flips = std::mem::take(&mut self.flips);
        let needed = self.out_of_turn * IN_TURN_PER_OUT_OF_TURN + self.brief * FLIPS_PER_BRIEF;
        match self.in_turn >= MIN_IN_TURN.max(needed) {
            true => flips,
            false => Default::default(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        (self.flips[0].capacity() + self.flips[1].capacity()) * size_of::<Flip>()
    }
}

impl Flip {
    /// The flip as a measure of its sender's upstream leg, unless a pause can have been much of it.
    pub fn upstream_sample(&self) -> Option<UpstreamSample> {
        let (time, leg) = (self.time, self.leg - self.gap / 2);
        (self.gap <= self.leg / 4).then_some(UpstreamSample { time, leg })
    }
}
