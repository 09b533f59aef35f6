//! Quantiles and shares.

use whichcca_flow::Step;

use crate::path::is_disturbed;

/// The value that `share` of the values lie below.
pub(crate) fn quantile(values: impl Iterator<Item = f32>, share: f32) -> Option<f32> {
    let mut values: Vec<f32> = values.collect();
    let rank = (values.len().checked_sub(1)? as f32 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
}

pub(crate) fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    quantile(values, 0.5)
}

/// The share of the items that pass the test, or 0 of none.
pub(crate) fn share<T>(items: impl IntoIterator<Item = T>, test: impl Fn(T) -> bool) -> f32 {
    let count = |(passed, all), item| (passed + u32::from(test(item)), all + 1);
    let (passed, all) = items.into_iter().fold((0, 0_u32), count);
    passed as f32 / all.max(1) as f32
}

/// Payload bytes a second over these steps.
pub(crate) fn mean_rate<'a>(steps: impl IntoIterator<Item = &'a Step>) -> f32 {
    let add = |(sent, time), step: &Step| (sent + step.sent, time + step.duration);
    let (sent, time) = steps.into_iter().fold((0.0, 0.0), add);
    sent / f32::max(time, f32::MIN_POSITIVE)
}

/// The highest rate of two calm steps in a row; one alone may hold ACKs that were delayed.
pub(crate) fn peak_rate(steps: &[Step]) -> f32 {
    let calm = steps
        .windows(2)
        .filter(|pair| !pair.iter().any(is_disturbed));
    let rate = |pair: &[Step]| {
        (pair[0].delivered + pair[1].delivered) / (pair[0].duration + pair[1].duration)
    };
    calm.map(rate).fold(0.0, f32::max)
}

pub(crate) fn most_outstanding(steps: &[Step]) -> f32 {
    steps
        .iter()
        .map(|step| step.outstanding)
        .fold(0.0, f32::max)
}
