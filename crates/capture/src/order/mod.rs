//! Puts an input's segments back in time order.
//!
//! Holding segments for sorting costs about ten times as much as decoding them. So they are held only
//! while an input has shown disorder or has not been looked into, and otherwise pass straight on
//! after one comparison. A segment whose time jumps waits for the next, which shows what the jump is.

mod deadlines;
mod owned;
mod queue;
mod senders;
mod stamps;
mod ties;

use std::ops::ControlFlow;

pub(crate) use deadlines::Deadlines;
pub(crate) use owned::{Item, OwnedSegment};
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
/// The same for the captured payload of QUIC datagrams, in bytes.
pub const MAX_HELD_BYTES: usize = 128 << 20;

/// A host stamps packets on several cores, so times go back a little in ordinary captures: by up to
/// 1.9 ms in those of M-Lab and USC. That is no fault, and is sorted only where it is frequent.
pub(crate) const JITTER: Nanos = 2 * MILLISECOND;
/// Jitter is sorted for this many segments after it recurred, and at the start of an input. M-Lab's
/// older servers write about every third packet, an ACK, after the data that it released.
const JITTER_SEGMENTS: u64 = 256;
/// After a lone case it is sorted for only this many, so that rare jitter costs little time.
const LONE_JITTER_SEGMENTS: u64 = 16;
/// A longer pause may be a wild time. Pauses this long are too rare for their check to cost time.
const PAUSE: Nanos = 20 * MILLISECOND;
/// How long after the last disorder segments are still held.
const VIGIL: Nanos = 60_000 * MILLISECOND;
/// How many segments are held at the start of an input that is not known to start in order. No
/// more fit into the part of a file that is looked into.
const OPENING_SEGMENTS: u64 = 50_000;

#[derive(Debug)]
pub(crate) struct Order {
    /// The time of the last segment, in the order of the input.
    last: Nanos,
    /// A segment passes straight on if its time is less than this after `last`.
    /// It is 0 while anything is held.
    passing_span: u64,
    has_started: bool,
    /// A segment whose time jumped.
    suspect: Option<OwnedSegment>,
    queue: Queue,
    room: usize,
    senders: Senders,
    /// The [`Held::place`] of the last segment, and the latest place since the clock last stepped.
    place: Nanos,
    newest: Nanos,
    /// The number of the next segment to be held.
    number: u64,
    /// The number of the held segment at which the time last went back.
    went_back_at: Option<u64>,
    /// Segments are held until `number` and `newest` have both reached these.
    hold_until: (u64, Nanos),
    /// Jitter is sorted until `number` has reached this.
    sort_jitter_until: u64,
    /// The place before which jitter moves nothing, since earlier segments may have been passed on.
    jitter_floor: Nanos,
    /// How many segments did not pass straight on.
    detained: u64,
}

impl Order {
    /// For an input that is known to start in order.
    pub fn passing() -> Self {
        Self {
            last: 0,
            passing_span: 0,
            has_started: false,
            suspect: None,
            queue: Queue::default(),
            room: MAX_HELD_SEGMENTS,
            senders: Senders::default(),
            place: 0,
            newest: 0,
            number: 0,
            went_back_at: None,
            hold_until: (0, 0),
            sort_jitter_until: 0,
            jitter_floor: 0,
            detained: 0,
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
            hold_until: (OPENING_SEGMENTS, 0),
            ..Self::expecting_jitter()
        }
    }

    /// Holds at most this many segments from now on.
    pub fn set_room(&mut self, segments: usize) {
        self.room = segments;
    }

    #[inline(always)]
    fn lets_pass(&self, time: Nanos, repairs: Repairs) -> bool {
        ((time - self.last) as u64) < self.passing_span && repairs.is_empty()
    }

    #[inline(never)]
    fn take(&mut self, item: &Item<'_>, sink: &mut dyn Sink) -> ControlFlow<()> {
        let segment = &item.segment;
        self.detained += 1;
        self.settle_suspect(Some(segment), sink)?;
        let jumps = match self.has_started {
            true => !(-JITTER..PAUSE).contains(&(segment.time - self.last)),
            false => segment.time < stamps::YEAR,
        };
        if jumps {
            self.suspect = Some(OwnedSegment::new(item));
        } else {
            self.admit(item, sink)?;
        }
        let is_passing = !jumps && !self.is_holding();
        self.passing_span = if is_passing { PAUSE as u64 } else { 0 };
        ControlFlow::Continue(())
    }

    fn is_holding(&self) -> bool {
        self.number < self.hold_until.0.max(self.sort_jitter_until)
            || self.newest < self.hold_until.1
    }

    fn settle_suspect(
        &mut self,
        next: Option<&Segment<'_>>,
        sink: &mut dyn Sink,
    ) -> ControlFlow<()> {
        let Some(suspect) = self.suspect.take() else {
            return ControlFlow::Continue(());
        };
        let mut item = suspect.item();
        let segment = &mut item.segment;
        let before = self.has_started.then_some(self.last);
        if let Some(time) = stamps::replacement(before, segment, next) {
            segment.time = time;
            segment.repairs |= Repairs::RESTAMPED;
        }
        self.admit(&item, sink)
    }

    /// Takes a segment whose time is believed.
    fn admit(&mut self, item: &Item<'_>, sink: &mut dyn Sink) -> ControlFlow<()> {
        let segment = &item.segment;
        let time = segment.time;
        let goes_back = time + JITTER < self.last;
        let jitters = time < self.last && !goes_back;
        let previous = std::mem::replace(&mut self.last, time);
        self.has_started = true;
        // What was passed on cannot be sorted, and what is this late cannot be sorted in.
        if !self.is_holding() || time < self.newest - MAX_DISORDER {
            self.release_through(Nanos::MAX, sink)?;
            (self.place, self.newest, self.went_back_at) = (previous, time, None);
        } else if goes_back {
            self.went_back_at = Some(self.number);
        }
        let sorts_jitter = self.number < self.sort_jitter_until;
        if !sorts_jitter {
            self.jitter_floor = self.place;
        }
        self.place = behind(self.jitter_floor, time);
        if jitters {
            self.sort_jitter_until = self.number
                + if sorts_jitter {
                    JITTER_SEGMENTS
                } else {
                    LONE_JITTER_SEGMENTS
                };
        }
        self.newest = self.newest.max(self.place);
        if goes_back || segment.repairs.any(Repairs::LENGTH_UNKNOWN) {
            self.hold_until.1 = self.newest + VIGIL;
        }
        self.hold(*item, sink)?;
        match self.is_holding() {
            true => self.release_through(self.newest - MAX_DISORDER, sink),
            false => self.release_through(Nanos::MAX, sink),
        }
    }

    fn hold(&mut self, mut item: Item<'_>, sink: &mut dyn Sink) -> ControlFlow<()> {
        if !self.is_holding() && self.queue.len() == 0 {
            return item.pass_to(sink);
        }
        let segment = &mut item.segment;
        let evidence = self.senders.note(segment, self.number, self.place);
        if let Some(earlier) = evidence
            .ends_segment
            .and_then(|number| self.queue.find(number))
        {
            senders::infer_length(earlier, segment.seq);
        }
        // The segments from before a clock step all go first, whatever their times.
        if evidence.clock_went_back
            && let Some(step) = self.went_back_at.take()
        {
            let after_step = self.queue.split_off(step);
            self.release_through(Nanos::MAX, sink)?;
            (self.queue, self.newest) = (after_step, self.place);
        }
        segment.payload = evidence.payload;
        self.queue.push(Held {
            place: evidence.place,
            number: self.number,
            is_far_behind: false,
            segment: OwnedSegment::new(&item),
        });
        self.number += 1;
        ControlFlow::Continue(())
    }

    /// Passes on the segments whose place is `latest` or before, and any that there is no room for.
    fn release_through(&mut self, latest: Nanos, sink: &mut dyn Sink) -> ControlFlow<()> {
        loop {
            let is_full = self.queue.len() > self.room
                || self.queue.payload_held > self.room * (MAX_HELD_BYTES / MAX_HELD_SEGMENTS);
            match self
                .queue
                .pop_through(if is_full { Nanos::MAX } else { latest })
            {
                Some(segment) => segment.item().pass_to(sink)?,
                None => return ControlFlow::Continue(()),
            }
        }
    }

    /// Passes on everything, as no more is expected.
    pub fn flush(&mut self, sink: &mut dyn Sink) -> ControlFlow<()> {
        self.settle_suspect(None, sink)?;
        self.release_through(Nanos::MAX, sink)
    }
}

/// The place that keeps a segment behind the one at `previous`, if only jitter makes it the earlier.
fn behind(previous: Nanos, time: Nanos) -> Nanos {
    if time + JITTER < previous {
        time
    } else {
        previous.max(time)
    }
}

/// A sink behind an [`Order`].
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
