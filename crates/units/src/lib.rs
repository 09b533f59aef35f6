//! Numbers as people read them, in sentences, tables and pages. Every prefix is a power of 1,000.

/// A number that is not negative, with three significant digits from 1 to 999 and fewer below.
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

/// Two significant digits, or a whole number: enough for a sentence.
pub fn rough(value: impl Into<f64>) -> String {
    let value = value.into();
    let decimals = if value > 0.0 {
        (1.0 - value.log10().floor()).clamp(0.0, 4.0)
    } else {
        0.0
    };
    format!("{value:.*}", decimals as usize)
}

/// Bits a second, from `kbit/s` to `Gbit/s`.
pub fn rate(bits: impl Into<f64>) -> String {
    match bits.into() {
        bits @ ..999.5e3 => format!("{} kbit/s", rough(bits / 1e3)),
        bits @ ..999.5e6 => format!("{} Mbit/s", rough((bits / 1e6).max(1.0))),
        bits => format!("{} Gbit/s", rough((bits / 1e9).max(1.0))),
    }
}

/// Seconds, as `ms` or `s`.
pub fn time(seconds: impl Into<f64>) -> String {
    match seconds.into() {
        seconds @ ..0.9995 => format!("{} ms", rough(seconds * 1e3)),
        seconds => format!("{} s", rough(seconds.max(1.0))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_or_a_time_that_rounds_up_takes_the_next_unit() {
        assert_eq!([999e3, 999.9e3].map(rate), ["999 kbit/s", "1.0 Mbit/s"]);
        assert_eq!([0.999, 0.9999].map(time), ["999 ms", "1.0 s"]);
    }

    #[test]
    fn a_size_that_rounds_up_takes_the_next_unit() {
        let sizes = [999, 1_000, 99_960, 999_600, 12_345_678].map(size);
        assert_eq!(sizes, ["999 B", "1.00 kB", "100 kB", "1.00 MB", "12.3 MB"]);
    }
}
