//! A connection's own clock, which runs on evenly where the capture's clock was set.
//!
//! The reader has already sorted late packets and replaced single wild times. A time that still
//! goes back is a step of the clock, unless that keeps happening. A time that leaps ahead is a
//! step if the TCP timestamps of both ends stood still meanwhile.

use whichcca_capture::{MAX_TIME, Nanos};

use super::Packet;
use crate::time::{JITTER, MILLISECOND, SECOND};
use crate::{CaptureFault, Direction};

/// A shorter leap ahead is not checked. The queues of a path can delay both ends' packets that long.
pub(super) const LEAP: Nanos = SECOND / 2;
/// A step back that is undone within this many packets was a run of wild times.
const WILD_RUN: u8 = 16;
/// The fewest ticks of an end's timestamps that show how long one is.
const FEWEST_TICKS: i32 = 8;
/// This many steps back that add up to a tenth of the connection are packets out of order.
const TOO_MANY_STEPS: u8 = 3;

#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    /// The time of the last packet, which never runs backwards.
    pub last: Nanos,
    /// Added to the capture's times.
    shift: Nanos,
    start: Nanos,
    /// Each side's TSval, as the last packet with timestamps gave or echoed it.
    tsvals: Option<[u32; 2]>,
    ends: [End; 2],
    suspected: Option<SuspectedStep>,
    steps_back: u8,
    /// Whether a step was taken out.
    was_set: bool,
    /// Whether packets came out of order beyond repair.
    is_disordered: bool,
}

#[derive(Clone, Copy, Default)]
struct End {
    is_seen: bool,
    /// Its first TSval, and the milliseconds from the connection's start to it.
    first_stamp: Option<(u32, u32)>,
}

/// A step that the next packets may yet disprove.
#[derive(Clone, Copy)]
enum SuspectedStep {
    Back {
        size: Nanos,
        packets_left: u8,
    },
    /// The leap came at `time`. The other side, the `witness`, had this `tsval` before it, and
    /// confirms or disproves it with its next packet.
    Ahead {
        size: Nanos,
        time: Nanos,
        witness: u8,
        tsval: u32,
    },
}

impl Clock {
    pub fn new(start: Nanos) -> Self {
        Self {
            last: start,
            start,
            ..Self::default()
        }
    }

    /// Whether a packet less than [`LEAP`] after `last` needs only [`Self::advance`].
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.shift == 0 && self.suspected.is_none()
    }

    /// The capture's time at the last packet.
    pub fn captured_last(&self) -> Nanos {
        self.last - self.shift
    }

    /// Gives `packet` its time on this clock.
    #[inline]
    pub fn correct(&mut self, packet: &mut Packet) {
        if !self.is_plain() || !(0..LEAP).contains(&(packet.time - self.last)) {
            self.follow(packet);
            packet.time = self.time_of(packet).max(self.last);
        }
        self.advance(packet);
    }

    /// Moves on to a packet whose time is right.
    #[inline]
    pub fn advance(&mut self, packet: &Packet) {
        let side = packet.side();
        self.last = packet.time;
        self.ends[side].is_seen = true;
        if let Some(stamps) = packet.timestamps() {
            let mut tsvals = [stamps.echo; 2];
            tsvals[side] = stamps.value;
            self.tsvals = Some(tsvals);
            let age = || ((packet.time - self.start) / MILLISECOND) as u32;
            self.ends[side]
                .first_stamp
                .get_or_insert_with(|| (stamps.value, age()));
        }
    }

    /// Names the clock's faults in `direction`, and withdraws the measures that disorder spoils.
    pub fn report(&self, direction: &mut Direction) {
        if self.is_disordered {
            direction.mark_disordered();
        } else if self.was_set {
            direction.faults.insert(CaptureFault::WrongTimes);
        }
    }

    fn time_of(&self, packet: &Packet) -> Nanos {
        packet.time.saturating_add(self.shift).clamp(0, MAX_TIME)
    }

    /// Changes the shift as `packet` calls for.
    #[cold]
    fn follow(&mut self, packet: &Packet) {
        self.check_suspected(packet);
        let gap = self.time_of(packet) - self.last;
        if gap < -JITTER {
            self.step_back(packet, -gap);
        } else if gap >= LEAP && self.suspected.is_none() {
            self.suspected = self.leap(packet, gap);
            if let Some(SuspectedStep::Ahead { size, .. }) = self.suspected {
                self.shift -= size;
            }
        }
    }

    fn step_back(&mut self, packet: &Packet, size: Nanos) {
        self.shift = self.last - packet.time;
        self.steps_back = self.steps_back.saturating_add(1);
        self.was_set = true;
        self.suspected = Some(SuspectedStep::Back {
            size,
            packets_left: WILD_RUN,
        });
        let recurs =
            self.steps_back >= TOO_MANY_STEPS && self.shift > (self.last - self.start) / 10;
        // As when the files of the two directions were joined end to end.
        let starts_other_direction = !self.ends[packet.side()].is_seen && size > LEAP;
        self.is_disordered |= recurs || starts_other_direction;
    }

    /// The step that a `gap` before `packet` is, if its sender's timestamps missed most of it.
    fn leap(&self, packet: &Packet, gap: Nanos) -> Option<SuspectedStep> {
        let (side, tsvals) = (packet.side(), self.tsvals?);
        let elapsed = self.elapsed(side, tsvals[side], packet.tsval()?, self.last)?;
        let witness = 1 - side;
        // A witness must be able to tell time.
        self.elapsed(witness, tsvals[witness], tsvals[witness], self.last)?;
        (elapsed < gap / 4).then_some(SuspectedStep::Ahead {
            size: gap - elapsed,
            time: self.last,
            witness: witness as u8,
            tsval: tsvals[witness],
        })
    }

    fn check_suspected(&mut self, packet: &Packet) {
        let gap = self.time_of(packet) - self.last;
        match self.suspected.take() {
            Some(SuspectedStep::Back { size, .. }) if gap >= size - JITTER && size >= LEAP => {
                self.shift -= size
            }
            Some(SuspectedStep::Back {
                size,
                packets_left: left @ 1..,
            }) => {
                self.suspected = Some(SuspectedStep::Back {
                    size,
                    packets_left: left - 1,
                });
            }
            Some(SuspectedStep::Ahead {
                size,
                time,
                witness,
                tsval,
            }) if packet.side() == usize::from(witness) => {
                let elapsed = packet
                    .tsval()
                    .and_then(|now| self.elapsed(packet.side(), tsval, now, time));
                let counted = self.time_of(packet) - time;
                match elapsed {
                    Some(elapsed) if elapsed - counted < size / 2 => self.was_set = true,
                    // The time did pass, and the network held the earlier packets up.
                    _ => self.shift = self.shift.saturating_add(size).min(MAX_TIME),
                }
            }
            Some(suspected @ SuspectedStep::Ahead { .. }) => self.suspected = Some(suspected),
            Some(SuspectedStep::Back { .. }) | None => {}
        }
    }

    /// The time between two TSvals of `side`, at the pace that they kept until the first, at `time`.
    fn elapsed(&self, side: usize, before: u32, after: u32, time: Nanos) -> Option<Nanos> {
        let (first, age) = self.ends[side].first_stamp?;
        let [known, ticks] =
            [before.wrapping_sub(first), after.wrapping_sub(before)].map(u32::cast_signed);
        let span = time - self.start - Nanos::from(age) * MILLISECOND;
        let tick =
            (known >= FEWEST_TICKS && ticks >= 0 && span > 0).then(|| span / Nanos::from(known))?;
        Some(tick.saturating_mul(ticks.into()).min(MAX_TIME))
    }
}

#[cfg(test)]
mod tests {
    use whichcca_capture::{Segment, Timestamps};

    use super::*;

    const HOUR: Nanos = 3600 * SECOND;

    /// The sides take turns every 10 ms. `sent` and `captured` add to the time, by the packet's
    /// number, on its sender's clock and on the capture's. Gives the clock and the last time.
    fn run(sent: impl Fn(i64) -> Nanos, captured: impl Fn(i64) -> Nanos) -> (Clock, Nanos) {
        let (mut clock, mut echo) = (Clock::new(2 * HOUR), 0);
        for number in 0..=200 {
            let time = number * 10 * MILLISECOND;
            let value = ((time + sent(number)) / MILLISECOND + number % 2 * 5000) as u32;
            let segment = Segment {
                time: 2 * HOUR + time + captured(number),
                timestamps: Some(Timestamps { value, echo }),
                ..Segment::default()
            };
            clock.correct(&mut Packet::new(&segment, number as usize % 2));
            echo = value;
        }
        (clock, clock.last - 2 * HOUR)
    }

    fn from(first: i64, size: Nanos) -> impl Fn(i64) -> Nanos {
        move |number| if number >= first { size } else { 0 }
    }

    #[test]
    fn a_step_either_way_is_taken_out() {
        for size in [-HOUR, -SECOND, -SECOND / 10, SECOND, HOUR] {
            let (clock, duration) = run(|_| 0, from(100, size));
            assert!(
                (duration - 2 * SECOND).abs() <= 20 * MILLISECOND,
                "{size}: {duration}"
            );
            assert!(clock.was_set && !clock.is_disordered);
        }
    }

    #[test]
    fn a_pause_or_a_stalled_path_is_no_step() {
        // In a stall, the first packet after it was sent before it.
        for first_sent_after in [100, 101] {
            let (clock, duration) = run(from(first_sent_after, 5 * SECOND), from(100, 5 * SECOND));
            assert_eq!((duration, clock.was_set), (7 * SECOND, false));
        }
    }

    #[test]
    fn a_run_of_wild_times_leaves_no_trace() {
        for size in [-HOUR, HOUR] {
            let (_, duration) = run(
                |_| 0,
                |number| {
                    if (100..105).contains(&number) {
                        size
                    } else {
                        0
                    }
                },
            );
            assert!(
                (duration - 2 * SECOND).abs() <= 20 * MILLISECOND,
                "{size}: {duration}"
            );
        }
    }

    #[test]
    fn times_that_keep_going_back_are_beyond_repair() {
        let (clock, _) = run(|_| 0, |number| -number / 20 * 200 * MILLISECOND);
        assert!(clock.is_disordered);
    }
}
