//! Numbers and times as text, eight digits at a time.

const EIGHT_DIGITS: u64 = 100_000_000;
const ASCII_ZEROS: u64 = 0x3030_3030_3030_3030;

/// How a column's numbers are rounded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Precision {
    /// 10 to the power of the decimals.
    scale: f64,
    /// The unit of the last decimal, in 1e-8.
    unit: u64,
    /// Up to here a rounded number has at most 15 digits, all of which a double holds.
    limit: f64,
}

impl Precision {
    pub fn new(decimals: u8) -> Self {
        let scale = 10u64.pow(decimals.min(8).into());
        Self {
            scale: scale as f64,
            unit: EIGHT_DIGITS / scale,
            limit: (1e15 / scale as f64).min(9e10),
        }
    }

    /// `number` in units of the last decimal, unless it is too large to round.
    #[inline(always)]
    fn units(self, number: f64) -> Option<i64> {
        (number.abs() < self.limit).then(|| (number * self.scale + 0.5f64.copysign(number)) as i64)
    }

    /// The double that [`Self::push`]'s text parses to.
    #[cfg(feature = "arrow")]
    pub fn round(self, number: f64) -> f64 {
        self.units(number)
            .map_or(number, |units| units as f64 / self.scale)
    }

    /// Writes a finite number, always with a point, so that readers take it for a float.
    #[inline(always)]
    pub fn push(self, out: &mut Vec<u8>, number: f64) {
        let Some(units) = self.units(number) else {
            return out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes());
        };
        if units < 0 {
            out.push(b'-');
        }
        let fixed = units.unsigned_abs() * self.unit;
        push_int(out, (fixed / EIGHT_DIGITS) as i64);
        let fraction = digits(fixed % EIGHT_DIGITS);
        let mut text = [b'.'; 9];
        text[1..].copy_from_slice(&(fraction | ASCII_ZEROS).to_le_bytes());
        push_start(out, &text, 9 - (fraction | 1).leading_zeros() as usize / 8);
    }
}

/// Appends the first `len` of `bytes`. Copying them all and cutting back needs no call.
#[inline(always)]
pub(super) fn push_start<const N: usize>(out: &mut Vec<u8>, bytes: &[u8; N], len: usize) {
    let end = out.len() + len;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

/// The four decimal digits of each index, one a byte, the first in the lowest.
static FOUR_DIGITS: [u32; 10_000] = {
    let mut table = [0; 10_000];
    let mut n = 0;
    while n < 10_000 {
        table[n as usize] = (n / 1000) | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
        n += 1;
    }
    table
};

/// The same for a number of up to eight digits.
#[inline(always)]
fn digits(number: u64) -> u64 {
    let four = |part: u32| u64::from(FOUR_DIGITS[part as usize]);
    four(number as u32 / 10_000) | four(number as u32 % 10_000) << 32
}

#[inline(always)]
pub(super) fn push_int(out: &mut Vec<u8>, number: i64) {
    if number as u64 >= EIGHT_DIGITS {
        return push_long_int(out, number);
    }
    let digits = digits(number as u64);
    let leading_zeros = (digits | 1 << 56).trailing_zeros() / 8;
    let text = (digits | ASCII_ZEROS) >> (leading_zeros * 8);
    push_start(out, &text.to_le_bytes(), 8 - leading_zeros as usize);
}

#[inline(never)]
fn push_long_int(out: &mut Vec<u8>, number: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// The precision of times in every format.
pub(super) fn micros(nanos: i64) -> i64 {
    nanos.div_euclid(1000)
}

/// RFC 3339 in UTC, such as `2024-02-29T13:05:09.000250Z`.
pub(super) fn time_text(nanos: i64) -> [u8; 27] {
    const DAY: i64 = 86_400_000_000;
    let (days, of_day) = (
        micros(nanos).div_euclid(DAY),
        micros(nanos).rem_euclid(DAY) as u64,
    );
    // Hinnant's `civil_from_days`, in eras of 400 years that start on 1 March.
    let days = (days + 719_468) as u64;
    let (era, of_era) = (days / 146_097, days % 146_097);
    let year = (of_era - of_era / 1460 + of_era / 36_524 - of_era / 146_096) / 365;
    let of_year = of_era - (365 * year + year / 4 - year / 100);
    let from_march = (5 * of_year + 2) / 153;
    let day = of_year - (153 * from_march + 2) / 5 + 1;
    let month = (from_march + 2) % 12 + 1;
    let year = era * 400 + year + u64::from(month <= 2);

    let ascii = |number| (digits(number) | ASCII_ZEROS).to_le_bytes();
    let seconds = of_day / 1_000_000;
    let d = ascii(year * 10_000 + month * 100 + day);
    let t = ascii(seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60);
    let mut text = [0; 27];
    text[..10].copy_from_slice(&[d[0], d[1], d[2], d[3], b'-', d[4], d[5], b'-', d[6], d[7]]);
    text[10..20].copy_from_slice(&[b'T', t[2], t[3], b':', t[4], t[5], b':', t[6], t[7], b'.']);
    text[20..26].copy_from_slice(&ascii(of_day % 1_000_000)[2..]);
    text[26] = b'Z';
    text
}
