//! How much data each ACK stands for.
//!
//! Two things can be steady: the rate of a full link, so that the time since the last ACK tells the
//! data, or the number of datagrams for which a receiver sends one ACK. Either must be known to a
//! fraction of a percent, as that is all that a window grows by. What makes it so exact is that a
//! link's ACKs come a whole number of datagrams apart.
//!
//! The thresholds were fitted on the lab's training transfers, against the flight that their secrets show.

use whichcca_capture::Nanos;

use super::timeline::{Timeline, Unit};
use crate::quic::spin::Flip;

/// The data is compared over spans of at least two round trips and this many ACKs.
const ACKS_PER_SPAN: Nanos = 16;
/// A long block has about this many spans.
const MAX_SPANS: Nanos = 400;
/// With fewer spans, nothing is taken to be steady.
const MIN_SPANS: usize = 6;
/// Quantiles of the gaps between ACKs come from about this many.
const SAMPLED_GAPS: usize = 2_048;
/// A sender in congestion avoidance sends about this much more than is acknowledged.
const USUAL_GROWTH: f64 = 1.01;
/// Gaps within this factor of each other are the same number of datagrams on a steady link.
const SAME_GAP: f64 = 1.01;
/// A link is steady if this share of the gaps are the same.
const STEADY_SHARE: f64 = 0.1;
/// The sender's usual rate lies within this share of a full link's.
const NEAR_LINK_RATE: f64 = 0.08;
/// Where gaps are short and very steady, a sender that loses much may exceed it by this share.
const LOSSY_EXCESS: f64 = 0.22;

/// What each ACK adds to the data acknowledged.
pub(super) struct AckClock {
    pub unit: Unit,
    pub advances: Vec<f64>,
    /// Whether the spin bit gave them, so that they need no correction.
    pub is_measured: bool,
    /// The usual datagrams for each ACK.
    pub per_ack: f64,
    /// The median gap between ACKs, and the 90th percentile.
    pub usual_gap: Nanos,
    pub long_gap: Nanos,
}

/// The ACKs and the time between two ACKs some way apart, and the data sent then in each [`Unit`].
struct Span {
    acks: f64,
    nanos: f64,
    datagrams: f64,
    link_time: f64,
}

impl AckClock {
    /// `None` if nothing is steady enough. `flips` are the receiver's.
    pub fn fit(timeline: &Timeline<'_>, flips: &[Flip]) -> Option<Self> {
        let acks = timeline.answers.len();
        // An odd stride does not keep step with ACKs that come in pairs.
        let sampled = (1..acks).step_by((acks / SAMPLED_GAPS) | 1);
        let mut gaps: Vec<_> = sampled.map(|ack| timeline.gap(ack)).collect();
        gaps.sort_unstable();
        let (usual_gap, long_gap) = (*gaps.get(gaps.len() / 2)?, gaps[gaps.len() * 9 / 10]);
        let spans = spans(timeline, usual_gap);
        let per_ack = quantile(spans.iter().map(|it| it.datagrams / it.acks), 0.5);
        let (unit, advances) = if !flips.is_empty() {
            (
                Unit::Datagrams,
                by_spin(timeline, flips, per_ack.unwrap_or(1.0)),
            )
        } else if spans.len() < MIN_SPANS {
            return None;
        } else {
            match choose(&spans, &gaps, per_ack?)? {
                Steady::Count(count) => (Unit::Datagrams, vec![count; acks]),
                Steady::Rate(rate) => {
                    let advances = (0..acks).map(|ack| rate * timeline.gap(ack) as f64);
                    (Unit::LinkTime, advances.collect())
                }
            }
        };
        Some(Self {
            unit,
            advances,
            is_measured: !flips.is_empty(),
            per_ack: per_ack.unwrap_or(1.0).max(1.0),
            usual_gap,
            long_gap,
        })
    }
}

enum Steady {
    /// Datagrams for each ACK.
    Count(f64),
    /// Full datagrams a nanosecond.
    Rate(f64),
}

/// Whether the count or the rate is steady, if either is. `gaps` are the sorted gaps between ACKs.
fn choose(spans: &[Span], gaps: &[Nanos], per_ack: f64) -> Option<Steady> {
    let count = (per_ack / USUAL_GROWTH).round().max(1.0);
    let has_count = |span: &&Span| (0.965..1.065).contains(&(span.datagrams / span.acks / count));
    let counted_share = spans.iter().filter(has_count).count() as f64 / spans.len() as f64;
    // A timer's ACKs cover more as the rate rises, and pass a large count by chance.
    let is_counted = counted_share >= if count <= 2.0 { 0.3 } else { 0.6 };

    let usual_rate = quantile(spans.iter().map(|it| it.link_time / it.nanos), 0.6)?;
    let (gap, share) = commonest_gap(gaps, 0.7 / usual_rate);
    let per_gap = (usual_rate * gap / USUAL_GROWTH).round().max(1.0);
    let mut rate = per_gap / gap;
    // A sender that loses much sends more than the link carries, which only a small count survives.
    let excess = if per_gap <= 2.0 && share > 3.0 * STEADY_SHARE {
        LOSSY_EXCESS
    } else {
        NEAR_LINK_RATE
    };
    let mut is_steady =
        share > STEADY_SHARE && (-NEAR_LINK_RATE..excess).contains(&(usual_rate / rate - 1.0));
    if !is_steady && is_counted && share > 3.0 * STEADY_SHARE && count / gap > usual_rate {
        // The sender leaves the link idle at times, and fills it in bursts.
        let longer = gaps.iter().filter(|&&it| it as f64 > 1.2 * gap).count();
        (rate, is_steady) = (count / gap, longer * 7 < gaps.len());
    } else if is_steady && counted_share >= 0.8 {
        // Where many datagrams are short, the commonest gap has one of those in it.
        let by_count = |it: &Span| count * it.acks * (it.link_time / it.datagrams) / it.nanos;
        let by_count = quantile(spans.iter().filter(has_count).map(by_count), 0.6)?;
        if (0.97..0.995).contains(&(by_count / rate)) {
            rate = by_count;
        }
    }
    let by_rate = roughness(spans, |it| it.link_time - rate * it.nanos)?;
    let by_count = roughness(spans, |it| it.datagrams - count * it.acks)?;
    // Where both fit, the rate also tells the ACKs apart that a hole brought forward.
    match is_steady && (!is_counted || by_rate <= 1.3 * by_count + 0.002) {
        true => Some(Steady::Rate(rate)),
        false => is_counted.then_some(Steady::Count(count)),
    }
}

/// Divides the ACKs into spans that are long enough to even out bursts.
fn spans(timeline: &Timeline<'_>, usual_gap: Nanos) -> Vec<Span> {
    let whole = timeline.time(timeline.answers.len() - 1) - timeline.time(0);
    let least = (timeline.base.saturating_mul(2))
        .max(usual_gap.saturating_mul(ACKS_PER_SPAN))
        .max(whole / MAX_SPANS + 1);
    let (mut spans, mut from) = (Vec::new(), 0);
    for to in 1..timeline.answers.len() {
        if timeline.time(to) - timeline.time(from) >= least {
            let data = |unit| timeline.sent_before(unit, to) - timeline.sent_before(unit, from);
            spans.push(Span {
                acks: (to - from) as f64,
                nanos: (timeline.time(to) - timeline.time(from)) as f64,
                datagrams: data(Unit::Datagrams),
                link_time: data(Unit::LinkTime),
            });
            from = to;
        }
    }
    spans
}

/// The commonest of the sorted `gaps` above `least`, and its share of them all.
fn commonest_gap(gaps: &[Nanos], least: f64) -> (f64, f64) {
    let longer = &gaps[gaps.partition_point(|&gap| gap as f64 <= least)..];
    let same_as = |first: usize| {
        let end = longer.partition_point(|&gap| gap as f64 <= longer[first] as f64 * SAME_GAP);
        &longer[first..end.max(first + 1)]
    };
    let same = (0..longer.len()).map(same_as).max_by_key(|same| same.len());
    same.map_or((f64::INFINITY, 0.0), |same| {
        (
            same[same.len() / 2] as f64,
            same.len() as f64 / gaps.len() as f64,
        )
    })
}

/// How unevenly the flight would change from span to span, if it changed by `surplus` in each.
fn roughness(spans: &[Span], surplus: impl Fn(&Span) -> f64) -> Option<f64> {
    let changes = spans
        .windows(2)
        .map(|pair| (surplus(&pair[1]) - surplus(&pair[0])).abs());
    Some(quantile(changes, 0.5)? / quantile(spans.iter().map(|it| it.datagrams), 0.5)?)
}

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// The ACK that flips the bit covers the sender's own flip, and half an ACK's worth more on
/// average. The ACKs between two flips share the data between them evenly.
fn by_spin(timeline: &Timeline<'_>, flips: &[Flip], per_ack: f64) -> Vec<f64> {
    let (mut advances, mut acked) = (Vec::with_capacity(timeline.answers.len()), 0.0);
    for flip in flips {
        let acks = timeline
            .answers
            .partition_point(|answer| answer.time <= flip.time);
        let before_flip = timeline.sent_by(Unit::Datagrams, flip.time - flip.leg - 1);
        let covered = (before_flip + (per_ack + 1.0) / 2.0).max(acked);
        if acks > advances.len() {
            advances.resize(acks, (covered - acked) / (acks - advances.len()) as f64);
            acked = covered;
        }
    }
    let last = advances.last().copied().unwrap_or(per_ack);
    advances.resize(timeline.answers.len(), last);
    advances
}
