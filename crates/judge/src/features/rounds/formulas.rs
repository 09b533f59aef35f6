//! The name, meaning and formula of each input.
//!
//! Model files choose their inputs by name. A feature may be added anywhere, but one that a
//! released model reads is never removed, and a changed formula takes a new name.

use whichcca_flow::{Basis, Limit};

use super::climbs::CUBIC_C;
use super::trace::{InClimb, Moment, SinceCut};

/// One input of a step. The window is the flight in segments; `ln` is the natural logarithm, and
/// `sln(x)` is `sign(x) ln(1 + |x|)`.
#[derive(Clone, Copy, Debug)]
pub struct Feature {
    /// Its name in tables and model files.
    pub name: &'static str,
    /// Its formula and unit, in words.
    pub doc: &'static str,
}

/// Defines [`FEATURES`] and `values` from one list, with the formulas compiled in line.
macro_rules! features {
    ($m:ident; $($name:ident: $doc:literal = $formula:expr;)*) => {
        /// Every feature, in the order of a step's values.
        pub const FEATURES: &[Feature] = &[$(Feature { name: stringify!($name), doc: $doc }),*];

        pub(super) fn values($m: &Moment<'_>) -> [f32; FEATURES.len()] {
            [$($formula),*].map(|value: f32| if value.is_nan() { 0.0 } else { value.clamp(-LIMIT, LIMIT) })
        }
    };
}

/// No ordinary flow comes near this, and no damaged capture gets past it.
const LIMIT: f32 = 16.0;

features! { m;
    window: "ln of the window" = m.window.ln();
    window_over_usual: "sln of 4 ln(window / the flow's median window)" = ratio(m.window, m.usual_window, 4.0);
    growth: "sln of the window's change since the last step, in segments a round" = slope(m, 0, 1.0);
    growth_4: "sln of 2 times the same over 4 steps, back to the last cut at most" = slope(m, 1, 2.0);
    growth_16: "sln of 4 times the same over 16 steps" = slope(m, 2, 4.0);
    growth_ratio: "sln of 32 ln(window / the last step's window)" = ratio(m.window, m.earlier[0].0, 32.0);
    flight_mean: "sln of 8 ln(mean flight / largest flight)" = ratio(m.step.flight_mean, m.step.flight, 8.0);
    sent: "sln of 4 ln(data sent / largest flight)" = ratio(m.step.sent, m.step.flight, 4.0);
    sent_growth: "sln of the change in segments sent since the last step" = sln((m.step.sent - m.previous.sent) / m.segment_size);
    rate_over_usual: "sln of 8 ln(sending rate / the flow's median rate)" = ratio(m.rate, m.usual_rate, 8.0);

    rtt: "ln of the RTT in ms" = (m.rtt * 1e3).ln();
    rtt_over_min: "sln of 8 ln(RTT / lowest RTT)" = ratio(m.rtt, m.rtt_min, 8.0);
    rtt_growth: "sln of 32 ln(RTT / the last step's RTT)" = ratio(m.rtt, m.previous_rtt, 32.0);
    rtt_spread: "sln of 8 ln(the step's highest RTT / its lowest)" = ratio(m.step.rtt_high.max(m.rtt), m.rtt, 8.0);
    rtt_mean: "sln of 16 ln(the step's mean RTT / its lowest)" = ratio(m.step.rtt_mean.max(m.rtt), m.rtt, 16.0);
    queue_fill: "the RTT's place between the flow's lowest (0) and highest (1)" = ((m.rtt - m.rtt_min) / (m.rtt_max * 1.02 - m.rtt_min)).min(1.5);
    queued: "sln of the segments queued: window (1 - lowest RTT / RTT)" = sln(m.window * (1.0 - m.rtt_min / m.rtt));
    stretch: "sln of 4 ln(the step's length / RTT)" = ratio(m.step.duration, m.rtt, 4.0);

    loss: "1 if a loss event began" = flag(m.step.loss);
    timeout: "1 if a retransmission timer fired" = flag(m.step.timeout);
    ecn_echo: "1 if the receiver echoed a congestion mark" = flag(m.step.ecn_echo);
    recovering: "the share of packets sent in loss recovery" = m.step.recovering;
    resent: "sln of the segments retransmitted" = sln(m.step.resent / m.segment_size);
    cut_kind: "1 after a cut by one signal, -1 after any other, 0 before the first" = after_cut(m, |cut| 2.0 * flag(cut.clean) - 1.0);
    cut_ratio: "the last cut's window after over before, from 0 to 1.25, less 0.6" = after_cut(m, |cut| (cut.after / cut.before).min(1.25) - 0.6);
    usual_cut: "4 times the mean of that over the clean cuts among the last 8" = after_cut(m, |cut| cut.usual_ratio.map_or(0.0, |ratio| 4.0 * (ratio - 0.6)));
    cut_to_empty: "sln of 8 ln(that ratio / the ratio that just empties the queue)" = after_cut(m, |cut| ratio(cut.after / cut.before, m.rtt_min / cut.rtt, 8.0));
    window_over_peak: "sln of 16 ln(window / window before the last cut)" = after_cut(m, |cut| ratio(m.window, cut.before, 16.0));
    growth_since_cut: "sln of 4 times the segments gained a round since the last cut" = after_cut(m, |cut| sln(4.0 * (m.window - cut.after).max(0.0) / cut.rounds.max(1.0)));
    seconds_since_cut: "sln of 4 times the seconds since the last cut" = after_cut(m, |cut| sln(4.0 * cut.seconds));
    cubic_phase: "sln of that time over Cubic's time to regain the peak" = after_cut(m, |cut| sln(cut.seconds / (0.3 * cut.before / CUBIC_C).cbrt()));

    repair_flight: "sln of 2 ln(data sent while the last hole was open / median window)" = m.repair.as_ref().map_or(0.0, |repair| ratio(repair.flight, m.usual_window, 2.0));
    repair_delay: "sln of 2 ln(time that hole was open / lowest RTT)" = m.repair.as_ref().map_or(0.0, |repair| ratio(repair.delay, m.rtt_min, 2.0));
    repair_period: "sln of 8 times the round trips between the last two holes, over that data in segments" = between_repairs(m, |flight, delay, period, _| sln(8.0 * period / delay / flight));
    usual_period: "sln of 8 ln(the mean of that quotient over the last 8 holes / Reno's 0.375)" = m.repair.as_ref().and_then(|repair| repair.usual_cycle).map_or(0.0, |cycle| ratio(cycle, 0.375, 8.0));
    repair_growth: "sln of 8 ln(that data / the same at the hole before)" = between_repairs(m, |flight, _, _, before| ratio(flight, before, 8.0));

    segments_per_ack: "ln of the segments delivered by each ACK" = (m.step.delivered / m.segment_size / m.step.acks.max(1) as f32).max(1.0).ln();
    segments_per_packet: "ln of the segments in each captured packet" = (m.step.sent / m.segment_size / m.step.packets as f32).max(0.5).ln();
    gap: "the longest gap between data packets, as a share of the step" = m.step.gap / m.step.duration;
    burstiness: "ln of the gaps' mean square over their squared mean" = m.step.burstiness.max(1.0).ln();
    clocked: "the share of packets that left right after an ACK arrived" = m.step.clocked;

    window_used: "the share of the receive window in use, at most 1" = m.step.window_used.min(1.0);
    starved: "the share of the step in which the sender seemed to have nothing to send" = m.step.starved / m.step.duration;
    receiver_limited: "1 if the receive window was the limit" = flag(m.step.limit == Limit::Receiver);
    flight_unseen: "1 if ACKs did not show the flight" = flag(!m.step.flight_seen);
    at_sender: "1 if the capture was taken at the sender, where pacing shows" = flag(m.at_sender);
    queue_hidden: "1 if a queue before the capture point is missing from flight and RTT" = flag(m.queue_hidden);
    rtt_guessed: "1 if nothing showed the RTT" = flag(m.step.basis == Basis::Guess);
    window_guessed: "1 if the receive window or its scale was not captured" = flag(m.window_guessed);
    from_start: "1 if the capture has the connection's start" = flag(m.from_start);
    steps_seen: "sln of the steps before this one" = sln(m.age.0);
    seconds_seen: "sln of the seconds before this step, 30 at most" = sln(m.age.1.min(30.0));

    climb_length: "sln of the steps in this climb, a stretch of congestion avoidance; 0 outside one, as for the next ten" = in_climb(m, |it| sln(it.climb.steps.len() as f32));
    climb_kept: "4 times its first window over the window before the signal, at most 1.25, less 0.6" = in_climb(m, |it| it.climb.kept().map_or(0.0, |kept| 4.0 * (kept.min(1.25) - 0.6)));
    climb_line_kept: "the same for where the line through its last two thirds begins" = in_climb(m, |it| it.climb.peak.map_or(0.0, |peak| 4.0 * ((it.climb.line_level / peak).clamp(0.0, 1.25) - 0.6)));
    climb_slope: "sln of 4 times the segments that it gains a round, by least squares" = in_climb(m, |it| sln(4.0 * it.climb.slope));
    climb_slope_by_acks: "the same, times the segments that each ACK delivered" = in_climb(m, |it| sln(4.0 * it.climb.slope * it.climb.segments_per_ack));
    climb_bend: "sln of 8 times the slope of its second half less that of its first" = in_climb(m, |it| sln(8.0 * it.climb.bend));
    climb_scatter: "sln of 2 times the window's distance from its line, in segments" = in_climb(m, |it| sln(2.0 * it.climb.scatter));
    gain_over_reno: "sln of 4 ln((2 + segments gained in it so far) / (2 + its rounds so far))" = in_climb(m, |it| gain_over(it, it.rounds));
    gain_over_counting_reno: "the same for a Reno that counts ACKs, not segments" = in_climb(m, |it| gain_over(it, it.rounds / it.climb.segments_per_ack));
    gain_over_cubic: "the same for the gain on Cubic's curve" = in_climb(m, |it| gain_over(it, it.cubic_gains[0]));
    gain_over_converging_cubic: "the same for Cubic's curve after fast convergence" = in_climb(m, |it| gain_over(it, it.cubic_gains[1]));

    dip: "1 in a dip: a fall of the window for about 200 ms that no signal explains" = flag(m.in_dip);
    dip_period: "sln of 4 ln(the median time between the flow's dips / 7 s); 0 without any" = m.dip_period.map_or(0.0, |period| ratio(period, 7.0, 4.0));
    since_dip: "the seconds since the last dip or the first step, 12 at most, over 4" = m.since_dip.min(12.0) / 4.0;

    flight_low: "sln of 4 ln(least flight / largest flight)" = ratio(m.step.flight_low.max(m.segment_size), m.step.flight.max(m.segment_size), 4.0);
    outstanding: "sln of 8 ln(unacknowledged data, with what was SACKed / largest flight)" = ratio(m.step.outstanding.max(m.step.flight), m.step.flight, 8.0);
    marked: "the square root of the share of delivered data that was marked" = m.step.marked.sqrt();
    busy: "the time from the first data packet to the last, as a share of the step" = m.step.busy / m.step.duration;
    mean_offset: "the mean time of the data within the step, as a share of it" = m.step.mean_offset / m.step.duration;
    pace_over_window: "sln of 2 ln(rate from the first packet to the last / (window / lowest RTT))" = ratio(pace(m), m.step.flight / m.rtt_min, 2.0);
    pace_over_last_rate: "sln of 2 ln(that rate / the last step's sending rate)" = ratio(pace(m), m.previous.sent / m.previous.duration, 2.0);
    sent_ratio: "sln of 8 ln(data sent / the same in the last step)" = ratio(m.step.sent, m.previous.sent, 8.0);
    short_packets: "the share of packets that ended in a short segment" = m.step.short_packets as f32 / m.step.packets as f32;
    missing: "1 if the step rests on packets that the capture lacks" = flag(m.step.missing);

    asks_for_ecn: "1 if the sender's SYN asked for ECN or accepted it" = flag(m.asks_for_ecn);
    quic: "1 for QUIC" = flag(m.is_quic);
    opaque: "1 for QUIC that was not decrypted, whose flight and losses are inferred" = flag(m.is_opaque);
}

/// Nearly linear around 0, so that small changes stay visible beside large ones.
fn sln(value: f32) -> f32 {
    (1.0 + value.abs()).ln().copysign(value)
}

fn ratio(value: f32, reference: f32, gain: f32) -> f32 {
    sln(gain * (value / reference).ln())
}

fn slope(m: &Moment<'_>, reach: usize, gain: f32) -> f32 {
    let (window, rounds) = m.earlier[reach];
    sln(gain * (m.window - window) / rounds)
}

fn flag(on: bool) -> f32 {
    f32::from(u8::from(on))
}

fn after_cut(m: &Moment<'_>, formula: impl Fn(&SinceCut) -> f32) -> f32 {
    m.cut.as_ref().map_or(0.0, formula)
}

fn in_climb(m: &Moment<'_>, formula: impl Fn(&InClimb<'_>) -> f32) -> f32 {
    m.climb.as_ref().map_or(0.0, formula)
}

fn gain_over(climb: &InClimb<'_>, expected: f32) -> f32 {
    ratio(2.0 + climb.gain.max(-1.0), 2.0 + expected, 4.0)
}

/// Bytes a second while the step's packets left. The last packet's bytes took none of that time.
/// A burst counts as taking a hundredth of the step, whatever the interface's speed.
fn pace(m: &Moment<'_>) -> f32 {
    let packets = m.step.packets.max(2) as f32;
    m.step.sent * (1.0 - 1.0 / packets) / m.step.busy.max(m.step.duration / 100.0)
}

/// `formula` takes the last repair's flight and delay, the seconds since the one before, and its flight.
fn between_repairs(m: &Moment<'_>, formula: impl Fn(f32, f32, f32, f32) -> f32) -> f32 {
    let pair = m
        .repair
        .as_ref()
        .and_then(|repair| Some((repair, repair.period?)));
    pair.map_or(0.0, |(last, (period, before))| {
        formula(last.flight, last.delay, period, before)
    })
}
