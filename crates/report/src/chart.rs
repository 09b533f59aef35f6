//! Panels on one zoomable x axis.
//!
//! Plotters draws each panel's y axis at its real size, and its data on a canvas far finer than
//! any screen. The page stretches that canvas to fit, so zooming is a change of its `viewBox`.
//! `assets/chart.js` does that, and labels the x axis.

use std::ops::Range;

use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use crate::ink;
use crate::page::text;

/// The size of the data's canvas.
const CANVAS: (u32, u32) = (100_000, 1_000);
/// The y axis's width in CSS pixels, as in `assets/page.css`.
const AXIS_WIDTH: u32 = 48;

/// An x and a y. A y that is not a number breaks the line.
pub type Point = (f64, f64);

pub struct Line {
    /// For the legend; may be empty.
    pub name: String,
    pub colour: RGBColor,
    pub points: Vec<Point>,
}

impl Line {
    pub fn new(name: &str, colour: RGBColor, points: Vec<Point>) -> Self {
        Self {
            name: name.to_owned(),
            colour,
            points,
        }
    }
}

/// Stretches of the x axis that are shaded, or moments that get a tick at the top.
#[derive(Clone)]
pub struct Marks {
    pub name: &'static str,
    pub colour: RGBColor,
    pub spans: Vec<Range<f64>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Look {
    /// From 0.
    #[default]
    Linear,
    Logarithmic,
    /// From 0, and filled.
    Area,
}

#[derive(Default)]
pub struct Panel {
    pub title: String,
    /// In CSS pixels.
    pub height: u32,
    pub look: Look,
    pub lines: Vec<Line>,
    pub shades: Vec<Marks>,
    pub ticks: Vec<Marks>,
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

/// The panels one above the other, as HTML.
pub fn chart(x_label: &str, panels: &[Panel]) -> String {
    let points = panels.iter().flat_map(Panel::points);
    let x = extent(points.map(|point| point.0)).unwrap_or(0.0..1.0);
    let x = if x.is_empty() {
        x.start..x.start + 1.0
    } else {
        x
    };
    let drawn = panels
        .iter()
        .enumerate()
        .map(|(position, panel)| panel.html(&x, position == 0));
    format!(
        r#"<figure class="chart" tabindex="0" data-from="{}" data-to="{}">{}<div class="ticks"></div><figcaption>{}<button hidden>Reset zoom</button></figcaption></figure>"#,
        x.start,
        x.end,
        drawn.collect::<String>(),
        text(x_label),
    )
}

fn extent(values: impl Iterator<Item = f64>) -> Option<Range<f64>> {
    let ranges = values
        .filter(|value| value.is_finite())
        .map(|value| value..value);
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// Short enough for an axis: `0.25`, `12k`, `1.5M`, `1e-5`.
fn tick_label(&value: &f64) -> String {
    let (scaled, suffix) = match value {
        1e12.. => return format!("{value:.0e}"),
        1e9.. => (value / 1e9, "G"),
        1e6.. => (value / 1e6, "M"),
        1e4.. => (value / 1e3, "k"),
        ..1e-3 if value > 0.0 => return format!("{value:.0e}"),
        _ => (value, ""),
    };
    format!("{}{suffix}", (scaled * 1e4).round() / 1e4)
}

type Drawn = Result<(), Box<dyn std::error::Error>>;

impl Panel {
    fn points(&self) -> impl Iterator<Item = &Point> {
        self.lines.iter().flat_map(|line| &line.points)
    }

    fn y_range(&self) -> Range<f64> {
        let values = self
            .points()
            .map(|point| point.1)
            .filter(|&value| value > 0.0);
        let seen = extent(values.map(|value| value.clamp(1e-12, 1e18))).unwrap_or(1.0..1.0);
        match self.look {
            Look::Logarithmic => {
                // A little below a power of ten, so that rounding cannot lose that label.
                let low = 10f64.powf(seen.start.log10().floor());
                low * 0.99..(seen.end * 1.2).max(low * 10.1)
            }
            // The ticks get a lane of their own above the data.
            _ => 0.0..seen.end * if self.ticks.is_empty() { 1.05 } else { 1.12 },
        }
    }

    /// The first panel names the marks, which the others share.
    fn html(&self, x: &Range<f64>, is_first: bool) -> String {
        let (mut axis, mut data, y) = (String::new(), String::new(), self.y_range());
        let is_log = self.look == Look::Logarithmic;
        let drawn = if is_log {
            self.draw(x, || y.clone().log_scale(), &mut axis, &mut data)
        } else {
            self.draw(x, || y.clone(), &mut axis, &mut data)
        };
        drawn.expect("drawing into a string cannot fail");
        let data = data.replacen("<svg", r#"<svg preserveAspectRatio="none""#, 1);
        let named = self.lines.iter().filter(|line| !line.name.is_empty());
        let mut legend: String = named
            .map(|line| ink::key(line.colour, "line", &line.name))
            .collect();
        for (shape, marks) in [("tick", &self.ticks), ("shade", &self.shades)] {
            let present = marks
                .iter()
                .filter(|marks| is_first && !marks.spans.is_empty());
            legend.extend(present.map(|marks| ink::key(marks.colour, shape, marks.name)));
        }
        format!(
            r#"<div class="panel"><h3>{} <output></output></h3><div class="legend">{legend}</div><div class="axis">{axis}</div><div class="data" style="height:{}px" data-low="{}" data-high="{}" data-log="{is_log}">{data}</div></div>"#,
            text(&self.title),
            self.height,
            y.start,
            y.end,
        )
    }

    fn draw<Y>(
        &self,
        x: &Range<f64>,
        y: impl Fn() -> Y,
        axis: &mut String,
        data: &mut String,
    ) -> Drawn
    where
        Y: AsRangedCoord<Value = f64>,
        Y::CoordDescType: ValueFormatter<f64>,
    {
        let labels = (self.height as usize / 22).clamp(3, 8);
        let area = SVGBackend::with_string(axis, (AXIS_WIDTH + 1, self.height)).into_drawing_area();
        ChartBuilder::on(&area)
            .y_label_area_size(AXIS_WIDTH)
            .build_cartesian_2d(0.0..1.0, y())?
            .configure_mesh()
            .disable_mesh()
            .axis_style(TRANSPARENT)
            .set_all_tick_mark_size(3)
            .y_labels(labels)
            .y_label_formatter(&tick_label)
            .draw()?;
        area.present()?;

        let area = SVGBackend::with_string(data, CANVAS).into_drawing_area();
        let mut plot = ChartBuilder::on(&area).build_cartesian_2d(x.clone(), y())?;
        let Range {
            start: low,
            end: high,
        } = self.y_range();
        for level in plot.as_coord_spec().y_spec().key_points(labels) {
            let rule = [(x.start, level), (x.end, level)];
            plot.plotting_area()
                .draw(&PathElement::new(rule, ink::GREY.mix(0.25)))?;
        }
        for (marks, bottom, opacity) in [(&self.shades, low, 0.2), (&self.ticks, high * 0.93, 0.9)]
        {
            for marks in marks {
                let colour = marks.colour.mix(opacity);
                plot.draw_series(marks.spans.iter().map(|span| {
                    let corners = [(span.start, high), (span.end, bottom)];
                    if span.is_empty() {
                        PathElement::new(corners, colour).into_dyn()
                    } else {
                        Rectangle::new(corners, colour.filled()).into_dyn()
                    }
                }))?;
            }
        }
        for line in &self.lines {
            let runs = line.points.split(|point| !point.1.is_finite());
            for run in runs.filter(|run| !run.is_empty()) {
                let run = run.iter().map(|&(x, y)| (x, y.clamp(low, high)));
                if self.look == Look::Area {
                    plot.draw_series(AreaSeries::new(run, low, line.colour.mix(0.7)))?;
                } else {
                    plot.draw_series(LineSeries::new(run, line.colour))?;
                }
            }
        }
        Ok(area.present()?)
    }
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
    fn any_values_give_a_chart_with_finite_axes() {
        for look in [Look::Linear, Look::Logarithmic, Look::Area] {
            for y in [0.0, -1.0, 1e-300, 1e300, f64::NAN, f64::INFINITY] {
                let lines = vec![Line::new("", ink::BLUE, vec![(1.0, y)])];
                let html = chart(
                    "x",
                    &[Panel {
                        height: 100,
                        look,
                        lines,
                        ..Panel::default()
                    }],
                );
                assert!(!html.contains("NaN") && !html.contains("inf"), "{y}");
            }
        }
    }
}
