//! Drawn implementations use the link as their algorithms should.

use fastrand::Rng;

use super::Sender;
use crate::dataset::Recording;
use crate::scenario::Scenario;
use crate::sim;

/// The share of the link's capacity that each of twelve drawn implementations of `algorithm` used.
fn link_use(algorithm: &str, conditions: &str) -> Vec<f64> {
    let text = format!(
        "version = 1\n[[suite]]\nname = 'test'\ncount = 12\nstack = 'own'\nalgorithms = ['{algorithm}']\n\
         [suite.conditions]\nrate_mbps = 4\nrtt_ms = 40\nduration_s = 30\noffload = [true, false]\n{conditions}"
    );
    let recording = Recording {
        taps: [].into(),
        truth: false,
    };
    let transfers = Scenario::parse(&text)
        .unwrap()
        .transfers(1, None, &[])
        .unwrap();
    let share = |transfer: &crate::Transfer| {
        let c = &transfer.conditions;
        let sender = Sender::new(algorithm, c, Rng::with_seed(transfer.seed)).unwrap();
        let outcome = sim::run(transfer, Box::new(sender), ".".as_ref(), &recording).unwrap();
        outcome.kernel_bytes_acked as f64 / (c.payload_per_second() * c.duration_s)
    };
    transfers.iter().map(share).collect()
}

fn assert_within(shares: Vec<f64>, range: std::ops::Range<f64>, what: &str) {
    assert!(
        shares.iter().all(|share| range.contains(share)),
        "{what}: {shares:.2?}"
    );
}

/// A drawn implementation may be a poor one, which recovers slowly or cuts too deep. None may stall.
fn assert_fill(mut shares: Vec<f64>, what: &str) {
    shares.sort_by(f64::total_cmp);
    assert!(shares[0] > 0.4 && shares[2] > 0.8, "{what}: {shares:.2?}");
}

#[test]
fn nearly_every_implementation_fills_a_clean_link() {
    for algorithm in [
        "reno", "cubic", "vegas", "bbr", "bbr3", "ledbat", "compound",
    ] {
        assert_fill(link_use(algorithm, "buffer_bdp = 2"), algorithm);
    }
    assert_fill(link_use("reno", "sack = false\nbuffer_bdp = 2"), "no SACK");
}

#[test]
fn dctcp_fills_a_link_behind_a_shallow_marking_threshold() {
    let marks = "ecn = true\nqueue = 'codel'\nmark_ms = 8\nbuffer_bdp = 8";
    assert_fill(link_use("dctcp", marks), "dctcp");
}

#[test]
fn random_loss_holds_reno_down_and_not_bbr() {
    assert_within(link_use("reno", "loss_percent = 4"), 0.1..0.55, "reno");
    assert_within(link_use("bbr", "loss_percent = 4"), 0.6..1.0, "bbr");
}

#[test]
fn a_sender_keeps_to_its_windows_and_caps() {
    for limit in [
        "rwnd_bdp = 0.5",
        "pacing_share = 0.5",
        "write_share = 0.5",
        "read_share = 0.5\nread_interval_ms = 20\nrwnd_bdp = 2",
    ] {
        assert_within(link_use("cubic", limit), 0.35..0.52, limit);
    }
}
