//! Flight, RTT and limits, from each place on the path.

mod script;

use script::{MSS, Script, settings};
use whichcca_capture::Flags;
use whichcca_flow::{Basis, Direction, Limit, Vantage, cuts};

fn flights(sender: &Direction) -> Vec<u32> {
    sender
        .steps
        .iter()
        .map(|step| step.flight as u32 / MSS)
        .collect()
}

fn rtt_ms(sender: &Direction) -> f64 {
    sender.rtt.unwrap().min * 1e3
}

#[test]
fn the_window_and_the_rtt_are_the_same_from_every_place() {
    let windows: Vec<u32> = (10..30).collect();
    let places = [
        (0.0, 50.0, Vantage::Sender),
        (20.0, 30.0, Vantage::Middle),
        (50.0, 0.0, Vantage::Receiver),
    ];
    for (up, down, vantage) in places {
        for stamped in [true, false] {
            let sender = Script::bulk(up, down, &windows, stamped).sender();
            assert_eq!(sender.vantage, Some(vantage));
            assert!(
                (rtt_ms(&sender) - 50.0).abs() < 0.01,
                "{vantage:?} {stamped}"
            );
            assert_eq!(
                sender.steps[5].basis,
                if stamped {
                    Basis::Timestamps
                } else {
                    Basis::Fixed
                }
            );
            assert!(sender.steps.len() >= 18);
            for (flight, window) in flights(&sender).iter().zip(&windows) {
                assert!(
                    flight.abs_diff(*window) <= 1,
                    "{vantage:?} {stamped}: {:?}",
                    flights(&sender)
                );
            }
        }
    }
}

#[test]
fn timestamps_give_the_rtt_without_a_handshake() {
    let mut script = Script::bulk(40.0, 0.0, &[10; 12], true);
    script.lines.drain(..30);
    let sender = script.sender();
    assert!((rtt_ms(&sender) - 40.0).abs() < 0.2);
    assert_eq!(sender.initial_window, None);
}

#[test]
fn an_rtt_that_nothing_shows_is_absent_and_not_zero() {
    let mut script = Script::bulk(40.0, 0.0, &[10; 12], false);
    script.lines.drain(..30);
    let sender = script.sender();
    assert_eq!(
        (sender.rtt, sender.vantage, sender.flight_max),
        (None, None, None)
    );
}

#[test]
fn the_initial_window_and_the_segment_size_are_read_off() {
    let sender = Script::bulk(0.0, 50.0, &[10, 10, 20], false).sender();
    assert_eq!(
        (sender.initial_window, sender.segment_size),
        (Some(10), Some(MSS))
    );
}

#[test]
fn offloaded_packets_count_as_their_segments() {
    let mut script = Script::default();
    let mut offset = 0;
    for (index, segments) in [2, 10, 3, 45, 7].into_iter().enumerate() {
        script
            .data(index as f64, offset, segments * 1448)
            .flags(Flags::PSH);
        offset += segments * 1448;
    }
    let connection = script.run().remove(0);
    assert_eq!(connection.s2c.segment_size, Some(1448));
}

#[test]
fn a_pause_of_the_application_is_no_rtt_and_is_its_own_limit() {
    let mut script = Script::opened(0.0, 30.0);
    for chunk in 0..20 {
        let (ms, offset) = (f64::from(chunk) * 500.0, chunk * 1500);
        let known = if chunk == 0 { 0 } else { chunk * 500 - 470 };
        script.data(ms, offset, MSS).stamps(chunk * 500, known);
        script
            .data(ms, offset + MSS, 500)
            .stamps(chunk * 500, known)
            .flags(Flags::PSH);
        script
            .ack(ms + 30.0, offset + 1500)
            .stamps(chunk * 500 + 30, chunk * 500);
    }
    let sender = script.sender();
    assert!((sender.rtt.unwrap().p95 - 0.030).abs() < 1e-4);
    assert_eq!(sender.limits.unwrap().main(), Some(Limit::Application));
}

#[test]
fn a_full_receive_window_is_the_receivers_limit() {
    let limit = |window: u16, handshake: bool| {
        let mut script = Script::bulk(0.0, 50.0, &[16; 30], true);
        script
            .lines
            .iter_mut()
            .for_each(|line| line.segment.window = window);
        script.lines.drain(..if handshake { 0 } else { 3 });
        script.sender().limits.unwrap().main()
    };
    assert_eq!(limit(125, true), Some(Limit::Receiver));
    assert_eq!(limit(1250, true), Some(Limit::Network));
    // Without the handshake, a flight that stops right at a multiple of the field proves its scale.
    assert_eq!(limit(125, false), Some(Limit::Receiver));
    assert_eq!(limit(135, false), None);
    assert_eq!(limit(60_000, false), Some(Limit::Network));
}

/// Ten rounds of 20 segments, the loss of the next segment, and rounds of 14.
fn cut_by_a_loss(with_sack: bool) -> Direction {
    let mut script = Script::bulk(0.0, 50.0, &[20; 10], false);
    let (lost, high) = (200 * MSS, 220 * MSS);
    for segment in 0..20 {
        script.data(505.0 + f64::from(segment) * 0.1, lost + segment * MSS, MSS);
    }
    for segment in 2..=20 {
        let line = script.ack(555.0 + f64::from(segment) * 0.01, lost);
        if with_sack {
            line.sack(MSS, segment * MSS);
        }
    }
    script.data(556.0, lost, MSS);
    let mut sent = high;
    for round in 0..6 {
        let ms = 556.0 + f64::from(round) * 50.0;
        for _ in 0..14 {
            script.data(ms, sent, MSS);
            sent += MSS;
        }
        script.ack(ms + 50.0, sent);
    }
    script.sender()
}

#[test]
fn a_cut_is_measured_across_recovery_with_or_without_sack() {
    for with_sack in [true, false] {
        let sender = cut_by_a_loss(with_sack);
        assert_eq!(
            (sender.retransmissions, sender.loss_events, sender.timeouts),
            (1, 1, 0)
        );
        assert!(
            flights(&sender).iter().all(|&flight| flight <= 20),
            "{:?}",
            flights(&sender)
        );
        let found = cuts(&sender.steps);
        assert!(
            matches!(found[..], [cut] if cut.clean && (cut.ratio() - 0.7).abs() < 0.01),
            "{found:?}"
        );
        assert!(
            sender.rtt.unwrap().p95 < 0.053,
            "an ACK that waited for the repair was timed"
        );
    }
}

#[test]
fn a_long_flow_keeps_a_bounded_number_of_steps_over_its_whole_length() {
    let script = Script::bulk(0.0, 10.0, &[2; 3000], false);
    let sender = script
        .run_with(settings(|it| it.max_steps = 1024))
        .remove(0)
        .s2c;
    assert!(sender.rounds >= 2990 && sender.steps.len() <= 1024);
    assert!(sender.steps.last().unwrap().index > 2000);
}

#[test]
fn intervals_add_up_to_the_payload() {
    let script = Script::bulk(49.9, 0.1, &[10; 20], true);
    let sender = script
        .run_with(settings(|it| it.intervals = true))
        .remove(0)
        .s2c;
    assert_eq!(
        sender
            .intervals
            .iter()
            .map(|interval| interval.bytes)
            .sum::<u64>(),
        sender.payload_bytes
    );
    let interval = sender.intervals[3];
    assert_eq!((interval.flight, interval.window), (10_000, 30_000 << 7));
    assert!((interval.rtt().unwrap() - 0.050).abs() < 1e-3 && interval.ack_rtt().unwrap() < 1e-3);
}
