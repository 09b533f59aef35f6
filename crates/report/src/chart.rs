//! Panels on one zoomable x axis, as data for `assets/chart.js` to draw.

use std::ops::Range;

use serde_json::{Value, json};

use crate::colour::Colour;
use crate::page;

/// An x and a y. A y that is not a number breaks the line.
pub type Point = (f64, f64);

pub struct Line {
    /// For the legend; may be empty.
    pub name: String,
    pub colour: Colour,
    pub points: Vec<Point>,
}

impl Line {
    pub fn new(name: &str, colour: Colour, points: Vec<Point>) -> Self {
        Self {
            name: name.to_owned(),
            colour,
            points,
        }
    }
}

/// Stretches of the x axis that are shaded, or moments that get a tick at the top.
pub struct Marks {
    pub name: String,
    pub colour: Colour,
    pub spans: Vec<Range<f64>>,
}

/// How a panel draws its lines.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Look {
    #[default]
    Linear,
    Logarithmic,
    /// Filled down to 0.
    Area,
}

#[derive(Default)]
pub struct Panel {
    pub title: String,
    /// In CSS pixels.
    pub height: u32,
    pub look: Look,
    pub lines: Vec<Line>,
}

/// Panels one above the other.
#[derive(Default)]
pub struct Chart<'a> {
    pub x_label: &'a str,
    pub panels: &'a [Panel],
    /// Behind every panel.
    pub shades: &'a [Marks],
    /// Above the first panel.
    pub ticks: &'a [Marks],
}

/// A chart without marks, as HTML.
pub fn chart(x_label: &str, panels: &[Panel]) -> String {
    let chart = Chart {
        x_label,
        panels,
        ..Chart::default()
    };
    page::data("data-chart", &chart.json())
}

impl Chart<'_> {
    pub fn json(&self) -> String {
        let x = self.x_range();
        // The narrowest view, a thousandth of the whole, is then still finer than the screen.
        let resolution = (x.end - x.start) * 1e-6;
        let place = |value: f64| rounded(value, resolution);
        let line = |line: &Line| {
            let points = line.points.iter();
            let points = points.flat_map(|&(x, y)| [place(x), rounded(y, y.abs() * 1e-3)]);
            json!({"name": line.name, "colour": line.colour.to_string(), "points": Vec::from_iter(points)})
        };
        let panel = |panel: &Panel| {
            let look = match panel.look {
                Look::Linear => "linear",
                Look::Logarithmic => "log",
                Look::Area => "area",
            };
            let lines = Vec::from_iter(panel.lines.iter().map(line));
            json!({"title": panel.title, "height": panel.height, "look": look, "lines": lines})
        };
        let marks = |all: &[Marks]| -> Vec<Value> {
            let one = |marks: &Marks| {
                let spans = marks.spans.iter();
                let spans = Vec::from_iter(spans.map(|span| [place(span.start), place(span.end)]));
                json!({"name": marks.name, "colour": marks.colour.to_string(), "spans": spans})
            };
            all.iter().map(one).collect()
        };
        let chart = json!({
            "label": self.x_label,
            "from": place(x.start),
            "to": place(x.end),
            "panels": Vec::from_iter(self.panels.iter().map(panel)),
            "shades": marks(self.shades),
            "ticks": marks(self.ticks),
        });
        chart.to_string()
    }

    /// The range of x over all lines. It is never empty.
    fn x_range(&self) -> Range<f64> {
        let lines = self.panels.iter().flat_map(|panel| &panel.lines);
        let xs = lines.flat_map(|line| &line.points).map(|point| point.0);
        let ranges = xs.filter(|x| x.is_finite()).map(|x| x..x);
        match ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) {
            Some(range) if range.is_empty() => range.start..range.start + 1.0,
            range => range.unwrap_or(0.0..1.0),
        }
    }
}

/// `value` in as few decimals as keep it within `resolution`. JSON writes one that is not finite as null.
pub fn rounded(value: f64, resolution: f64) -> f64 {
    let scale = 10_f64.powf((-resolution.log10()).ceil().clamp(0.0, 15.0));
    (value * scale).round() / scale
}

/// At most about `limit` of `points`, in order: the lowest and highest of each stretch, and the breaks.
pub fn thin(points: &[Point], limit: usize) -> Vec<Point> {
    if points.len() <= limit {
        return points.to_vec();
    }
    let mut kept = vec![0, points.len() - 1];
    let size = points.len().div_ceil(limit.div_ceil(2).max(1));
    for start in (0..points.len()).step_by(size) {
        let stretch = start..(start + size).min(points.len());
        let drawn = stretch.clone().filter(|&at| !points[at].1.is_nan());
        let by_height = |a: &usize, b: &usize| points[*a].1.total_cmp(&points[*b].1);
        kept.extend(drawn.clone().min_by(by_height));
        kept.extend(drawn.max_by(by_height));
        kept.extend(stretch.into_iter().find(|&at| points[at].1.is_nan()));
    }
    kept.sort_unstable();
    kept.dedup();
    kept.into_iter().map(|at| points[at]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_spikes_dips_breaks_and_ends() {
        let mut points: Vec<Point> = (0..100_000).map(|x| (f64::from(x), 5.0)).collect();
        (points[31_337].1, points[31_338].1, points[70_001].1) = (9.0, 1.0, f64::NAN);
        let kept = thin(&points, 200);
        assert!(kept.len() <= 203 && kept.is_sorted_by_key(|point| point.0));
        for x in [0.0, 31_337.0, 31_338.0, 70_001.0, 99_999.0] {
            assert!(kept.iter().any(|point| point.0 == x), "{x}");
        }
    }

    #[test]
    fn any_values_give_a_chart_with_an_axis_of_some_length() {
        for y in [0.0, -1.0, 1e-300, 1e300, f64::NAN, f64::INFINITY] {
            let lines = vec![Line::new("", crate::colour::BLUE, vec![(1.0, y)])];
            let panels = &[Panel {
                lines,
                ..Panel::default()
            }];
            let json = Chart {
                panels,
                ..Chart::default()
            }
            .json();
            let chart: Value = serde_json::from_str(&json).unwrap();
            assert_eq!([&chart["from"], &chart["to"]], [1.0, 2.0]);
            let drawn = &chart["panels"][0]["lines"][0]["points"][1];
            assert_eq!(drawn.is_null(), !y.is_finite(), "{y}");
        }
    }
}
