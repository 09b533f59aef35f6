//! Every condition of a transfer, with its unit, default and limits.

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, Serialize};

use super::KernelName;

/// The kind of bottleneck.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bottleneck {
    /// A link with a queue.
    Link,
    /// A link that delivers `slot_bytes` at a time.
    Slots,
    /// The same at the ticks of a fixed clock, which ACKs wait for too, as in trace-driven emulators.
    Ticks,
    /// A token bucket with a queue, behind a faster link.
    Shaper,
    /// A token bucket without a queue, behind a faster link.
    Policer,
}

/// The bottleneck's queue discipline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "these are tc's names")]
pub enum Queue {
    Droptail,
    FqCodel,
    Codel,
    Pie,
    Red,
}

/// Reads a count. A range draws fractions, which are rounded to the nearest whole number.
fn whole<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    let value = f64::deserialize(from)?;
    if value >= 0.0 {
        Ok(value.round() as u32)
    } else {
        Err(serde::de::Error::custom("a count cannot be negative"))
    }
}

/// Defines [`Conditions`] from lines of the form `name: type = default, least..=most;`.
macro_rules! conditions {
    ($(#[doc = $doc:literal] $(#[serde($serde:meta)])? $name:ident: $type:ty = $default:expr $(, $min:literal..=$max:literal)?;)*) => {
        /// The drawn conditions of one transfer. Where 0 makes no sense as an amount, it means off.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Conditions {
            $(#[doc = $doc] $(#[serde($serde)])? pub $name: $type,)*
        }

        impl Default for Conditions {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Conditions {
            /// Each condition's name, limits and meaning.
            #[cfg(test)]
            const REFERENCE: &[(&str, &str, &str)] = &[
                $((stringify!($name), concat!($($min, " to ", $max)?), $doc.trim_ascii()),)*
            ];

            fn check_limits(&self) -> Result<()> {
                $($(ensure!(
                    (f64::from($min)..=f64::from($max)).contains(&f64::from(self.$name)),
                    "{} is {}, outside {} to {}", stringify!($name), self.$name, $min, $max
                );)?)*
                Ok(())
            }
        }
    };
}

conditions! {
    /// The guest's Linux version and tick rate.
    kernel: KernelName = KernelName::default();
    /// The bottleneck's rate, counting headers.
    rate_mbps: f64 = 10.0, 0.005..=10000;
    /// Sets the rate so that the path holds this many segments.
    bdp_segments: f64 = 0.0, 0..=100000;
    /// The round trip of the empty path.
    rtt_ms: f64 = 40.0, 0.02..=2000;
    /// Payload bytes in a full segment.
    #[serde(deserialize_with = "whole")] mss: u32 = 1448, 48..=9000;
    /// How long the transfer lasts at most.
    duration_s: f64 = 20.0, 0.01..=3600;
    /// Ends the transfer after this many 10^6 bytes.
    size_mb: f64 = 0.0, 0..=100000;
    /// Bounds the cost: shortens the transfer down to `min_duration_s`, then lowers the rate.
    #[serde(deserialize_with = "whole")] max_packets: u32 = 0;
    /// How far `max_packets` may shorten the transfer; at 0 it only lowers the rate.
    min_duration_s: f64 = 0.0, 0..=3600;
    /// `link`, `slots` (delivers `slot_bytes` at a time), `ticks` (on a clock that ACKs wait for too), `shaper` or `policer`.
    bottleneck: Bottleneck = Bottleneck::Link;
    /// What a `slots` or `ticks` bottleneck delivers at once.
    #[serde(deserialize_with = "whole")] slot_bytes: u32 = 1500, 1..=10000000;
    /// The bucket of a shaper or policer.
    burst_kb: f64 = 100.0, 1..=100000;
    /// Sets the bucket to this many seconds at the bottleneck's rate.
    burst_s: f64 = 0.0, 0..=600;
    /// How many times faster the link before a shaper or policer is.
    peak_ratio: f64 = 20.0, 1.1..=10000;
    /// The rate wanders between itself divided and multiplied by this (`link` only).
    rate_swing: f64 = 1.0, 1..=100;
    /// How often a wandering rate changes.
    rate_step_ms: f64 = 250.0, 10..=60000;
    /// `droptail`, `fq_codel`, `codel`, `pie` or `red` (`link` and `shaper` only).
    queue: Queue = Queue::Droptail;
    /// The buffer, in bandwidth-delay products.
    buffer_bdp: f64 = 1.0, 0..=1000;
    /// The buffer as a size, in place of `buffer_bdp`.
    buffer_kb: f64 = 0.0, 0..=200000;
    /// The least buffer, in full packets.
    #[serde(deserialize_with = "whole")] buffer_min_packets: u32 = 8, 1..=100000;
    /// A drop-tail queue counts packets, not bytes.
    buffer_counts_packets: bool = false;
    /// The ends negotiate ECN, and active queues mark in place of dropping.
    ecn: bool = false;
    /// `codel` and `fq_codel` also mark every packet that waited this long, as DCTCP expects.
    mark_ms: f64 = 0.0, 0..=1000;
    /// Random loss of data.
    loss_percent: f64 = 0.0, 0..=30;
    /// The mean number of packets in a run of random losses.
    loss_burst: f64 = 1.0, 1..=100;
    /// Random loss of ACKs.
    ack_loss_percent: f64 = 0.0, 0..=90;
    /// Data is delayed by up to this much more, and stays in order.
    jitter_ms: f64 = 0.0, 0..=1000;
    /// The share of data packets that overtake others.
    reorder_percent: f64 = 0.0, 0..=50;
    /// How much earlier they arrive; half the RTT at most.
    reorder_ms: f64 = 2.0, 0.01..=1000;
    /// Data is delivered in batches about this far apart, as on Wi-Fi.
    batch_ms: f64 = 0.0, 0..=1000;
    /// ACKs are delivered in batches about this far apart.
    ack_batch_ms: f64 = 0.0, 0..=1000;
    /// The return path carries one ACK for this many segments at full rate, and drops those made redundant.
    ack_thinning: f64 = 0.0, 0..=100;
    /// Other bulk flows through the bottleneck, each Cubic, BBR or Reno.
    #[serde(deserialize_with = "whole")] rivals: u32 = 0, 0..=32;
    /// Each rival starts up to this long before or after the transfer.
    rival_spread_s: f64 = 2.0, 0..=600;
    /// Rivals send and rest in turns of about this long.
    rival_turn_s: f64 = 0.0, 0..=600;
    /// The sender hands its interface packets of many segments (TSO).
    offload: bool = true;
    /// The sender's interface has the `fq` queue, which paces.
    fq: bool = false;
    /// The sender caps its rate (`SO_MAX_PACING_RATE`) at this share of the bottleneck's.
    pacing_share: f64 = 0.0, 0..=10;
    /// IPv6 in place of IPv4.
    ipv6: bool = false;
    /// TCP timestamps.
    timestamps: bool = true;
    /// Selective acknowledgements.
    sack: bool = true;
    /// The receiver offers window scaling.
    window_scaling: bool = true;
    /// The initial window, in segments.
    #[serde(deserialize_with = "whole")] initcwnd: u32 = 10, 1..=1000;
    /// Linux's `tcp_slow_start_after_idle`.
    slow_start_after_idle: bool = true;
    /// The client sends, not the server.
    upload: bool = false;
    /// The receiver asks for chunks of this size.
    chunk_kb: f64 = 0.0, 0..=1000000;
    /// Sets the chunk to this many seconds at the bottleneck's rate.
    chunk_s: f64 = 0.0, 0..=600;
    /// The pause between chunks; each is 0.5 to 1.5 times this.
    pause_s: f64 = 1.0, 0..=600;
    /// The application writes at this share of the bottleneck's rate.
    write_share: f64 = 0.0, 0..=10;
    /// How often it then writes.
    write_interval_ms: f64 = 40.0, 1..=10000;
    /// It writes this much each time, in place of `write_share`.
    #[serde(deserialize_with = "whole")] write_bytes: u32 = 0;
    /// Each write, and each wait after one, varies by up to this factor about the same mean.
    write_spread: f64 = 1.0, 1..=100;
    /// The sender leaves Nagle's algorithm on.
    nagle: bool = false;
    /// The sender may be only this many bandwidth-delay products ahead of the receiving application, as in HTTP/2 or sftp.
    credit_bdp: f64 = 0.0, 0..=1000;
    /// The receiver returns that credit in this many portions: 1 for block by block, 2 for HTTP/2, 64 for sftp.
    #[serde(deserialize_with = "whole")] credit_portions: u32 = 2, 1..=1000;
    /// A fixed send buffer, in bandwidth-delay products.
    sndbuf_bdp: f64 = 0.0, 0..=1000;
    /// A fixed receive window, in bandwidth-delay products; four segments at least.
    rwnd_bdp: f64 = 0.0, 0..=1000;
    /// A fixed receive window as a size.
    rwnd_kb: f64 = 0.0, 0..=1000000;
    /// Linux's usual, self-tuning socket buffers in place of ones too large to matter.
    autotune: bool = false;
    /// The receiving application reads only this often.
    read_interval_ms: f64 = 0.0, 0..=10000;
    /// It then reads at this share of the bottleneck's rate.
    read_share: f64 = 0.0, 0..=10;
    /// The receiver acknowledges every segment.
    quickack: bool = false;
    /// The receiver acknowledges only every so many segments in order.
    #[serde(deserialize_with = "whole")] segments_per_ack: u32 = 0, 0..=64;
    /// How long that receiver waits for the rest of them.
    #[serde(deserialize_with = "whole")] ack_delay_ms: u32 = 40, 1..=255;
    /// The receiver's interface merges segments (GRO), waiting up to this long.
    #[serde(deserialize_with = "whole")] gro_us: u32 = 0, 0..=100000;
    /// The share of the RTT that lies between the sender and the middle tap.
    tap_position: f64 = 0.5, 0..=1;
    /// The middle tap is after the bottleneck, not before it.
    tap_after_bottleneck: bool = false;
    /// The algorithm to change to; drawn again until it differs from the first.
    switch_to: String = String::new();
    /// When to change, in seconds from the connection's first packet.
    switch_at_s: f64 = 0.0, 0..=3600;
    /// QUIC: the client's stack, if it is not the server's.
    client: String = String::new();
    /// QUIC: after 100 packets, the client acknowledges every tenth or after a quarter of the RTT, as Chrome does. It needs the client `quiche`.
    ack_decimation: bool = false;
    /// QUIC: the client reads its socket this long after a datagram comes, and answers all that came by then at once.
    #[serde(deserialize_with = "whole")] read_batch_us: u32 = 0, 0..=100000;
    /// QUIC: the client asks for one to this many chunks at a time, as for the objects of a page.
    #[serde(deserialize_with = "whole")] chunks_at_once: u32 = 1, 1..=1000;
    /// QUIC: captures keep all of the server's data packets, not their first 128 bytes.
    whole_packets: bool = false;
}

/// Rounds to four significant digits, so that a label is short and yet is the exact value that ran.
pub(super) fn four_digits(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

impl Conditions {
    /// Works out the conditions that follow from others, and checks the limits.
    pub(super) fn resolve(&mut self) -> Result<()> {
        self.check_limits()?;
        let packet_megabits = f64::from(self.packet_bytes()) * 8e-6;
        if self.bdp_segments > 0.0 {
            self.rate_mbps = self.bdp_segments * packet_megabits / (self.rtt_ms / 1e3);
        }
        let budget_megabits = f64::from(self.max_packets) * packet_megabits;
        if self.max_packets > 0 && self.rate_mbps * self.duration_s > budget_megabits {
            if self.min_duration_s > 0.0 {
                let affordable = (budget_megabits / self.rate_mbps).max(self.min_duration_s);
                self.duration_s = four_digits(self.duration_s.min(affordable));
            }
            self.rate_mbps = self.rate_mbps.min(budget_megabits / self.duration_s);
        }
        self.rate_mbps = four_digits(self.rate_mbps);
        self.bdp_segments = four_digits(self.rate_mbps * self.rtt_ms / 1e3 / packet_megabits);
        if self.chunk_s > 0.0 {
            self.chunk_kb = four_digits(self.chunk_s * self.payload_per_second() / 1e3);
        }
        if self.burst_s > 0.0 {
            self.burst_kb = four_digits(self.burst_s * self.rate_mbps * 1e3 / 8.0).max(1.0);
        }
        ensure!(
            self.credit_bdp == 0.0 || self.chunk_kb == 0.0,
            "credit_bdp and chunks exclude each other"
        );
        ensure!(
            self.switch_to.is_empty() == (self.switch_at_s == 0.0),
            "switch_to and switch_at_s go together"
        );
        ensure!(
            self.read_share == 0.0 || self.read_interval_ms > 0.0,
            "read_share needs read_interval_ms"
        );
        ensure!(
            self.switch_at_s < self.duration_s,
            "switch_at_s must be before the transfer's end"
        );
        ensure!(
            self.rate_swing == 1.0 || self.bottleneck == Bottleneck::Link,
            "rate_swing needs the link bottleneck"
        );
        ensure!(
            self.queue == Queue::Droptail
                || matches!(self.bottleneck, Bottleneck::Link | Bottleneck::Shaper),
            "an active queue needs the link or shaper bottleneck"
        );
        self.check_limits()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_the_conditions_as_defined_here() {
        let defaults = toml::Table::try_from(Conditions::default()).unwrap();
        let row = |&(name, limits, meaning): &(&str, &str, &str)| {
            format!("| `{name}` | {} | {limits} | {meaning} |\n", defaults[name])
        };
        let table: String = Conditions::REFERENCE.iter().map(row).collect();
        let manual = include_str!("../../../../docs/lab.md").replace('\r', "");
        assert!(manual.contains(&table), "docs/lab.md should have:\n{table}");
    }
}
