//! Numbers as people read them.

use whichcca_identify::rows::WINDOW_POINTS;
pub use whichcca_identify::units::{count, figure, probability, size};

/// Bars up to the highest value, for one in `stride` of the points.
pub fn sparkline(points: &[f32; WINDOW_POINTS], stride: usize) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let shown = points.iter().step_by(stride);
    let top = shown.clone().copied().fold(1.0, f32::max);
    // A sawtooth fills the height, while a steady window's ripple stays a ripple.
    let bottom = shown.clone().copied().fold(top * 0.6, f32::min);
    let bar = |point: &f32| BARS[((point - bottom) / (top - bottom) * 7.0).round() as usize];
    shown.map(bar).collect()
}
