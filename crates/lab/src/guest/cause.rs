//! What held a transfer's rate down, from the sender's `TCP_INFO` and the conditions. No packet is
//! looked at, so the analysis of captures can be scored against this label.

use std::collections::BTreeMap;

use super::sockets::TcpInfo;
use crate::scenario::{Bottleneck, Conditions};

/// A transfer that reaches this share of a writer's, a reader's or a pacing cap's rate is held by it.
const CEILING_SHARE: f64 = 0.8;
/// A link that is busy for this share of a period is full.
const FULL_SHARE: f64 = 0.9;
/// The receive window or the send buffer is the limit if it stopped the sender for this share of a
/// period. The share is small, as a paced sender is stopped for only a part of each round trip.
const STOPPED_SHARE: f64 = 0.1;
/// `TCP_INFINITE_SSTHRESH`: the sender has not left its first slow start.
const NO_SSTHRESH: u32 = 0x7fff_ffff;

/// Adds up the time under each cause, in periods of at least a round trip.
pub(super) struct CauseTally<'a> {
    conditions: &'a Conditions,
    last: TcpInfo,
    last_s: f64,
    /// Whether the link has been full, or has dropped or marked a packet.
    met_congestion: bool,
    seconds: BTreeMap<&'static str, f64>,
}

impl<'a> CauseTally<'a> {
    pub(super) fn new(conditions: &'a Conditions) -> Self {
        Self {
            conditions,
            last: TcpInfo::default(),
            last_s: 0.0,
            met_congestion: false,
            seconds: BTreeMap::new(),
        }
    }

    /// When the period ends. Periods grow with the transfer, as each costs system calls.
    pub(super) fn due_s(&self) -> f64 {
        let rtt_s = (f64::from(self.last.rtt_us) / 1e6).max(self.conditions.rtt_ms / 1e3);
        self.last_s + (1.3 * rtt_s).max(self.last_s / 25.0)
    }

    /// Ends a period. The link's rate was `rate_swing` to the power `level` times its usual one.
    pub(super) fn sample(&mut self, now_s: f64, info: TcpInfo, level: f64) {
        let period_s = now_s - self.last_s;
        // The first period is the handshake.
        if self.last_s > 0.0 && period_s > 0.0 {
            let c = self.conditions;
            let busy_s = if c.credit_bdp > 0.0 {
                period_s
            } else {
                ((info.busy_us - self.last.busy_us) as f64 / 1e6).min(period_s)
            };
            let mut link_rate = c.packets_per_second() * c.rate_swing.powf(level);
            if c.bottleneck == Bottleneck::Policer {
                link_rate *= c.peak_ratio;
            }
            let mut delivered = f64::from(info.delivered.wrapping_sub(self.last.delivered));
            if info.total_retrans == 0 {
                // The kernel counts packets, which may be short. Only SACKs make bytes lag.
                let acked = (info.bytes_acked - self.last.bytes_acked) as f64;
                delivered = delivered.min(acked / f64::from(c.mss));
            }
            let full = delivered > FULL_SHARE * link_rate * period_s;
            self.met_congestion |= full || info.total_retrans > 0 || info.delivered_ce > 0;
            let cause = self.cause_while_busy(&info, period_s, full);
            *self.seconds.entry(cause).or_default() += busy_s;
            *self.seconds.entry("application").or_default() += period_s - busy_s;
        }
        (self.last, self.last_s) = (info, now_s);
    }

    fn cause_while_busy(&self, info: &TcpInfo, period_s: f64, full: bool) -> &'static str {
        let (c, last) = (self.conditions, &self.last);
        let stopped = |now_us: u64, before_us: u64| {
            (now_us - before_us) as f64 > STOPPED_SHARE * period_s * 1e6
        };
        // A window that tunes itself runs just ahead of slow start.
        let window_grows = info.snd_wnd > last.snd_wnd + last.snd_wnd / 8;
        // Nagle's algorithm keeps back less than a segment, which stops the kernel's clock.
        let drained = info.notsent_bytes < c.mss;
        let out_of_credit = c
            .credit_bytes()
            .is_some_and(|credit| drained || info.snd_cwnd * c.mss >= credit);
        // A buffer that rivals keep filled delays this flow too.
        let queue_s = f64::from(info.rtt_us) / 1e6 - (c.rtt_ms + c.jitter_ms) / 1e3;
        let filled_by_rivals = c.rivals > 0 && queue_s * c.packets_per_second() > 4.0;
        if full {
            "capacity"
        } else if stopped(info.rwnd_limited_us, last.rwnd_limited_us) && !window_grows {
            if c.read_interval_ms > 0.0 {
                "slow_reader"
            } else {
                "receive_window"
            }
        } else if stopped(info.sndbuf_limited_us, last.sndbuf_limited_us)
            || c.sndbuf_bdp > 0.0 && drained
        {
            "send_buffer"
        } else if out_of_credit {
            "application_window"
        } else if drained && (c.bytes_per_write() > 0.0 || c.chunk_kb > 0.0 && !self.met_congestion)
        {
            "application"
        } else if !self.met_congestion && (c.rivals == 0 || info.snd_ssthresh == NO_SSTHRESH) {
            "slow_start"
        } else if c.bottleneck == Bottleneck::Policer {
            "policer"
        } else if c.loss_percent > 0.0 && !filled_by_rivals {
            "random_loss"
        } else {
            "capacity"
        }
    }

    /// The cause that held for longest.
    pub(super) fn longest(&self) -> &'static str {
        let c = self.conditions;
        let rate = self.last.bytes_acked as f64 / self.last_s;
        // A writer, a reader or a pacing cap sets the mean rate, whatever holds each burst.
        let ceilings = [
            (
                "application",
                c.bytes_per_write() * 1e3 / c.write_interval_ms,
            ),
            ("slow_reader", c.read_share * c.payload_per_second()),
            ("pacing_limit", c.pacing_share * c.payload_per_second()),
        ];
        let reached = ceilings
            .into_iter()
            .filter(|&(_, ceiling)| ceiling > 0.0 && rate >= CEILING_SHARE * ceiling)
            .min_by(|a, b| a.1.total_cmp(&b.1));
        let by_time = self.seconds.iter().max_by(|a, b| a.1.total_cmp(b.1));
        match (reached, by_time) {
            (Some((cause, _)), _) | (None, Some((&cause, _))) => cause,
            (None, None) => "slow_start",
        }
    }
}
