//! What ordinary captures do to a tracker.

mod script;

use script::{MSS, Script};
use whichcca_capture::Flags;
use whichcca_flow::Direction;

#[test]
fn the_syn_ack_that_the_client_acknowledged_is_followed() {
    let mut script = Script::default();
    script.syn(0.0);
    script.syn_ack(10.0).segment.seq = 900_000;
    script.syn_ack(11.0);
    script.syn_ack(12.0).segment.seq = 3_000_000_000;
    script.ack(13.0, 0);
    script.data(20.0, 0, 700);
    let sender = script.sender();
    assert_eq!(
        (sender.bytes, sender.missed_bytes, sender.retransmissions),
        (700, 0, 0)
    );
}

#[test]
fn roles_come_from_the_flags_when_the_handshake_is_out_of_order() {
    let mut script = Script {
        client: script::endpoint(1, 20),
        ..Script::default()
    };
    script.syn_ack(10.0);
    script.ack(11.0, 0);
    script.syn(0.0);
    script.data(20.0, 0, 700);
    let connections = script.run();
    assert!(
        matches!(&connections[..], [only] if only.client == script.client && only.end >= only.start)
    );
}

#[test]
fn a_clock_that_is_set_back_gives_no_negative_time() {
    let mut script = Script::bulk(0.0, 50.0, &[10; 10], false);
    script.lines[100..]
        .iter_mut()
        .for_each(|line| line.segment.time -= 3_600_000_000_000 / 10);
    let sender = script.sender();
    assert!((0.4..0.5).contains(&sender.duration().unwrap()));
    assert!(sender.rtt.unwrap().min >= 0.0 && sender.steps.iter().all(|step| step.duration > 0.0));
}

#[test]
fn packets_captured_twice_change_only_the_counts() {
    for (ip_ids, stamped) in [(true, false), (true, true), (false, true), (false, false)] {
        let mut once = Script::bulk(0.0, 50.0, &[10, 11, 12, 13, 14, 15], stamped);
        once.lines
            .iter_mut()
            .filter(|_| !ip_ids)
            .for_each(|line| line.segment.ip_id = None);
        let mut twice = once.clone();
        twice.lines = once
            .lines
            .iter()
            .flat_map(|line| [line.clone(), line.clone()])
            .collect();
        let (once, twice) = (once.sender(), twice.sender());
        assert_eq!(
            (twice.packets, twice.payload_bytes),
            (2 * once.packets, 2 * once.payload_bytes)
        );
        assert!(twice.duplicates >= once.packets - 1);
        assert_eq!(
            (twice.rtt, twice.retransmissions, twice.steps),
            (once.rtt, 0, once.steps)
        );
    }
}

#[test]
fn a_copy_from_behind_a_queue_is_a_duplicate_and_a_true_resend_still_counts() {
    let mut script = Script::opened(0.0, 100.0);
    for segment in 0..40 {
        script.data(f64::from(segment), segment * MSS, MSS);
    }
    script.copy(3, 45.0);
    script.data(150.0, 0, MSS);
    let sender = script.sender();
    assert_eq!((sender.duplicates, sender.retransmissions), (1, 1));
}

#[test]
fn downstream_of_a_loss_the_delay_tells_a_resend_from_reordering() {
    let filled_after = |ms: f64| {
        let mut script = Script::opened(50.0, 0.0);
        script.data(50.0, 0, MSS);
        script.data(51.0, 2 * MSS, MSS);
        script.data(51.0 + ms, MSS, MSS);
        let sender = script.sender();
        (
            sender.reordered,
            sender.retransmissions,
            sender.missed_bytes,
        )
    };
    assert_eq!(filled_after(2.0), (1, 0, 0));
    assert_eq!(filled_after(55.0), (0, 1, 0));
}

#[test]
fn data_that_only_the_capture_missed_is_no_loss() {
    let mut script = Script::bulk(0.0, 50.0, &[10; 5], false);
    script.lines.retain(|line| {
        line.segment.seq != script.server_isn + 1 + 17 * MSS || line.segment.payload == 0
    });
    let sender = script.sender();
    assert_eq!(
        (sender.bytes, sender.missed_bytes, sender.retransmissions),
        (50_000, 1000, 0)
    );
}

#[test]
fn a_resend_after_silence_is_a_timeout_and_a_keep_alive_is_nothing() {
    let mut script = Script::opened(0.0, 20.0);
    script.data(0.0, 0, MSS);
    script.data(240.0, 0, MSS);
    script.ack(260.0, MSS);
    script.data(60_000.0, MSS - 1, 1);
    let sender = script.sender();
    assert_eq!((sender.retransmissions, sender.timeouts), (1, 1));
}

#[test]
fn only_a_new_sequence_number_starts_a_new_connection() {
    let mut script = Script::default();
    script.syn(0.0);
    script.syn(1000.0);
    script.syn_ack(1010.0);
    script.data(3_600_000.0, 0, 10).flags(Flags::FIN);
    script.ack(3_600_010.0, 11).flags(Flags::FIN);
    script.data(7_200_000.0, 0, 10).flags(Flags::FIN);
    assert_eq!(script.run().len(), 1);
    script.client_isn = 77_000_000;
    script.syn(7_300_000.0);
    assert_eq!(script.run().len(), 2);
}

#[test]
fn with_one_direction_the_other_has_no_measures() {
    let mut script = Script::bulk(50.0, 0.0, &[10; 8], true);
    script
        .lines
        .retain(|line| line.segment.src != script.client);
    let connection = script.run().remove(0);
    assert_eq!(connection.c2s, Direction::default());
    let sender = connection.s2c;
    assert_eq!(
        (sender.bytes, sender.acks_seen, sender.flight_max),
        (80_000, false, None)
    );
    assert!((sender.rtt.unwrap().min - 0.050).abs() < 1e-4 && sender.steps.len() >= 6);
}

#[test]
fn a_transfer_goes_on_past_the_wrap_and_past_4_gb() {
    let mut script = Script {
        server_isn: u32::MAX - 5,
        ..Script::default()
    };
    script.syn(0.0);
    script.syn_ack(1.0);
    for gigabyte in 0..6_u32 {
        script.data(
            f64::from(gigabyte + 1) * 1000.0,
            gigabyte.wrapping_mul(1 << 30),
            MSS,
        );
    }
    let sender = script.sender();
    assert_eq!(
        (sender.bytes, sender.retransmissions),
        ((5 << 30) + 1000, 0)
    );
}

#[test]
fn congestion_marks_and_their_echoes_are_counted() {
    let mut script = Script::opened(10.0, 0.0);
    script.lines[0].flags(Flags::ECE | Flags::CWR);
    script.data(10.0, 0, MSS).marked();
    script.ack(10.0, MSS).flags(Flags::ECE);
    let sender = script.sender();
    assert_eq!((sender.ecn_marks, sender.ecn_echoes), (1, 1));
}
