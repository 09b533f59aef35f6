//! The `tc` commands that make a path out of conditions.
//!
//! | host | data, leaving by `down` | ACKs, leaving by `up` |
//! |---|---|---|
//! | sender | `fq` | |
//! | near | the delay before the middle tap | |
//! | narrow | the bottleneck | |
//! | far | the policer on arrival; loss, jitter, reordering, batches | the rest of the delay; loss, batches |
//! | receiver | | thinning |
//!
//! A capture shows only the round trip on each side of its tap, and not the delay of each direction.
//! So each side has its whole delay in one direction, which halves the timers. No delay shares a
//! hop with the bottleneck, where it would add to the buffer.

use super::network::Host;
use crate::scenario::{self, Bottleneck, Conditions};

/// Far more packets than any path holds.
const NO_LIMIT: u32 = 1_000_000;

/// A queue discipline on one host, as the `tc` commands that add and remove it.
pub(super) struct Queue {
    pub host: Host,
    pub add: String,
    pub remove: String,
}

fn root(host: Host, device: &str, qdisc: &str) -> Queue {
    Queue {
        host,
        add: format!("qdisc add dev {device} root handle 1: {qdisc}"),
        remove: format!("qdisc del dev {device} root"),
    }
}

fn bits(mbps: f64) -> String {
    format!("{:.0}bit", mbps * 1e6)
}

fn time(ms: f64) -> String {
    format!("{:.0}us", ms * 1e3)
}

/// netem's options for slots as far apart as the bottleneck's, each of at most `packets`.
fn slots(c: &Conditions, packets: u32) -> String {
    let slot = time((1e3 * f64::from(c.slot_packets()) / c.packets_per_second()).max(1e-3));
    // Any limit in bytes puts the guest's slots on a fixed clock.
    let on_ticks = if c.bottleneck == Bottleneck::Ticks {
        " bytes 1000000000"
    } else {
        ""
    };
    format!(" slot {slot} {slot} packets {packets}{on_ticks}")
}

fn batches(ms: f64) -> String {
    if ms > 0.0 {
        format!(" slot {} {}", time(ms * 0.5), time(ms * 1.5))
    } else {
        String::new()
    }
}

/// A bucket of little more than a packet makes `tbf` a plain link. The excess makes up for late
/// timers, and for `tc` rounding the bucket to microseconds.
fn link_bucket(c: &Conditions, mbps: f64) -> u32 {
    c.packet_bytes() + 64 + (mbps * 0.5) as u32
}

/// `tbf` hands its limit to a FIFO beneath it, so the unit is that queue's.
fn fifo_limit(c: &Conditions) -> u32 {
    c.buffer_packets()
        .saturating_mul(if c.buffer_counts_packets {
            1
        } else {
            c.packet_bytes()
        })
}

fn link(c: &Conditions, mbps: f64, limit: u32) -> String {
    format!(
        "tbf rate {} burst {} limit {limit}",
        bits(mbps),
        link_bucket(c, mbps)
    )
}

/// The command that gives the bottleneck link another rate.
pub(super) fn change_rate(c: &Conditions, mbps: f64) -> String {
    format!(
        "qdisc change dev down root handle 1: {}",
        link(c, mbps, fifo_limit(c))
    )
}

fn discipline(c: &Conditions) -> String {
    let (packets, size) = (c.buffer_packets(), c.packet_bytes());
    let ecn = if c.ecn { "ecn" } else { "noecn" };
    let target_ms = c.codel_target_ms();
    let mut codel = format!(
        "limit {packets} target {} interval {} {ecn}",
        time(target_ms),
        time(95.0 + target_ms)
    );
    if c.mark_ms > 0.0 {
        codel += &format!(" ce_threshold {}", time(c.mark_ms));
    }
    match c.queue {
        scenario::Queue::Droptail if c.buffer_counts_packets => format!("pfifo limit {packets}"),
        scenario::Queue::Droptail => format!("bfifo limit {}", fifo_limit(c)),
        scenario::Queue::FqCodel => format!("fq_codel {codel} quantum {}", size.max(256)),
        scenario::Queue::Codel => format!("codel {codel}"),
        scenario::Queue::Pie => format!("pie limit {packets} {ecn}"),
        scenario::Queue::Red => {
            // The proportions that tc-red(8) advises.
            // The kernel refuses thresholds that overflow its fixed-point average.
            let min = (packets / 4).min(400_000 / size).clamp(2, 250);
            format!(
                "red limit {} min {} max {} avpkt {size} burst {} probability 0.1 bandwidth {} {}",
                4 * min * size,
                min * size,
                3 * min * size,
                5 * min / 3 + 1,
                bits(c.rate_mbps),
                if c.ecn { "ecn" } else { "" }
            )
        }
    }
}

fn bottleneck(c: &Conditions) -> Vec<Queue> {
    let (rate, peak) = (bits(c.rate_mbps), c.rate_mbps * c.peak_ratio);
    let narrow = |qdisc: String| root(Host::Narrow, "down", &qdisc);
    let queued = |tbf| {
        narrow(format!(
            "{tbf}\nqdisc add dev down parent 1:1 {}",
            discipline(c)
        ))
    };
    match c.bottleneck {
        Bottleneck::Link => vec![queued(link(c, c.rate_mbps, fifo_limit(c)))],
        Bottleneck::Shaper => {
            let (burst, mtu) = (c.burst_bytes(), link_bucket(c, peak));
            vec![queued(format!(
                "tbf rate {rate} burst {burst} peakrate {} mtu {mtu} limit {}",
                bits(peak),
                fifo_limit(c)
            ))]
        }
        Bottleneck::Slots | Bottleneck::Ticks => {
            let packets = c.slot_packets();
            let limit = c.buffer_packets().max(packets);
            vec![narrow(format!("netem limit {limit}{}", slots(c, packets)))]
        }
        Bottleneck::Policer => {
            let police = format!(
                "police rate {rate} burst {} mtu 10000 drop",
                c.burst_bytes()
            );
            let policer = Queue {
                host: Host::Far,
                add: format!(
                    "qdisc add dev up ingress\nfilter add dev up parent ffff: matchall action {police}"
                ),
                remove: "qdisc del dev up ingress".into(),
            };
            vec![narrow(link(c, peak, 1000 * c.packet_bytes())), policer]
        }
    }
}

pub(super) fn for_conditions(c: &Conditions) -> Vec<Queue> {
    let mut queues = bottleneck(c);
    let netem = |host, device, options: &str| {
        root(host, device, &format!("netem limit {NO_LIMIT}{options}"))
    };
    if c.fq {
        queues.push(root(Host::Sender, "down", "fq"));
    }

    // netem reorders by letting a packet skip a delay, which comes out of the RTT.
    let skipped_ms = c.reorder_skips_ms();
    let mut data = batches(c.batch_ms);
    if skipped_ms + c.jitter_ms > 0.0 {
        // A rate makes netem keep the order of packets that it delays unequally.
        let (mean, spread) = (
            time(skipped_ms + c.jitter_ms / 2.0),
            time(c.jitter_ms / 2.0),
        );
        data += &format!(" delay {mean} {spread} rate 100gbit");
    }
    if skipped_ms > 0.0 {
        data += &format!(" reorder {}%", c.reorder_percent);
    }
    if c.loss_percent > 0.0 && c.loss_burst > 1.0 {
        // Gilbert's model: the chances of entering and of leaving a run of losses.
        let leave = 100.0 / c.loss_burst;
        data += &format!(
            " loss gemodel {}% {leave}%",
            leave * c.loss_percent / (100.0 - c.loss_percent)
        );
    } else if c.loss_percent > 0.0 {
        data += &format!(" loss {}%", c.loss_percent);
    }
    if !data.is_empty() {
        queues.push(netem(Host::Far, "down", &data));
    }

    let before_ms = (c.rtt_ms - skipped_ms) * c.tap_position;
    queues.push(netem(
        Host::Near,
        "down",
        &format!(" delay {}", time(before_ms)),
    ));
    let after = time(c.rtt_ms - skipped_ms - before_ms);
    let acks = format!(
        " delay {after} loss {}%{}",
        c.ack_loss_percent,
        if c.bottleneck == Bottleneck::Ticks {
            slots(c, NO_LIMIT)
        } else {
            batches(c.ack_batch_ms)
        }
    );
    queues.push(netem(Host::Far, "up", &acks));
    if c.ack_thinning > 0.0 {
        let mbps = c.packets_per_second() / c.ack_thinning * f64::from(c.header_bytes()) * 8e-6;
        let cake = format!(
            "cake bandwidth {} besteffort flows ack-filter-aggressive",
            bits(mbps.max(0.002))
        );
        queues.push(root(Host::Receiver, "up", &cake));
    }
    queues
}
