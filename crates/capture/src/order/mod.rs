//! Puts an input's segments back in time order.
//!
//! Holding segments for sorting costs about ten times as much as decoding them. So they are held only
//! while an input has shown disorder or has had no preview, and otherwise pass straight on after
//! one comparison. A segment whose time jumps waits for the next segment, which shows whether the
//! jump is a pause, a clock step, a late packet or one wrong timestamp.
//!
//! "Segment" here also covers a QUIC datagram.

mod deadlines;
mod outliers;
mod owned;
mod queue;
mod senders;
mod ties;

use std::ops::ControlFlow;

pub(crate) use deadlines::Deadlines;
pub(crate) use owned::{Decoded, OwnedPacket};
use queue::{Held, Queue};
use senders::Senders;
pub(crate) use ties::causal_order;

use crate::{Datagram, Nanos, Payload, Repairs, Segment, Sink};

const MILLISECOND: Nanos = 1_000_000;

/// A packet may be written this long after later ones, and still be put back in order. dumpcap
/// writes each interface's packets every 250 ms, and tcpdump every second.
pub const MAX_DISORDER: Nanos = 1_500 * MILLISECOND;
/// The most segments that are held for sorting. Past it, the earliest is passed on.
pub const MAX_HELD_SEGMENTS: usize = 500_000;
/// The most captured payload of QUIC datagrams that is held for sorting, in bytes.
pub const MAX_HELD_BYTES: usize = 128 << 20;

/// A host stamps packets on several cores, so times go back a little in ordinary captures: by up to
/// 1.9 ms in those of M-Lab and USC. That is no fault, and is sorted only where it is frequent.
pub(crate) const JITTER: Nanos = 2 * MILLISECOND;
/// Jitter is sorted for this many segments after it recurred, and at the start of an input. M-Lab's
/// older servers write about every third packet, an ACK, after the data that it released.
const JITTER_SEGMENTS: u64 = 256;
/// Jitter that has not recurred is sorted for only this many segments, so that rare jitter costs
/// little time.
const LONE_JITTER_SEGMENTS: u64 = 16;
/// A longer gap may be a wrong timestamp. Such gaps are too rare for their check to cost time.
const PAUSE: Nanos = 20 * MILLISECOND;
/// How long after the last disorder segments are still held.
const HOLD_AFTER_DISORDER: Nanos = 60_000 * MILLISECOND;
/// How many segments are held at the start of an input that is not known to start in order. That
/// is more than fit into a file's preview.
const HELD_AT_START: u64 = 50_000;

#[derive(Debug)]
pub(crate) struct Order {
    /// The time of the last segment, in the order of the input.
    last: Nanos,
    /// A segment passes straight on if its time is less than this after `last`.
    /// It is 0 while anything is held.
    passing_span: u64,
    has_started: bool,
    /// A segment whose time jumped, and which waits for the next.
    jumped: Option<OwnedPacket>,
    queue: Queue,
    max_held: usize,
    senders: Senders,
    /// The [`Held::sort_time`] of the last segment.
    sort_time: Nanos,
    /// The latest sort time since the clock last stepped.
    newest: Nanos,
    /// The number of the next segment to be held.
    number: u64,
    /// The number of the held segment at which the time last went back.
    went_back_at: Option<u64>,
    /// Segments are held until `number` has reached this.
    hold_until_number: u64,
    /// They are also held until `newest` has reached this.
    hold_until_time: Nanos,
    /// Jitter is sorted until `number` has reached this.
    sort_jitter_until: u64,
    /// Jitter moves no segment before this sort time, since earlier ones may have been passed on.
    jitter_floor: Nanos,
    /// How many segments did not pass straight on.
    slow_path_count: u64,
}

impl Order {
    /// For an input that is known to start in order.
    pub fn passing() -> Self {
        Self {
            last: 0,
            passing_span: 0,
            has_started: false,
            jumped: None,
            queue: Queue::default(),
            max_held: MAX_HELD_SEGMENTS,
            senders: Senders::default(),
            sort_time: 0,
            newest: 0,
            number: 0,
            went_back_at: None,
            hold_until_number: 0,
            hold_until_time: 0,
            sort_jitter_until: 0,
            jitter_floor: 0,
            slow_path_count: 0,
        }
    }

    /// For an input that starts in order but for jitter.
    pub fn expecting_jitter() -> Self {
        Self {
            sort_jitter_until: JITTER_SEGMENTS,
            ..Self::passing()
        }
    }

    /// For any other input.
    pub fn holding() -> Self {
        Self {
            hold_until_number: HELD_AT_START,
            ..Self::expecting_jitter()
        }
    }

    /// Holds at most this many segments from now on.
    pub fn set_max_held(&mut self, segments: usize) {
        self.max_held = segments;
    }

    /// A time before `last` wraps to a huge span, so one comparison checks both bounds.
    #[inline(always)]
    fn lets_pass(&self, time: Nanos, repairs: Repairs) -> bool {
        ((time - self.last) as u64) < self.passing_span && repairs.is_empty()
    }

    /// Takes a segment that [`Self::lets_pass`] refused.
    #[inline(never)]
    fn take(&mut self, packet: &Decoded<'_>, sink: &mut dyn Sink) -> ControlFlow<()> {
        let segment = &packet.segment;
        self.slow_path_count += 1;
        self.settle_jump(Some(segment), sink)?;
        let jumps = match self.has_started {
            true => !(-JITTER..PAUSE).contains(&(segment.time - self.last)),
            false => segment.time < outliers::YEAR,
        };
        if jumps {
            self.jumped = Some(OwnedPacket::new(packet));
        } else {
            self.admit(packet, sink)?;
        }
        let is_passing = !jumps && !self.is_holding();
        self.passing_span = if is_passing { PAUSE as u64 } else { 0 };
        ControlFlow::Continue(())
    }

    fn is_holding(&self) -> bool {
        self.number < self.hold_until_number.max(self.sort_jitter_until)
            || self.newest < self.hold_until_time
    }

    /// Admits the segment whose time jumped, with a new time if `next` shows that it was wrong.
    fn settle_jump(&mut self, next: Option<&Segment<'_>>, sink: &mut dyn Sink) -> ControlFlow<()> {
        let Some(jumped) = self.jumped.take() else {
            return ControlFlow::Continue(());
        };
        let mut packet = jumped.decoded();
        let segment = &mut packet.segment;
        let before = self.has_started.then_some(self.last);
        if let Some(time) = outliers::replacement(before, segment, next) {
            segment.time = time;
            segment.repairs |= Repairs::RESTAMPED;
        }
        self.admit(&packet, sink)
    }

    /// Takes a segment whose time is believed.
    fn admit(&mut self, packet: &Decoded<'_>, sink: &mut dyn Sink) -> ControlFlow<()> {
        let segment = &packet.segment;
        let time = segment.time;
        let goes_back = time + JITTER < self.last;
        let jitters = time < self.last && !goes_back;
        let previous = std::mem::replace(&mut self.last, time);
        self.has_started = true;
        // Sorting starts afresh if earlier segments were passed on, or this one is too late for them.
        if !self.is_holding() || time < self.newest - MAX_DISORDER {
            self.release_through(Nanos::MAX, sink)?;
            (self.sort_time, self.newest, self.went_back_at) = (previous, time, None);
        } else if goes_back {
            self.went_back_at = Some(self.number);
        }
        let sorts_jitter = self.number < self.sort_jitter_until;
        if !sorts_jitter {
            self.jitter_floor = self.sort_time;
        }
        self.sort_time = behind(self.jitter_floor, time);
        if jitters {
            self.sort_jitter_until = self.number
                + if sorts_jitter {
                    JITTER_SEGMENTS
                } else {
                    LONE_JITTER_SEGMENTS
                };
        }
        self.newest = self.newest.max(self.sort_time);
        if goes_back || segment.repairs.any(Repairs::LENGTH_UNKNOWN) {
            self.hold_until_time = self.newest + HOLD_AFTER_DISORDER;
        }
        self.hold(*packet, sink)?;
        match self.is_holding() {
            true => self.release_through(self.newest - MAX_DISORDER, sink),
            false => self.release_through(Nanos::MAX, sink),
        }
    }

    fn hold(&mut self, mut packet: Decoded<'_>, sink: &mut dyn Sink) -> ControlFlow<()> {
        if !self.is_holding() && self.queue.len() == 0 {
            return packet.pass_to(sink);
        }
        let segment = &mut packet.segment;
        let comparison = self.senders.note(segment, self.number, self.sort_time);
        if let Some(earlier) = comparison
            .ends_segment
            .and_then(|number| self.queue.find(number))
        {
            senders::infer_length(earlier, segment.seq);
        }
        // The segments from before a clock step all go first, whatever their times.
        if comparison.clock_went_back
            && let Some(step) = self.went_back_at.take()
        {
            let after_step = self.queue.split_off(step);
            self.release_through(Nanos::MAX, sink)?;
            (self.queue, self.newest) = (after_step, self.sort_time);
        }
        segment.payload = comparison.payload;
        self.queue.push(Held {
            sort_time: comparison.sort_time,
            number: self.number,
            is_reordered: false,
            packet: OwnedPacket::new(&packet),
        });
        self.number += 1;
        ControlFlow::Continue(())
    }

    /// Passes on the segments up to the sort time `latest`, and any that there is no room for.
    fn release_through(&mut self, latest: Nanos, sink: &mut dyn Sink) -> ControlFlow<()> {
        loop {
            let max_payload = self.max_held * (MAX_HELD_BYTES / MAX_HELD_SEGMENTS);
            let is_full = self.queue.len() > self.max_held || self.queue.payload_held > max_payload;
            let latest = if is_full { Nanos::MAX } else { latest };
            match self.queue.pop_through(latest) {
                Some(packet) => packet.decoded().pass_to(sink)?,
                None => return ControlFlow::Continue(()),
            }
        }
    }

    /// Passes on everything, as no more is expected.
    pub fn flush(&mut self, sink: &mut dyn Sink) -> ControlFlow<()> {
        self.settle_jump(None, sink)?;
        self.release_through(Nanos::MAX, sink)
    }
}

/// The sort time for a segment at `time`. Mere jitter does not put it before `previous`.
fn behind(previous: Nanos, time: Nanos) -> Nanos {
    if time + JITTER < previous {
        time
    } else {
        previous.max(time)
    }
}

/// Passes segments through an [`Order`] to a sink.
pub(crate) struct Ordered<'a, S> {
    order: &'a mut Order,
    sink: &'a mut S,
}

impl<'a, S> Ordered<'a, S> {
    pub fn new(order: &'a mut Order, sink: &'a mut S) -> Self {
        Self { order, sink }
    }
}

impl<S: Sink> Sink for Ordered<'_, S> {
    #[inline(always)]
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()> {
        if !self.order.lets_pass(segment.time, segment.repairs) {
            return self.order.take(&segment.into(), self.sink);
        }
        self.order.last = segment.time;
        self.sink.take(segment)
    }

    #[inline(always)]
    fn try_take(&mut self, segment: &Segment<'_>) -> bool {
        let is_taken =
            self.order.lets_pass(segment.time, segment.repairs) && self.sink.try_take(segment);
        if is_taken {
            self.order.last = segment.time;
        }
        is_taken
    }

    fn take_datagram(&mut self, datagram: &Datagram<'_>) -> ControlFlow<()> {
        if !self.order.lets_pass(datagram.time, datagram.repairs) {
            return self.order.take(&datagram.into(), self.sink);
        }
        self.order.last = datagram.time;
        self.sink.take_datagram(datagram)
    }

    #[inline(always)]
    fn try_take_datagram(&mut self, datagram: &Datagram<'_>) -> bool {
        let is_taken = self.order.lets_pass(datagram.time, datagram.repairs)
            && self.sink.try_take_datagram(datagram);
        if is_taken {
            self.order.last = datagram.time;
        }
        is_taken
    }

    fn take_secrets(&mut self, keylog: &[u8]) {
        self.sink.take_secrets(keylog);
    }

    #[inline(always)]
    fn observes(&self) -> bool {
        self.sink.observes()
    }

    fn observe(&mut self, payload: Payload<'_>) {
        self.sink.observe(payload);
    }
}
