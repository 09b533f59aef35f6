//! One sender's window, RTT, throughput and attention over time.

use std::ops::Range;

use whichcca_identify::Assessment;
use whichcca_identify::features::FeatureSet;
use whichcca_identify::flow::{Direction, Limit, Step, seconds};

use crate::chart::{Line, Look, Marks, Panel, Point, chart, thin};
use crate::ink;

/// The most points in a line: several for each pixel, so that zooming shows more.
pub const MAX_POINTS: usize = 8_000;
/// Throughput is taken over at least this many seconds, as a few packets make it jump.
const RATE_SPAN: f32 = 0.01;
/// The most marks of one kind.
const MAX_MARKS: usize = 1_000;

/// What is kept of a sender to draw it. Times are seconds from its first step.
pub struct Plot {
    window: Vec<Point>,
    window_unit: &'static str,
    rtt: Vec<Point>,
    rate: Vec<Point>,
    attention: Vec<Point>,
    shades: Vec<Marks>,
    ticks: Vec<Marks>,
}

impl Plot {
    /// `None` if the sender has too few steps for a line.
    pub fn new(sender: &Direction, assessment: &Assessment, features: FeatureSet) -> Option<Self> {
        let steps @ [first, _, ..] = sender.steps.as_slice() else {
            return None;
        };
        let time = |step: &Step| seconds(step.start - first.start);
        let span = |step: &Step| time(step)..seconds(step.end() - first.start);
        let line = |points: &dyn Fn(&[Step]) -> Vec<Point>| {
            let runs: Vec<_> = steps.chunk_by(Step::precedes).map(points).collect();
            thin(&runs.join(&(f64::NAN, f64::NAN)), MAX_POINTS)
        };
        let each = |value: &dyn Fn(&Step) -> f32| {
            line(&|run| {
                run.iter()
                    .map(|step| (time(step), value(step).into()))
                    .collect()
            })
        };
        let marks = |name, colour, spans: &mut dyn Iterator<Item = Range<f64>>| Marks {
            name,
            colour,
            spans: merged(spans.collect(), MAX_MARKS),
        };
        let shade = |name, colour, limit| {
            marks(
                name,
                colour,
                &mut steps.iter().filter(|step| step.limit == limit).map(span),
            )
        };
        let tick = |name, colour, applies: fn(&&Step) -> bool| {
            marks(
                name,
                colour,
                &mut steps
                    .iter()
                    .filter(applies)
                    .map(|step| time(step)..time(step)),
            )
        };
        let changes = assessment
            .changes
            .iter()
            .map(|change| change.time_s..change.time_s);
        let (unit, window_unit) = sender
            .segment_size
            .map_or((1e3, "kB"), |size| (size as f32, "segments"));
        Some(Self {
            window: each(&|step| step.flight / unit),
            window_unit,
            rtt: each(&|step| {
                if sender.rtt.is_some() {
                    step.rtt * 1e3
                } else {
                    f32::NAN
                }
            }),
            rate: line(&|run| rates(run, time)),
            attention: thin(&attention(sender, assessment, features), MAX_POINTS),
            shades: vec![
                shade("limited by the receiver", ink::YELLOW, Limit::Receiver),
                shade("limited by the application", ink::GREY, Limit::Application),
            ],
            ticks: vec![
                tick("loss", ink::RED, |step| step.loss && !step.timeout),
                tick("timeout", ink::PINK, |step| step.timeout),
                tick("ECN echo", ink::TEAL, |step| step.ecn_echo),
                marks("change of algorithm", ink::SLATE, &mut changes.into_iter()),
            ],
        })
    }

    /// The chart as HTML, with about `points` in each line at most.
    pub fn html(&self, verdict: &str, points: usize) -> String {
        let fewer = |marks: &[Marks]| -> Vec<Marks> {
            let limit = points / 8;
            marks
                .iter()
                .map(|marks| Marks {
                    spans: merged(marks.spans.clone(), limit),
                    ..*marks
                })
                .collect()
        };
        let panel = |title: &str, height, colour, values: &[Point]| Panel {
            title: title.to_owned(),
            height,
            lines: vec![Line::new("", colour, thin(values, points))],
            shades: fewer(&self.shades),
            ..Panel::default()
        };
        let colour = ink::of(verdict);
        let mut panels = vec![
            Panel {
                ticks: fewer(&self.ticks),
                ..panel(
                    &format!("Window, {} in flight", self.window_unit),
                    190,
                    colour,
                    &self.window,
                )
            },
            panel("RTT, ms", 90, colour, &self.rtt),
            panel("Throughput, Mbit/s", 90, colour, &self.rate),
            Panel {
                look: Look::Area,
                ..panel(
                    "The model's attention (1 is an even share)",
                    56,
                    ink::SLATE,
                    &self.attention,
                )
            },
        ];
        panels.retain(|panel| {
            panel.lines[0]
                .points
                .iter()
                .any(|point| point.1.is_finite())
        });
        chart("seconds from the first data", &panels)
    }
}

/// Megabits a second of new data.
fn rates(run: &[Step], time: impl Fn(&Step) -> f64) -> Vec<Point> {
    let (mut points, mut start, mut bytes, mut duration) = (Vec::new(), None, 0.0, 0.0);
    for step in run {
        let began = *start.get_or_insert(time(step));
        (bytes, duration) = (bytes + step.sent - step.resent, duration + step.duration);
        if duration >= RATE_SPAN {
            points.push((began, f64::from(bytes / duration) * 8e-6));
            (start, bytes, duration) = (None, 0.0, 0.0);
        }
    }
    points
}

/// 1 is an even share. The line breaks where the model did not read.
fn attention(sender: &Direction, assessment: &Assessment, features: FeatureSet) -> Vec<Point> {
    let Some(evidence) = &assessment.evidence else {
        return Vec::new();
    };
    let (series, count) = (features.series(sender), evidence.attention.len() as f64);
    let point = |&(step, share): &(usize, f32)| (series.time(step), f64::from(share) * count);
    let runs = evidence.attention.chunk_by(|a, b| a.0 + 1 == b.0);
    let runs: Vec<Vec<_>> = runs.map(|run| run.iter().map(point).collect()).collect();
    runs.join(&(f64::NAN, f64::NAN))
}

/// Joins ordered spans that touch. Beyond about `limit`, keeps the longest in each stretch of time.
fn merged(mut spans: Vec<Range<f64>>, limit: usize) -> Vec<Range<f64>> {
    spans.dedup_by(|next, last| {
        // A step's length is an f32, so its end can fall just short of the next one's start.
        let touches = next.start - last.end < 1e-5;
        if touches {
            last.end = next.end;
        }
        touches
    });
    if spans.len() > limit {
        let stretch = spans[spans.len() - 1].end / limit as f64;
        spans.dedup_by(|next, last| {
            let together = (next.start / stretch) as u64 == (last.start / stretch) as u64;
            if together && next.end - next.start > last.end - last.start {
                *last = next.clone();
            }
            together
        });
    }
    spans
}
