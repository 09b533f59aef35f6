//! The signs without which an algorithm is not named, whatever the network says.
//!
//! A sign is necessary, not sufficient: the network tells algorithms with the same signs apart.
//! The ranges are each algorithm's own constants, widened by what recovery and delayed ACKs do to
//! the flight in the lab's training data.

use std::ops::Range;

use whichcca_flow::{Direction, Step, Transport};

use crate::features::rounds::{Climb, Trace};
use crate::statistics::{median, quantile};
use crate::units::{count, rough, time};

/// Something that a sender can be seen to do.
#[derive(Clone, Debug)]
pub(super) enum Sign {
    /// At a loss or mark, it keeps a share of its window in this range.
    Cut(Range<f32>),
    /// In congestion avoidance it gains this many segments a round trip.
    Growth(Range<f32>),
    /// That growth speeds up or slows down.
    Curve,
    /// It leaves slow start for good before any loss, at a window of at least this many segments.
    EarlyExit(f32),
    /// Its losses come again and again, which is all that arrival times show of a sawtooth.
    RepeatedLoss,
    /// It spreads its first round trips out.
    PacedStart,
    /// It lowers its window for a moment to measure the RTT.
    Dips,
    /// It raises its window for a moment, again and again, at most this many round trips apart.
    Probes(f32),
    /// It goes on with little queue and without losses.
    ShortQueue,
    /// It lowers its window without a loss or mark.
    BacksOff,
    /// The receiver echoes congestion marks.
    Marks,
}
use Sign::*;

/// Slow start from a window of two segments passes for linear growth for up to four steps.
const MIN_GROWTH_STEPS: usize = 5;
const ANY_CUT: Sign = Cut(0.0..0.97);
const ANY_GROWTH: Sign = Growth(0.05..f32::INFINITY);
/// What is described of a sender that gets no name.
pub(super) const GENERAL: &[Sign] = &[ANY_CUT, NO_CUT, ANY_GROWTH, RepeatedLoss, Dips, ShortQueue];
const NO_CUT: Sign = Cut(0.85..f32::INFINITY);
/// HyStart leaves windows below 16 segments alone, and the flight can be a little less.
const HYSTART: Sign = EarlyExit(14.0);
/// BBRv1 probes every eight round trips, and every other probe may go unseen.
const GAIN_CYCLE: Sign = Probes(16.0);
const SAWTOOTH: &[Sign] = &[ANY_CUT, ANY_GROWTH, Curve, RepeatedLoss];

/// The signs of which an algorithm must show one, and the window in segments up to which it
/// cannot be told from Reno. An algorithm that is not listed needs none.
pub(super) fn needed(name: &str, transport: Transport) -> Option<(&'static [Sign], f32)> {
    Some(match name {
        "reno" => (&[Cut(0.25..0.68), Growth(0.05..1.5), RepeatedLoss], 0.0),
        "cubic" => (
            &[Cut(0.55..0.92), ANY_GROWTH, Curve, HYSTART, RepeatedLoss],
            0.0,
        ),
        // QUIC senders pace under every algorithm (RFC 9002, section 7.7), so a paced start says
        // nothing, and a pacer's rare bursts pass for probes.
        "bbr" if transport == Transport::Quic => (&[Dips, GAIN_CYCLE, NO_CUT], 0.0),
        "bbr" => (&[Dips, Probes(f32::INFINITY), PacedStart, NO_CUT], 0.0),
        "vegas" => (&[ShortQueue, BacksOff, EarlyExit(0.0)], 0.0),
        // At a loss, NV keeps 0.8 of its window, and CDG all of it unless the queue was full.
        "nv" | "cdg" => (
            &[
                ShortQueue,
                BacksOff,
                EarlyExit(0.0),
                Cut(0.7..f32::INFINITY),
            ],
            0.0,
        ),
        "dctcp" => (&[Marks], 0.0),
        // RFC 3649's Low_Window, and Linux's `low_window` and `win_thresh`.
        "highspeed" => (SAWTOOTH, 38.0),
        "bic" => (SAWTOOTH, 14.0),
        "illinois" => (SAWTOOTH, 15.0),
        // Below this, a cut to a half and one to 0.8 differ by about the noise in the flight.
        "htcp" | "scalable" | "westwood" | "yeah" | "veno" | "hybla" => (SAWTOOTH, 8.0),
        _ => return None,
    })
}

/// The system that a SYN's options show, if that system does not have the algorithm `name`.
/// Options never give a name, and a system that is not listed rules nothing out.
pub(super) fn system_without(name: &str, sender: &Direction) -> Option<&'static str> {
    let system = match sender.syn?.system()? {
        "windows" => "Windows",
        "macos" => "macOS or iOS",
        _ => return None,
    };
    let is_widespread = matches!(name, "reno" | "cubic" | "bbr" | "dctcp");
    (needed(name, Transport::Tcp).is_some() && !is_widespread).then_some(system)
}

/// The steps of one sender in which signs are looked for.
pub(super) struct Behaviour<'a> {
    pub trace: &'a Trace<'a>,
    /// For each step up to any change of algorithm, whether it can show the algorithm.
    pub telling: &'a [bool],
    /// Whether the window cannot be rebuilt, which leaves arrival times.
    pub is_blind: bool,
}

impl Behaviour<'_> {
    fn steps(&self) -> &[Step] {
        &self.trace.steps()[..self.telling.len()]
    }

    fn telling_steps(&self) -> impl Iterator<Item = &Step> {
        let flagged = self.steps().iter().zip(self.telling);
        flagged.filter_map(|(step, &telling)| telling.then_some(step))
    }

    /// Whether most of these steps can show the algorithm.
    fn tells(&self, steps: Range<usize>) -> bool {
        let flags = self.telling.get(steps).unwrap_or_default();
        2 * flags.iter().filter(|&&telling| telling).count() > flags.len()
    }

    fn climbs(&self) -> impl Iterator<Item = &Climb> {
        let seen = |climb: &&Climb| !self.is_blind && self.tells(climb.steps.clone());
        self.trace.climbs().iter().filter(seen)
    }

    fn window(&self, step: &Step) -> f32 {
        self.trace.segments(step.flight)
    }

    /// The window at the top of the sawtooth, in segments. It is the 95th percentile, as the largest
    /// window is usually the overshoot of slow start. Arrival times set no upper bound on it.
    pub fn peak_window(&self) -> f32 {
        if self.is_blind {
            return f32::INFINITY;
        }
        quantile(self.telling_steps().map(|step| self.window(step)), 0.95).unwrap_or(0.0)
    }

    /// `number` losses or marks, and of how many if the sender had more losses.
    fn signals(&self, number: usize) -> String {
        let losses = self.steps().iter().filter(|step| step.loss).count();
        if self.steps().iter().any(|step| step.ecn_echo) {
            count(number as u64, "congestion signal")
        } else if number < losses {
            format!("{number} of {losses} loss events")
        } else {
            count(number as u64, "loss event")
        }
    }

    /// The sign in plain words, with what was measured, if it shows.
    pub fn describe(&self, sign: &Sign) -> Option<String> {
        match sign {
            Cut(range) => self.cut(range),
            Growth(range) => {
                // Each climb counts once for each of its steps.
                let slopes = self
                    .climbs()
                    .flat_map(|it| it.steps.clone().map(|_| it.slope));
                let slopes: Vec<_> = slopes.collect();
                let lasts = slopes.len() >= MIN_GROWTH_STEPS;
                let slope =
                    median(slopes.into_iter()).filter(|slope| lasts && range.contains(slope))?;
                Some(format!(
                    "the window grew by {} segments a round trip",
                    rough(slope)
                ))
            }
            Curve => {
                let bends = |it: &Climb| {
                    it.steps.len() >= 8 && it.bend.abs() > 0.5 * it.slope.abs().max(0.2)
                };
                self.climbs()
                    .any(bends)
                    .then(|| "the window grew along a curve".into())
            }
            EarlyExit(least) => self.early_exit(*least),
            RepeatedLoss => {
                let losses: Vec<_> = self
                    .telling_steps()
                    .filter(|step| step.loss || step.ecn_echo)
                    .collect();
                let gaps = losses
                    .windows(2)
                    .map(|pair| (pair[1].start - pair[0].start) as f32 * 1e-9);
                // Signals that leave no room for a climb between them are all that there is to see.
                let is_crowded = losses.len() >= 5 && 2 * self.climbs().count() < losses.len();
                let period = median(gaps).filter(|_| self.is_blind || is_crowded)?;
                Some(format!(
                    "{} came about {} apart",
                    self.signals(losses.len()),
                    time(period)
                ))
            }
            PacedStart => {
                let opening = self
                    .steps()
                    .windows(2)
                    .take(8)
                    .take_while(|pair| !pair[0].loss);
                let paced = |pair: &&[Step]| {
                    pair[1].sent >= 1.25 * pair[0].sent && pair[1].busy >= 0.3 * pair[1].duration
                };
                let rounds = opening.filter(paced).count() as u64;
                (rounds > 0).then(|| {
                    format!(
                        "{} of start-up spread the data out",
                        count(rounds, "round trip")
                    )
                })
            }
            Dips => self.dips(),
            Probes(longest_period) => self.probes(*longest_period),
            ShortQueue => self.short_queue(),
            BacksOff => {
                let backs_off = |it: &&Climb| it.slope < 0.0 || it.scatter > 0.04 * it.level;
                let any = self.climbs().find(backs_off);
                any.map(|_| "the window fell at times without a loss".into())
            }
            Marks => {
                let rounds = self.telling_steps().filter(|step| step.ecn_echo).count() as u64;
                (rounds >= 3)
                    .then(|| format!("congestion marks were echoed in {rounds} round trips"))
            }
        }
    }

    /// Where a climb follows the signal, its start gives the cut; else the end of recovery does.
    fn cut(&self, range: &Range<f32>) -> Option<String> {
        let mut kept: Vec<_> = self.climbs().filter_map(Climb::kept).collect();
        if kept.is_empty() && !self.is_blind {
            let cuts = self
                .trace
                .cuts()
                .iter()
                .filter(|cut| self.tells(cut.over..cut.over + 1));
            kept.extend(cuts.map(|cut| cut.ratio()));
        }
        let ratio = median(kept.iter().copied()).filter(|ratio| range.contains(ratio))?;
        let signals = self.signals(kept.len());
        Some(match ratio {
            ..0.97 => format!("the window fell to {ratio:.2} of its size at {signals}"),
            _ => format!("the window kept its size through {signals}"),
        })
    }

    /// The first step, before any signal, from which on the window lacks the growth of slow start.
    fn early_exit(&self, least: f32) -> Option<String> {
        let steps = self.steps();
        let calm = steps
            .iter()
            .take_while(|step| !(step.loss || step.ecn_echo))
            .count();
        let grows = |at: usize, factor: f32| steps[at].flight >= factor * steps[at - 1].flight;
        let levels = |&at: &usize| {
            self.telling[at]
                && self.window(&steps[at]) >= least
                && (at..calm.min(at + 3)).all(|at| !grows(at, 1.4))
        };
        let exit = (2..calm)
            .skip_while(|&at| !grows(at - 1, 1.25))
            .find(levels)?;
        Some(format!(
            "slow start ended at {:.0} segments without a loss",
            self.window(&steps[exit])
        ))
    }

    fn dips(&self) -> Option<String> {
        let dips: Vec<_> = self
            .trace
            .dips()
            .iter()
            .filter(|dip| dip.steps.end <= self.telling.len())
            .collect();
        let low = self
            .trace
            .segments(median(dips.iter().map(|dip| dip.flight))?);
        let times = match median(dips.iter().filter_map(|dip| dip.period)) {
            _ if dips.len() == 1 => "once".into(),
            Some(period) => format!("{} times, about {} apart,", dips.len(), time(period)),
            None => format!("{} times", dips.len()),
        };
        Some(format!(
            "the window dipped {times} to {low:.0} segments and came straight back"
        ))
    }

    /// BBR's probes raise the flight by a quarter or more, and it is back within a few round trips.
    fn probes(&self, longest_period: f32) -> Option<String> {
        const REACH: usize = 4;
        let steps = self.steps();
        let is_peak = |&at: &usize| {
            let (before, after) = (&steps[at - REACH..at], &steps[at + 1..=at + REACH]);
            let is_below = |step: &Step| 1.08 * step.flight <= steps[at].flight;
            self.telling[at]
                && before.iter().all(|step| step.flight < steps[at].flight)
                && after
                    .iter()
                    .all(|step| step.flight <= steps[at].flight && !step.loss)
                && before.iter().any(is_below)
                && after.iter().any(is_below)
        };
        let peaks: Vec<_> = (REACH..steps.len().saturating_sub(REACH))
            .filter(is_peak)
            .collect();
        let period = median(peaks.windows(2).map(|pair| (pair[1] - pair[0]) as f32))
            .filter(|&period| period <= longest_period)?;
        Some(format!(
            "the window rose briefly {} times, about every {period} round trips",
            peaks.len()
        ))
    }

    /// Vegas and NV aim at 2 to 4 packets in the queue, and offload adds some.
    fn short_queue(&self) -> Option<String> {
        const SHORT: f32 = 16.0;
        let longest = self
            .trace
            .climbs()
            .iter()
            .filter(|it| self.tells(it.steps.clone()))
            .map(|it| it.steps.len())
            .max()?;
        let queued =
            |step: &Step| self.window(step) * (1.0 - self.trace.rtt_min() / step.rtt).max(0.0);
        let queued =
            median(self.telling_steps().map(queued)).filter(|&it| it <= SHORT && longest >= 5)?;
        let run = format!("{longest} round trips passed without a loss");
        Some(match self.is_blind {
            true => run,
            false => format!(
                "{run}, with about {} waiting in the queue",
                count(queued.round() as u64, "packet")
            ),
        })
    }
}
