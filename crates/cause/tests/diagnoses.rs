//! Lab transfers whose causes and settings are in `captures/scenario.toml`, from both ends.

use std::ops::ControlFlow;

use whichcca_capture::{Reader, Segment};
use whichcca_cause::{Cause, Diagnosis, Side, diagnose, diagnose_parallel};
use whichcca_flow::{Connection, Direction, Settings, Tracker};

fn sender(suite: &str, tap: &str) -> Direction {
    let path = format!(
        "{}/tests/captures/{suite}.{tap}.pcap.xz",
        env!("CARGO_MANIFEST_DIR")
    );
    let mut tracker = Tracker::new(Settings::default());
    let mut senders = Vec::new();
    let mut done = |connection: Connection| senders.push(connection.s2c);
    let push = |segment: &Segment<'_>| {
        tracker.push(segment, &mut done);
        ControlFlow::Continue(())
    };
    Reader::new().read_path(path.as_ref(), push).unwrap();
    tracker.finish(&mut done);
    senders.pop().unwrap()
}

fn from_both_ends(suite: &str) -> [Diagnosis; 2] {
    ["sender", "receiver"].map(|tap| diagnose(&sender(suite, tap)))
}

fn held_share(diagnosis: &Diagnosis) -> f64 {
    diagnosis.held.iter().filter(|&&held| held).count() as f64 / diagnosis.held.len() as f64
}

#[test]
fn each_cause_is_found_and_only_a_hosts_limit_holds_the_steps() {
    for cause in Cause::ALL {
        for diagnosis in from_both_ends(cause.name()) {
            let finding = diagnosis.finding;
            assert_eq!(
                (finding.cause, finding.side),
                (Some(cause), Some(cause.side()))
            );
            assert!(finding.share(cause) > Some(0.7), "{finding:?}");
            let total: f64 = Side::ALL
                .iter()
                .filter_map(|&side| finding.side_share(side))
                .sum();
            assert!((total - 1.0).abs() < 1e-3, "{finding:?}");
            let expected = if cause.side() == Side::Network {
                0.0..=0.1
            } else {
                0.8..=1.0
            };
            assert!(expected.contains(&held_share(&diagnosis)), "{cause:?}");
        }
    }
}

#[test]
fn the_steady_windows_of_bbr_and_vegas_are_their_own() {
    for diagnosis in ["bbr", "vegas"].into_iter().flat_map(from_both_ends) {
        assert_eq!(diagnosis.finding.cause, Some(Cause::Capacity));
        assert_eq!(diagnosis.finding.advice(), None);
        assert_eq!(held_share(&diagnosis), 0.0);
    }
}

#[test]
fn a_policers_rate_and_burst_are_measured() {
    for diagnosis in from_both_ends("policer") {
        let policer = diagnosis.finding.explanation.unwrap().policer.unwrap();
        assert!((1.9e6..2.1e6).contains(&policer.rate), "{policer:?}");
        assert!((90e3..110e3).contains(&policer.burst), "{policer:?}");
    }
}

#[test]
fn advice_names_the_machine_and_the_setting() {
    for (suite, words) in [
        ("bufferbloat", ["bufferbloat", "fq_codel"]),
        ("receive_window", ["on the receiver", "tcp_rmem"]),
        ("unscaled", ["window scaling is off", "at 150 ms"]),
        ("send_buffer", ["on the sender", "tcp_wmem"]),
        ("pacing_limit", ["on the sender", "1.9 Mbit/s"]),
        ("slow_reader", ["on the receiver", "reads only 1.6 Mbit/s"]),
    ] {
        for diagnosis in from_both_ends(suite) {
            let advice = diagnosis.finding.advice().unwrap();
            assert!(words.iter().all(|word| advice.contains(word)), "{advice}");
            assert!(
                suite != "slow_reader" || !advice.contains("buffer"),
                "{advice}"
            );
        }
    }
}

#[test]
fn the_advised_window_fills_the_path() {
    for (suite, path_bytes) in [
        ("receive_window", 57e3),
        ("unscaled", 359e3),
        ("send_buffer", 359e3),
    ] {
        for diagnosis in from_both_ends(suite) {
            let window = diagnosis
                .finding
                .explanation
                .unwrap()
                .window_needed()
                .unwrap();
            assert!(
                (0.8..2.5).contains(&(window / path_bytes)),
                "{suite}: {window}"
            );
        }
    }
}

#[test]
fn only_streams_that_the_network_held_at_the_same_time_get_a_total() {
    let (full, held) = (
        sender("capacity", "sender"),
        sender("receive_window", "sender"),
    );
    let (mut later, mut small) = (full.clone(), held);
    let (first, last) = full.data_span.unwrap();
    later.data_span = Some((last, 2 * last - first));
    small.data_span = full.data_span;
    let found = diagnose_parallel(&[&full, &later, &small, &full]);
    let parallel: Vec<_> = found
        .iter()
        .map(|it| it.finding.explanation.unwrap().parallel)
        .collect();
    assert_eq!(parallel[1..3], [None, None]);
    assert_eq!(parallel[0], parallel[3]);
    assert_eq!(parallel[0].unwrap().streams, 2);
    assert_eq!(parallel[0].unwrap().rate, 2.0 * full.goodput().unwrap());
}

#[test]
fn without_acks_or_with_gaps_in_the_capture_no_side_is_blamed() {
    let mut one_sided = sender("send_buffer", "sender");
    let mut gappy = one_sided.clone();
    one_sided.acks_seen = false;
    gappy.steps.iter_mut().for_each(|step| step.missing = true);
    for finding in [one_sided, gappy].map(|sender| diagnose(&sender).finding) {
        assert_eq!((finding.side, finding.advice()), (None, None));
        assert_eq!(finding.share(Cause::Capacity), None);
    }
}

#[test]
fn any_steps_give_sentences_with_finite_figures() {
    let senders = Cause::ALL.map(|cause| sender(cause.name(), "receiver"));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut sender = senders[rng.usize(..senders.len())].clone();
        let count = sender.steps.len();
        sender.steps.truncate(rng.usize(..=count));
        let damage = rng.f32();
        for step in &mut sender.steps {
            if rng.f32() < damage {
                *step = senders[rng.usize(..senders.len())].steps[rng.usize(..4)];
                let zeroed = [
                    &mut step.rtt,
                    &mut step.rtt_high,
                    &mut step.gap,
                    &mut step.outstanding,
                    &mut step.delivered,
                    &mut step.busy,
                ];
                *rng.choice(zeroed).unwrap() = 0.0;
                step.loss = rng.bool();
            }
        }
        for diagnosis in diagnose_parallel(&[&sender, &sender]) {
            assert_eq!(diagnosis.held.len(), sender.steps.len());
            let finding = diagnosis.finding;
            for sentence in finding.reason().into_iter().chain(finding.advice()) {
                assert!(
                    !sentence.contains("NaN") && !sentence.contains("inf "),
                    "{sentence}"
                );
            }
        }
    }
}
