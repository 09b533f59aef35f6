//! The scale of the receive window, where the handshake that gave it was not captured.

use crate::steps::LimitTimes;
use crate::{Limit, Step};

/// RFC 7323, section 2.3.
pub(super) const MAX_WINDOW_SCALE: u8 = 14;
/// A congestion window grows by a segment in about two rounds, so it does not stay within one
/// segment of the receive window for this many steps by chance.
const STEPS_AT_THE_EDGE: usize = 6;
/// In a window of fewer segments than this, any flight lies near some power of two times the field.
const MIN_SEGMENTS: f32 = 8.0;

/// Scales the receive windows of `steps` by the smallest shift that lets their data fit. Gives that
/// shift if the flight proves it by stopping at the window's edge, and then corrects the limits.
pub(super) fn infer(steps: &mut [Step], times: &mut LimitTimes, segment_size: u32) -> Option<u8> {
    let shift = least_shift(steps)?;
    let factor = f32::from(shift).exp2();
    for step in steps.iter_mut() {
        step.window *= factor;
        step.window_low *= factor;
        step.window_high *= factor;
        step.window_used /= factor;
    }
    let segment = segment_size as f32;
    let is_at_edge = |step: &Step| {
        let room = (1.0 - step.window_used) * step.window;
        step.window >= MIN_SEGMENTS * segment && (-factor..segment).contains(&room)
    };
    let mut stretches = steps.split(|step| !is_at_edge(step));
    if !stretches.any(|stretch| stretch.len() >= STEPS_AT_THE_EDGE) {
        return None;
    }
    for step in steps.iter_mut() {
        if step.fills_window() && step.idle <= step.duration / 2.0 {
            step.limit = Limit::Receiver;
        }
    }
    *times = LimitTimes::of(steps);
    Some(shift)
}

fn least_shift(steps: &[Step]) -> Option<u8> {
    let mut used: Vec<f32> = steps.iter().map(|step| step.window_used).collect();
    let last = used.len().checked_sub(1)?;
    // A high quantile and some slack, as a rebuilt flight can overshoot.
    let most = *used.select_nth_unstable_by(last * 9 / 10, f32::total_cmp).1 / 1.1;
    Some((most.log2().ceil() as u8).min(MAX_WINDOW_SCALE))
}
