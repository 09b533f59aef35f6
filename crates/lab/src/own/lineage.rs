//! The bundles of choices that the widespread stacks make.
//!
//! Drawn one by one, the choices would seldom meet as they do in a real stack. So half of all
//! senders take after one lineage, and differ from it in a choice here and there.

use fastrand::Rng;

use super::choices::{Choices, LossDetection, Recovery, log_uniform, pick};
use crate::sim::MILLISECOND;

/// The chance that a sender keeps any one choice of its lineage.
const KEEP_CHANCE: f64 = 0.9;

/// Sets each field to its lineage's value, but for a few.
macro_rules! inherit {
    ($choices:ident, $rng:ident; $($field:ident: $value:expr,)*) => {{
        $(if $rng.f64() < KEEP_CHANCE {
            $choices.$field = $value;
        })*
    }};
}

/// Makes `choices` take after a lineage, or leaves them as they were drawn.
pub(super) fn inherit(choices: &mut Choices, algorithm: &str, rng: &mut Rng) {
    if rng.bool() {
        return;
    }
    match rng.u8(..8) {
        // BBR is younger than the other lineages.
        _ if algorithm.starts_with("bbr") => new_linux(choices, rng),
        0..4 => old_linux(choices, algorithm, rng),
        4 => new_linux(choices, rng),
        5 | 6 => bsd(choices, rng),
        _ => windows(choices, rng),
    }
}

/// Linux 2.6, which most archives of captures hold.
fn old_linux(choices: &mut Choices, algorithm: &str, rng: &mut Rng) {
    inherit! { choices, rng;
        slow_start_limit: 1.0,
        counts_acks: true,
        counts_segments: true,
        cuts_from_flight: false,
        cuts_twice: false,
        loss_detection: LossDetection::Fack,
        recovery: Recovery::RateHalving,
        // Of its algorithms, only Reno set a lower bound below `ssthresh`.
        halving_floor: if algorithm == "reno" { 0.5 } else { 1.0 },
        limited_transmit: true,
        ignores_sack: false,
        new_reno: true,
        grows_unused: false,
        undoes: true,
        loss_probes: false,
        min_rto: 200 * MILLISECOND,
        max_burst: u32::MAX,
        send_buffer_windows: Some(log_uniform(rng, 1.3, 2.6)),
    }
}

fn new_linux(choices: &mut Choices, rng: &mut Rng) {
    inherit! { choices, rng;
        slow_start_limit: f64::INFINITY,
        counts_acks: false,
        counts_segments: true,
        cuts_from_flight: false,
        cuts_twice: false,
        loss_detection: LossDetection::Rack,
        recovery: Recovery::Prr,
        limited_transmit: true,
        ignores_sack: false,
        moderates_exit: false,
        grows_unused: false,
        undoes: true,
        loss_probes: true,
        min_rto: 200 * MILLISECOND,
        max_burst: u32::MAX,
        unpaced_segments: 10,
        pacing_quantum: MILLISECOND,
        timestamp_tick: MILLISECOND,
    }
}

/// FreeBSD and macOS.
fn bsd(choices: &mut Choices, rng: &mut Rng) {
    inherit! { choices, rng;
        slow_start_limit: 2.0,
        counts_acks: false,
        counts_segments: rng.bool(),
        cuts_from_flight: false,
        cuts_twice: true,
        loss_detection: LossDetection::DupThresh,
        recovery: pick(rng, &[Recovery::Classic, Recovery::Prr]),
        ignores_sack: false,
        new_reno: true,
        moderates_exit: true,
        grows_unused: true,
        loss_probes: false,
        min_rto: 230 * MILLISECOND,
    }
}

fn windows(choices: &mut Choices, rng: &mut Rng) {
    inherit! { choices, rng;
        slow_start_limit: 8.0,
        counts_acks: false,
        counts_segments: false,
        loss_detection: pick(rng, &[LossDetection::DupThresh, LossDetection::Rack]),
        recovery: pick(rng, &[Recovery::Classic, Recovery::Prr]),
        ignores_sack: false,
        new_reno: true,
        moderates_exit: false,
        min_rto: 300 * MILLISECOND,
    }
}
