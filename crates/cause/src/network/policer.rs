//! Fits a token bucket to the moments of loss.
//!
//! A policer drops when its bucket is empty. So between two losses it passes exactly its rate
//! times the time, or less if the bucket overflowed meanwhile, and never more.

use whichcca_flow::{Step, seconds};

use super::Losses;
use crate::path::Path;

/// The IP and TCP headers of a segment, which a policer counts too.
const HEADER_BYTES: f32 = 52.0;

/// A policer's settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policer {
    /// Bits a second, with IP and TCP headers.
    pub rate: f64,
    /// The bucket, in bytes. If it was not full at the start, it is larger than this.
    pub burst: f64,
}

/// How well a bucket explains the losses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fit {
    pub policer: Policer,
    /// Payload bytes a second.
    rate: f32,
    /// The spans between losses that were compared.
    pub spans: usize,
    /// The share of their time that ran at the rate.
    pub at_rate: f32,
    /// The share of their time that ran clearly faster.
    pub above_rate: f32,
}

impl Fit {
    /// A full link also passes one rate between losses, but it never delivers much faster.
    pub fn is_proof(&self, path: &Path<'_>, losses: &Losses) -> bool {
        let excess = losses.peak_rate / self.rate;
        let drops_excess =
            losses.segments >= 1.9 && !losses.follow_a_queue() || losses.meet_no_queue();
        // A short queue may be at the faster link before the policer, or be a pacer's wait.
        let least_dropped = if path.at_sender { 3.5 } else { 1.9 };
        let may_lack_queue = !losses.follow_a_queue()
            || losses.segments >= least_dropped
                && (excess >= 2.0 || !path.at_sender && losses.segments >= 3.5);
        // A small bucket overflows in most spans, but drops at a steady window.
        let agreement = if losses.meet_no_queue() && losses.come_at_one_window() {
            0.4
        } else {
            0.6
        };
        // A link that sends in slots, as Wi-Fi and cable do, is much like a bucket of one slot.
        // But it loses little, and lets no large burst through.
        let round_trip_bytes = self.policer.rate / 8.0 * f64::from(path.base_rtt);
        let is_harsh = losses.segments >= 6.0 || losses.segments >= 1.9 && losses.rate >= 0.025;
        let spans = if losses.segments >= 3.5 { 2 } else { 6 };
        self.spans >= spans
            && self.at_rate >= agreement
            && self.above_rate <= self.at_rate / 4.0
            && (is_harsh || self.policer.burst >= 2.0 * round_trip_bytes)
            && (excess >= 1.4 && may_lack_queue || excess >= 1.1 && drops_excess)
    }

    /// Whether the spans agree on one rate.
    pub fn is_tight(&self) -> bool {
        self.spans >= 6 && self.at_rate >= 0.6 && self.above_rate <= 0.1
    }
}

/// A moment, in seconds on the capture's clock after some origin, and the bytes passed by then.
#[derive(Clone, Copy, Debug)]
struct Point {
    time: f64,
    bytes: f64,
}

fn start(step: &Step, origin: i64) -> Point {
    Point {
        time: seconds(step.start - origin),
        bytes: step.first_byte as f64,
    }
}

/// When the first segment of each loss event was sent. All before it had passed by then.
fn loss_points(path: &Path<'_>, origin: i64) -> impl Iterator<Item = Point> {
    let steps = path.steps;
    let losses = steps.iter().enumerate().filter(|(_, step)| step.loss);
    losses.filter_map(move |(at, loss)| {
        let bytes = loss.lost_byte as f64;
        if loss.lost_at != 0 {
            return Some(Point {
                time: seconds(loss.lost_at - origin),
                bytes,
            });
        }
        let sent_in = steps[..=at]
            .iter()
            .rev()
            .take(4)
            .find(|step| step.first_byte <= loss.lost_byte)?;
        let Point {
            time,
            bytes: first_byte,
        } = start(sent_in, origin);
        let part = ((bytes - first_byte) / f64::from(sent_in.sent)).min(1.0);
        Some(Point {
            time: time + part * f64::from(sent_in.busy),
            bytes,
        })
    })
}

/// The bytes that a sender had sent at `time`.
fn sent_by(path: &Path<'_>, origin: i64, time: f64) -> f64 {
    let after = path
        .steps
        .partition_point(|step| start(step, origin).time <= time);
    let Some(step) = after.checked_sub(1).map(|at| &path.steps[at]) else {
        return 0.0;
    };
    let from = start(step, origin);
    let next = path.steps.get(after);
    let to = next.map_or(from.bytes + f64::from(step.sent - step.resent), |next| {
        next.first_byte as f64
    });
    let span = match next {
        Some(next) if !step.precedes(next) => seconds(next.start - step.start),
        _ => f64::from(step.busy),
    };
    from.bytes + (to - from.bytes) * ((time - from.time) / span.max(1e-9)).min(1.0)
}

/// The bucket that these senders shared.
pub(crate) fn fit_bucket(paths: &[Path<'_>]) -> Option<Fit> {
    let origin = paths
        .iter()
        .filter_map(|path| Some(path.steps.first()?.start))
        .min()?;
    let total = |time, without: Option<usize>| -> f64 {
        let others = paths
            .iter()
            .enumerate()
            .filter(|(at, _)| Some(*at) != without);
        others.map(|(_, path)| sent_by(path, origin, time)).sum()
    };
    let mut points = Vec::new();
    for (at, path) in paths.iter().enumerate() {
        points.extend(
            loss_points(path, origin).map(|Point { time, bytes }| Point {
                time,
                bytes: bytes + total(time, Some(at)),
            }),
        );
    }
    points.sort_by(|a, b| a.time.total_cmp(&b.time));
    let first = *points.first()?;

    // Spans must be long against the error of a point: a few segments, and a part of each other
    // sender's round trip.
    let Path {
        segment, base_rtt, ..
    } = paths[0];
    let (least_bytes, least_time) = match paths.len() {
        1 => (25.0 * segment, 3.0 * base_rtt),
        streams => (25.0 * segment * streams as f32, 8.0 * base_rtt),
    };
    let mut spans = Vec::new();
    let mut from = first;
    for &to in &points {
        let (bytes, time) = ((to.bytes - from.bytes) as f32, (to.time - from.time) as f32);
        if bytes >= least_bytes && time >= least_time {
            spans.push((bytes / time, time));
            from = to;
        }
    }
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    let whole: f32 = spans.iter().map(|span| span.1).sum();
    let quantile = |share: f32| {
        let mut passed = 0.0;
        spans.iter().find(|(_, time)| {
            passed += time;
            passed >= share * whole
        })
    };
    let share = |test: &dyn Fn(f32) -> bool| {
        spans
            .iter()
            .filter(|span| test(span.0))
            .map(|span| span.1)
            .sum::<f32>()
            / whole
    };
    // Spans in which the bucket overflowed are slower, so the rate lies above the middle. If it
    // overflowed in most, only the fastest spans show the rate.
    let (usual, _) = *quantile(0.7)?;
    let at_rate = share(&|rate| (rate / usual - 1.0).abs() <= 0.05);
    let above_rate = share(&|rate| rate > 1.12 * usual);
    let rate = if at_rate < 0.5 && above_rate > 0.1 {
        quantile(0.95)?.0
    } else {
        usual
    };

    // The bucket is the most that passed beyond the rate, up to the first loss.
    let starts = paths
        .iter()
        .flat_map(|path| path.steps.iter().map(|step| start(step, origin).time));
    let excess =
        |time: f64| first.bytes - total(time, None) - f64::from(rate) * (first.time - time);
    let burst = starts
        .filter(|&time| time <= first.time)
        .map(excess)
        .fold(f64::from(segment), f64::max);
    let with_headers = f64::from(1.0 + HEADER_BYTES / segment);
    Some(Fit {
        policer: Policer {
            rate: f64::from(rate) * 8.0 * with_headers,
            burst: burst * with_headers,
        },
        rate,
        spans: spans.len(),
        at_rate,
        above_rate,
    })
}
