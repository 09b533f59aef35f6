//! Numbers and times as text.

use chrono::{DateTime, SecondsFormat};

/// The most decimals of a column.
const MAX_DECIMALS: u8 = 8;
/// A double holds every number of 15 digits (`f64::DIGITS`), so such text parses back exactly.
const EXACT_UNITS: f64 = 1e15;
/// In any column, a larger number is written with all its digits.
const LARGEST_ROUNDED: f64 = 9e10;

/// How a column's numbers are rounded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Precision {
    /// 10 to the power of the decimals.
    scale: u32,
    /// Only numbers below this are rounded.
    limit: f64,
}

impl Precision {
    pub fn new(decimals: u8) -> Self {
        let scale = 10u32.pow(decimals.min(MAX_DECIMALS).into());
        Self {
            scale,
            limit: (EXACT_UNITS / f64::from(scale)).min(LARGEST_ROUNDED),
        }
    }

    /// `number` in units of the last decimal, unless it is too large to round.
    #[inline]
    fn units(self, number: f64) -> Option<i64> {
        let scaled = number * f64::from(self.scale);
        (number.abs() < self.limit).then(|| (scaled + 0.5f64.copysign(number)) as i64)
    }

    /// The double that [`Self::push`]'s text parses to.
    #[cfg(feature = "arrow")]
    pub fn round(self, number: f64) -> f64 {
        self.units(number)
            .map_or(number, |units| units as f64 / f64::from(self.scale))
    }

    /// Writes a finite number, always with a point, so that readers take it for a float.
    pub fn push(self, out: &mut Vec<u8>, number: f64) {
        let Some(units) = self.units(number) else {
            return out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes());
        };
        if units < 0 {
            out.push(b'-');
        }
        let (units, scale) = (units.abs(), i64::from(self.scale));
        push_int(out, units / scale);
        // Adding `scale` keeps the decimals' leading zeros, behind a 1 that becomes the point.
        let point = out.len();
        match units % scale {
            0 => out.extend_from_slice(b".0"),
            decimals => {
                push_int(out, scale + decimals);
                out[point] = b'.';
                while out.pop_if(|digit| *digit == b'0').is_some() {}
            }
        }
    }
}

#[inline]
pub(super) fn push_int(out: &mut Vec<u8>, number: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// RFC 3339 in UTC, rounded down to the microsecond, such as `2024-02-29T13:05:09.000250Z`.
pub(super) fn time_text(nanos: i64) -> String {
    DateTime::from_timestamp_nanos(nanos).to_rfc3339_opts(SecondsFormat::Micros, true)
}
