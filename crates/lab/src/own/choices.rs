//! The choices in which TCP implementations differ, apart from the congestion control algorithm.

use fastrand::Rng;

use crate::scenario::Conditions;
use crate::sim::{MILLISECOND, Nanos};

/// How a sender decides that a segment is lost, given SACKs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LossDetection {
    /// Three later segments were SACKed (RFC 6675).
    DupThresh,
    /// The highest SACK is three segments further (Mathis and Mahdavi's FACK).
    Fack,
    /// A segment sent later has arrived, and a quarter of an RTT has passed (RFC 8985).
    Rack,
}

/// How the window gets down to `ssthresh` after a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recovery {
    /// At once, so that the sender is silent for part of a round (RFC 5681 and RFC 6675).
    Classic,
    /// In proportion to the data delivered (RFC 6937).
    Prr,
    /// By one segment for two ACKs, and never far above the flight, as in Linux before 3.2.
    /// It often ends below `ssthresh`, and slow start makes up the rest.
    RateHalving,
}

/// What ends the first slow start, other than a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SlowStartExit {
    Loss,
    /// A rise of the RTT, or a train of ACKs that lasts half of one (Ha and Rhee's HyStart).
    HyStart,
    /// A rise of the RTT, followed by five rounds of slower growth (RFC 9406).
    HyStartPlusPlus,
}

/// A pacing rate as a multiple of cwnd / RTT.
#[derive(Clone, Copy, Debug)]
pub(super) struct PacingGains {
    /// While the window is below half of `ssthresh`.
    pub slow_start: f64,
    pub avoidance: f64,
}

/// One implementation of TCP.
#[derive(Clone, Debug)]
pub(super) struct Choices {
    /// The most segments that one ACK counts for in slow start (RFC 3465's L).
    pub slow_start_limit: f64,
    /// Whether each ACK counts as one segment in congestion avoidance (RFC 5681, equation 3).
    pub counts_acks: bool,
    pub slow_start_exit: SlowStartExit,
    /// Finite where the stack remembers `ssthresh` from an earlier connection (RFC 9040).
    pub initial_ssthresh: f64,
    pub loss_detection: LossDetection,
    pub recovery: Recovery,
    /// Whether windows are whole segments, as in Linux, and not bytes.
    pub counts_segments: bool,
    /// Whether a cut starts from the data outstanding (RFC 5681, equation 4) and not from the window.
    pub cuts_from_flight: bool,
    /// Whether the first two duplicate ACKs each release a segment (RFC 3042).
    pub limited_transmit: bool,
    /// Whether the sender ignores the SACKs that it negotiated, as small stacks do.
    pub ignores_sack: bool,
    /// Without SACK, whether a partial ACK repairs the next hole (RFC 6582) and does not end recovery.
    pub new_reno: bool,
    /// How far below `ssthresh` rate halving goes in a long recovery, as a share of `ssthresh`.
    pub halving_floor: f64,
    /// Whether recovery ends with the window just above the flight, to prevent a burst (RFC 6582).
    pub moderates_exit: bool,
    /// Whether the window grows while the sender does not use it (against RFC 7661).
    pub grows_unused: bool,
    /// Whether a reduction is taken back when timestamps or D-SACKs show it was needless (RFC 3708, RFC 4015).
    pub undoes: bool,
    /// Whether a timeout during fast recovery lowers `ssthresh` once more.
    pub cuts_twice: bool,
    /// Whether the sender sends tail loss probes (RFC 8985, section 7).
    pub loss_probes: bool,
    pub min_rto: Nanos,
    /// The most segments sent for one ACK, by a sender that does not pace.
    pub max_burst: u32,
    /// Present if the sender paces whatever its algorithm.
    pub pacing_gains: Option<PacingGains>,
    /// The segments that leave before pacing begins.
    pub unpaced_segments: u64,
    /// A pacer sends this much time's data at once.
    pub pacing_quantum: Nanos,
    /// The most segments in one packet to the interface.
    pub offload_segments: u32,
    /// Whether the sender waits until the window has room for a larger offloaded packet.
    pub defers_offload: bool,
    /// The unit of TSval.
    pub timestamp_tick: Nanos,
    /// A send buffer that tunes itself holds this many times the largest window so far. A small
    /// one starves a recovery of new data.
    pub send_buffer_windows: Option<f64>,
}

/// One of `options`. An option that is listed twice is twice as likely.
pub(super) fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

pub(super) fn uniform(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * rng.f64()
}

pub(super) fn log_uniform(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.f64())
}

impl Choices {
    /// The odds are a judgement of how common each choice is. Two depend on the algorithm:
    /// HyStart is part of most Cubics and of few others, and BBR mostly comes with RACK.
    pub fn draw(algorithm: &str, c: &Conditions, rng: &mut Rng) -> Self {
        use LossDetection::{DupThresh, Fack, Rack};
        use SlowStartExit::{HyStart, HyStartPlusPlus, Loss};
        let exits: &[_] = match algorithm {
            "cubic" | "odd-cubic" => &[
                Loss,
                Loss,
                HyStart,
                HyStart,
                HyStartPlusPlus,
                HyStartPlusPlus,
            ],
            "vegas" => &[Loss],
            _ => &[
                Loss,
                Loss,
                Loss,
                Loss,
                Loss,
                Loss,
                Loss,
                Loss,
                Loss,
                HyStartPlusPlus,
            ],
        };
        let detections: &[_] = match algorithm {
            "bbr" | "bbr3" => &[DupThresh, Fack, Rack, Rack, Rack, Rack, Rack, Rack],
            _ => &[DupThresh, Fack, Rack],
        };
        let loss_detection = pick(rng, detections);
        let paces = c.fq || algorithm == "prague";
        let remembered = (c.bdp_segments * log_uniform(rng, 0.15, 2.0)).max(8.0);
        let mut choices = Self {
            slow_start_limit: pick(rng, &[1.0, 1.0, 2.0, 8.0, f64::INFINITY]),
            counts_acks: rng.f64() < 0.45,
            slow_start_exit: pick(rng, exits),
            initial_ssthresh: if rng.f64() < 0.12 {
                remembered
            } else {
                f64::INFINITY
            },
            loss_detection,
            recovery: pick(
                rng,
                &[Recovery::Classic, Recovery::Prr, Recovery::RateHalving],
            ),
            counts_segments: rng.bool(),
            cuts_from_flight: rng.f64() < 0.2,
            limited_transmit: rng.f64() < 0.8,
            ignores_sack: !algorithm.starts_with("bbr") && rng.f64() < 0.06,
            new_reno: rng.f64() < 0.7,
            halving_floor: pick(rng, &[0.5, 1.0]),
            moderates_exit: rng.f64() < 0.4,
            grows_unused: rng.f64() < 0.3,
            undoes: rng.bool(),
            cuts_twice: rng.bool(),
            loss_probes: loss_detection == Rack && rng.f64() < 0.8,
            min_rto: MILLISECOND * pick(rng, &[200, 200, 200, 230, 300, 1000]),
            max_burst: pick(rng, &[4, 10, u32::MAX, u32::MAX, u32::MAX, u32::MAX]),
            pacing_gains: paces.then(|| {
                let (slow_start, avoidance) = pick(
                    rng,
                    &[
                        (2.0, 1.2),
                        (2.0, 1.2),
                        (2.0, 1.25),
                        (1.25, 1.25),
                        (2.0, 1.0),
                    ],
                );
                PacingGains {
                    slow_start,
                    avoidance,
                }
            }),
            unpaced_segments: pick(rng, &[0, 10, 10, c.initcwnd.into()]),
            pacing_quantum: pick(rng, &[0, 1, 1, 1, 2]) * MILLISECOND,
            offload_segments: if c.offload {
                (64_000 / c.mss).min(pick(rng, &[8, 44, 44]))
            } else {
                1
            },
            defers_offload: c.offload && rng.bool(),
            send_buffer_windows: (rng.f64() < 0.45).then(|| log_uniform(rng, 1.3, 3.5)),
            timestamp_tick: MILLISECOND * pick(rng, &[1, 1, 1, 1, 4, 10, 100]),
        };
        super::lineage::inherit(&mut choices, algorithm, rng);
        choices
    }
}
