//! Summaries of a few numbers.

/// `None` if there are no values.
pub fn mean<T: Into<f64>>(values: impl Iterator<Item = T>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| {
        (sum + value.into(), count + 1.0)
    });
    (count > 0.0).then(|| sum / count)
}

/// The value that `share` of the values lie below.
pub fn quantile(values: impl Iterator<Item = f32>, share: f32) -> Option<f32> {
    let mut values: Vec<f32> = values.collect();
    let rank = ((values.len() as f32 * share) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
}

/// The middle value, or the higher of the middle two.
pub fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    quantile(values, 0.5)
}

/// The position of the largest value.
pub fn best<T: PartialOrd>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, index| {
        if values[index] > values[best] {
            index
        } else {
            best
        }
    })
}
