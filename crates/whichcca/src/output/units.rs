//! Numbers as people read them.

use whichcca_identify::rows::WINDOW_POINTS;

/// Three significant digits, or a whole number.
pub fn figure(value: f64) -> String {
    let decimals = match value {
        0.0 => return "0".into(),
        ..0.001 => return "<0.001".into(),
        ..0.0995 => 3,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

/// Bytes, in powers of 1,000.
pub fn size(bytes: u64) -> String {
    let mut value = bytes as f64;
    for unit in ["B", "kB", "MB", "GB"] {
        match unit {
            _ if value >= 999.5 => value /= 1e3,
            "B" => return format!("{bytes} B"),
            _ => return format!("{} {unit}", figure(value)),
        }
    }
    format!("{} TB", figure(value))
}

/// A probability. Nothing is shown as certain.
pub fn probability(value: f64) -> String {
    match value {
        ..0.99 => format!("{:.0}%", value * 100.0),
        _ => ">99%".into(),
    }
}

/// `1 sender`, `2 senders`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_rounds_up_takes_the_next_unit() {
        let sizes = [999, 1_000, 99_960, 999_600, 12_345_678].map(size);
        assert_eq!(sizes, ["999 B", "1.00 kB", "100 kB", "1.00 MB", "12.3 MB"]);
    }
}
