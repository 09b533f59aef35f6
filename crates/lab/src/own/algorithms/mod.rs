//! The congestion control algorithms, each with the constants that its implementations differ in.

mod bbr1;
mod bbr3;
mod bbr_model;
mod cubic;
mod dctcp;
mod reno;
mod strangers;
mod vegas;

use anyhow::{Result, bail};
use fastrand::Rng;

use super::scoreboard::{DeliveryState, Sent};
use crate::scenario::Conditions;
use crate::sim::Nanos;

/// The congestion window and the slow start threshold, in segments.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cwnd {
    pub size: f64,
    pub ssthresh: f64,
}

/// The signals of congestion, from the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Signal {
    Mark,
    Loss,
    Timeout,
}

/// What one ACK told the sender. Amounts are in segments.
pub(super) struct Ack {
    pub now: Nanos,
    /// Newly acknowledged or SACKed, and newly found lost.
    pub acked: f64,
    pub lost: f64,
    /// Whether the ACK carried ECE.
    pub marked: bool,
    /// The ACK's RTT sample. Retransmitted data gives none.
    pub rtt: Option<Nanos>,
    pub min_rtt: Nanos,
    pub srtt: Nanos,
    /// The flight after and before the ACK.
    pub flight: f64,
    pub prior_flight: f64,
    /// Whether this is the first ACK of data sent in the present round.
    pub round_begins: bool,
    pub recovering: bool,
    pub paced: bool,
    pub delivery_state: DeliveryState,
    /// The latest-sent of the segments that the ACK delivered.
    pub newest: Option<Sent>,
}

pub(super) trait Algorithm {
    /// Takes the handshake's RTT.
    fn on_open(&mut self, _now: Nanos, _rtt: Nanos) {}

    /// Sees every ACK, in any state. `is_cwnd_limited` tells whether the flight has filled the
    /// window in this round or the last.
    fn on_ack(&mut self, _cwnd: &mut Cwnd, _ack: &Ack, _is_cwnd_limited: bool) {}

    /// Grows the window in congestion avoidance, for an ACK that counts as `segments`.
    /// The default is Reno's one segment a round.
    fn cong_avoid(&mut self, cwnd: &mut Cwnd, _ack: &Ack, segments: f64) {
        cwnd.size += segments / cwnd.size;
    }

    /// The slow start threshold after a signal at a window of `cwnd`. The default is Reno's half.
    fn ssthresh(&mut self, cwnd: f64, _signal: Signal, _now: Nanos) -> f64 {
        cwnd / 2.0
    }

    /// Takes the end of a pause. `restart` is the window to start again from, if the stack does so.
    fn on_idle(&mut self, cwnd: &mut Cwnd, restart: Option<f64>) {
        cwnd.restart(restart);
    }

    /// Whether an echoed mark is a signal.
    fn reacts_to_ecn(&self) -> bool {
        true
    }

    /// Segments a second. An algorithm that gives a rate also sets the window itself, in `on_ack`.
    fn pacing_rate(&self) -> Option<f64> {
        None
    }
}

impl Cwnd {
    /// Restarts the window after a pause (RFC 2861, section 3).
    fn restart(&mut self, from: Option<f64>) {
        if let Some(from) = from {
            self.ssthresh = self.ssthresh.max(0.75 * self.size);
            self.size = self.size.min(from);
        }
    }
}

/// One implementation of the algorithm `name`.
pub(super) fn draw(name: &str, c: &Conditions, rng: &mut Rng) -> Result<Box<dyn Algorithm>> {
    Ok(match name {
        "reno" => Box::new(reno::Reno::draw(rng)),
        "cubic" => Box::new(cubic::Cubic::draw(rng)),
        "vegas" => Box::new(vegas::Vegas::draw(rng)),
        "bbr" => Box::new(bbr1::Bbr1::draw(c, rng)),
        "bbr3" => Box::new(bbr3::Bbr3::draw(c, rng)),
        "dctcp" => Box::new(dctcp::Dctcp::draw(false, rng)),
        "prague" => Box::new(dctcp::Dctcp::draw(true, rng)),
        "odd-aimd" => Box::new(strangers::Aimd::draw(rng)),
        "odd-cubic" => Box::new(cubic::Cubic::draw_odd(rng)),
        "ledbat" => Box::new(strangers::Ledbat::draw(rng)),
        "compound" => Box::new(strangers::Compound::default()),
        _ => bail!("the lab's own stack has no {name}"),
    })
}
