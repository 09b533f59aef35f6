//! Two directions whose packets were stamped by clocks that disagree, as on the two ports of a tap.
//!
//! No packet can acknowledge or echo one that was not yet sent. Where the opening packets do, their
//! direction is early, and all its packets are delayed by as much.

use std::collections::VecDeque;

use whichcca_capture::{Flags, MAX_TIME, Nanos};

use super::Packet;
use super::seq::{SeqNumber, ticks_between};
use crate::time::{MICROSECOND, MILLISECOND};

/// The largest skew that is corrected. A SYN is not repeated sooner than a second (RFC 6298), so
/// the repeat of one that the capture missed is not taken for a late original.
const MAX_SKEW: Nanos = 500 * MILLISECOND;
/// A host takes up to about this long to answer, which hides as much of the skew.
const ANSWER_TIME: Nanos = 100 * MICROSECOND;
/// One early answer can also be to an original that the capture missed.
const MIN_EARLY_ANSWERS: usize = 3;
/// Packets that wait for the other direction to catch up.
const MAX_HELD: usize = 1 << 18;

#[derive(Clone, Debug)]
pub(super) struct Skew {
    early_side: usize,
    delay: Nanos,
    held: VecDeque<Packet>,
}

impl Skew {
    pub fn measure(packets: &[Packet]) -> Option<Self> {
        let (mut newest, mut leads) = ([Newest::default(); 2], [Lead::default(); 2]);
        for (place, packet) in packets.iter().enumerate() {
            let (side, later) = (packet.side(), &packets[place + 1..]);
            if let Some(cause) = newest[1 - side].later_cause(packet, later) {
                leads[side].add(packet, cause);
            }
            newest[side].add(packet);
        }
        let early_side = leads.iter().position(Lead::is_proven)?;
        let lead = leads[early_side].most;
        // The delay must not put any of the other direction's answers before their cause.
        let causes = packets.iter().filter(|cause| cause.side() == early_side);
        let slack = causes.filter_map(|cause| {
            let answer = packets.iter().find(|answer| acknowledges(answer, cause))?;
            Some(answer.time - cause.time)
        });
        let slack = slack.min().unwrap_or(Nanos::MAX);
        (slack >= lead).then(|| Self {
            early_side,
            delay: (lead + lead.clamp(1, ANSWER_TIME)).min(slack),
            held: VecDeque::new(),
        })
    }

    /// The packets with their times corrected, in the order of those.
    pub fn corrected(&self, packets: &[Packet]) -> Vec<Packet> {
        let (mut skew, mut corrected) = (self.clone(), Vec::new());
        for packet in packets {
            skew.push(packet, |packet| corrected.push(*packet));
        }
        corrected.extend(skew.held);
        corrected
    }

    /// Takes the next packet, and gives `take` those whose turn has come.
    pub fn push(&mut self, packet: &Packet, mut take: impl FnMut(&Packet)) {
        while let Some(due) = self.held.pop_front_if(|held| held.time < packet.time) {
            take(&due);
        }
        if packet.side() != self.early_side {
            return take(packet);
        }
        if self.held.len() == MAX_HELD
            && let Some(mut oldest) = self.held.pop_front()
        {
            oldest.time = packet.time;
            take(&oldest);
        }
        let mut delayed = *packet;
        delayed.time = (packet.time + self.delay).min(MAX_TIME);
        self.held.push_back(delayed);
    }

    pub fn into_held(self) -> VecDeque<Packet> {
        self.held
    }

    pub fn heap_bytes(&self) -> usize {
        self.held.capacity() * size_of::<Packet>()
    }
}

/// Whether `answer` acknowledges exactly the end of the data or the SYN in `cause`.
fn acknowledges(answer: &Packet, cause: &Packet) -> bool {
    answer.side() != cause.side()
        && answer.has(Flags::ACK)
        && (cause.payload > 1 || cause.has(Flags::SYN))
        && answer.ack == cause.end_seq()
}

/// The most that one side has been seen to send.
#[derive(Clone, Copy, Default)]
struct Newest {
    end: Option<SeqNumber>,
    tsval: Option<u32>,
}

impl Newest {
    fn add(&mut self, packet: &Packet) {
        if self.end.is_none_or(|end| packet.end_seq() - end > 0) {
            self.end = Some(packet.end_seq());
        }
        self.tsval = packet.tsval().or(self.tsval);
    }

    /// The packet of this side, among the `later` ones, that `answer` acknowledges or echoes.
    fn later_cause<'a>(&self, answer: &Packet, later: &'a [Packet]) -> Option<&'a Packet> {
        let acks_ahead = answer.has(Flags::ACK) && self.end.is_none_or(|end| answer.ack - end > 0);
        let tsecr = answer.timestamps().map(|timestamps| timestamps.echo);
        let echoes_ahead =
            (self.tsval.zip(tsecr)).is_some_and(|(newest, tsecr)| ticks_between(newest, tsecr) > 0);
        if !acks_ahead && !echoes_ahead {
            return None;
        }
        let mut soon = later
            .iter()
            .take_while(|cause| cause.time - answer.time <= MAX_SKEW);
        soon.find(|cause| {
            acks_ahead && acknowledges(answer, cause)
                || echoes_ahead && cause.side() != answer.side() && cause.tsval() == tsecr
        })
    }
}

/// How far one side's answers came before their causes.
#[derive(Clone, Copy, Default)]
struct Lead {
    most: Nanos,
    causes: usize,
    last_cause: Option<Nanos>,
    to_syn: bool,
}

impl Lead {
    fn add(&mut self, answer: &Packet, cause: &Packet) {
        self.most = self.most.max(cause.time - answer.time);
        self.causes += usize::from(self.last_cause.replace(cause.time) != Some(cause.time));
        self.to_syn |= cause.has(Flags::SYN);
    }

    fn is_proven(&self) -> bool {
        self.most > 0 && (self.to_syn || self.causes >= MIN_EARLY_ANSWERS)
    }
}
