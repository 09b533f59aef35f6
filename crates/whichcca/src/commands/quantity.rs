//! Numbers in arguments, with their units and bounds.

use std::time::Duration;

/// A number within bounds.
pub fn between(low: f64, high: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text
            .trim()
            .parse()
            .ok()
            .filter(|it| (low..=high).contains(it));
        number.ok_or_else(|| format!("expected a number from {low} to {high}"))
    }
}

/// Seconds, up to a year.
pub fn seconds(text: &str) -> Result<Duration, String> {
    between(0.1, 31_536_000.0)(text).map(Duration::from_secs_f64)
}

/// The size of a download. Its headers are kept in memory, hence the upper bound.
#[cfg(target_os = "linux")]
pub fn bytes(text: &str) -> anyhow::Result<u64> {
    let bytes = whichcca_identify::rows::parse_size(text)?;
    anyhow::ensure!(
        (1_000..=10_000_000_000).contains(&bytes),
        "expected 1kB to 10GB"
    );
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_that_no_clock_can_hold_is_refused() {
        assert_eq!(seconds(" 1.5"), Ok(Duration::from_millis(1500)));
        for text in ["", "0", "-1", "nan", "inf", "1e30"] {
            assert!(seconds(text).is_err(), "{text}");
        }
    }
}
