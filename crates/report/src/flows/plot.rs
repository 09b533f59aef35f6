//! One sender's window, RTT, throughput and attention over time.

use std::ops::Range;

use whichcca_cause::{Cause, Stretch};
use whichcca_identify::features::Series;
use whichcca_identify::flow::{Direction, Step, seconds};
use whichcca_identify::units::count;
use whichcca_identify::{Assessment, Evidence};

use crate::chart::{Chart, Line, Look, Marks, Panel, Point, thin};
use crate::colour;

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
    /// Each kind of event, with the count that `flows` gives for it, if any.
    ticks: Vec<(Marks, Option<u64>)>,
}

impl Plot {
    /// `None` if the sender has too few steps for a line. `judged` is what the model read.
    pub fn new(
        sender: &Direction,
        stretches: &[Stretch],
        assessment: &Assessment,
        judged: &Series<'_>,
    ) -> Option<Self> {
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
        let marks = |name: &str, colour, spans: &mut dyn Iterator<Item = Range<f64>>| Marks {
            name: name.to_owned(),
            colour,
            spans: merged(spans.collect(), MAX_MARKS),
        };
        let shade = |cause: Cause| {
            let held = stretches.iter().filter(|stretch| stretch.cause == cause);
            let mut spans = held
                .flat_map(|stretch| &steps[stretch.steps.clone()])
                .map(span);
            Some(marks(
                &cause.name().replace('_', " "),
                colour::of_cause(cause)?,
                &mut spans,
            ))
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
            attention: assessment
                .evidence
                .as_ref()
                .map_or_else(Vec::new, |evidence| {
                    thin(&attention(evidence, judged), MAX_POINTS)
                }),
            shades: Cause::ALL.into_iter().filter_map(shade).collect(),
            ticks: vec![
                match sender.is_opaque() {
                    true => (tick("likely loss", colour::RED, |step| step.loss), None),
                    false => (
                        tick("loss event", colour::RED, |step| step.loss),
                        Some(sender.loss_events),
                    ),
                },
                // The model is also told of long silences with nothing resent, which are no timeouts.
                (
                    tick("timeout", colour::PINK, |step| {
                        step.timeout && step.resent > 0.0
                    }),
                    Some(sender.timeouts),
                ),
                (tick("ECN echo", colour::TEAL, |step| step.ecn_echo), None),
                (
                    marks(
                        "change of algorithm",
                        colour::SLATE,
                        &mut changes.into_iter(),
                    ),
                    None,
                ),
            ],
        })
    }

    /// The chart as JSON, with about `points` in each line at most.
    pub fn json(&self, verdict: &str, points: usize) -> String {
        let fewer = |marks: &Marks| Marks {
            name: marks.name.clone(),
            colour: marks.colour,
            spans: merged(marks.spans.clone(), points / 8),
        };
        let shades = self.shades.iter().map(fewer);
        let shades = Vec::from_iter(shades.filter(|marks| !marks.spans.is_empty()));
        let ticks = self.ticks.iter();
        let ticks = Vec::from_iter(ticks.filter_map(|(marks, all)| counted(fewer(marks), *all)));
        let panel = |title: &str, height, colour, values: &[Point]| Panel {
            title: title.to_owned(),
            height,
            look: Look::Linear,
            lines: vec![Line::new("", colour, thin(values, points))],
        };
        let colour = colour::of(verdict);
        let window_title = format!("Window, {} in flight", self.window_unit);
        let mut panels = vec![
            panel(&window_title, 190, colour, &self.window),
            panel("RTT, ms", 90, colour, &self.rtt),
            panel("Throughput, Mbit/s", 90, colour, &self.rate),
            Panel {
                look: Look::Area,
                ..panel(
                    "The model's attention (1 is an even share)",
                    56,
                    colour::SLATE,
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
        let chart = Chart {
            x_label: "seconds from the first data",
            panels: &panels,
            shades: &shades,
            ticks: &ticks,
        };
        chart.json()
    }
}

/// Ticks under a name that says how many events there were in `all`, and how many have a tick if
/// that differs: a round trip gets one tick at most. `None` if there were none.
fn counted(ticks: Marks, all: Option<u64>) -> Option<Marks> {
    let drawn = ticks.spans.len() as u64;
    let name = match all {
        Some(0) => return None,
        None => return (drawn > 0).then_some(ticks),
        Some(all) if all == drawn => count(all, &ticks.name),
        Some(all) => format!("{} in {}", count(all, &ticks.name), count(drawn, "tick")),
    };
    Some(Marks { name, ..ticks })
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

/// The model's attention, where 1 is an even share. The line breaks where the model did not read.
fn attention(evidence: &Evidence, series: &Series<'_>) -> Vec<Point> {
    let count = evidence.attention.len() as f64;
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
