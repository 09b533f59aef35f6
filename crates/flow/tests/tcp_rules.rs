//! The tracker believes only what TCP allows, and knows its special packets.

mod script;

use script::{MSS, Script};
use whichcca_capture::Flags;
use whichcca_flow::{CaptureFault, DataKind, Direction, Limit, PacketKind, Vantage};

/// MSS 1000 and SACK.
const WITH_SACK: &[u8] = &[2, 4, 0x03, 0xe8, 1, 1, 4, 2];

fn flights(sender: &Direction) -> Vec<f32> {
    sender.steps.iter().map(|step| step.flight).collect()
}

fn growing(up: f64, down: f64, stamped: bool) -> Script {
    Script::bulk(up, down, &(10..40).collect::<Vec<_>>(), stamped)
}

#[test]
fn an_ack_or_a_sack_block_for_data_never_sent_is_left_out() {
    let clean = growing(0.0, 50.0, true);
    let place = clean.ack_place(100);
    let (mut false_ack, mut false_sack) = (clean.clone(), clean.clone());
    false_ack.lines.insert(place, clean.lines[place].clone());
    false_ack.lines[place].segment.ack += 1_500_000_000;
    false_sack.lines[place].sack(5_000_000, 6_000_000);
    for sender in [false_ack.sender(), false_sack.sender()] {
        let clean = clean.sender();
        assert_eq!((sender.bytes, sender.rtt), (clean.bytes, clean.rtt));
        assert_eq!(flights(&sender), flights(&clean));
        assert!(sender.faults.iter().eq([CaptureFault::InvalidAcks]));
    }
}

#[test]
fn an_old_connections_answer_to_a_syn_is_left_out() {
    let mut script = Script::default();
    script.syn(0.0);
    let old = script.data(1.0, 2_000_000_000, 10);
    old.segment.ack = 1_500_000_000;
    script.syn(1000.0);
    script.syn_ack(1001.0);
    script.data(1010.0, 0, 700);
    let connection = script.run().remove(0);
    assert_eq!((connection.c2s.bytes, connection.s2c.bytes), (0, 700));
    assert_eq!(connection.s2c.packets, 3);
}

#[test]
fn only_the_receivers_mss_binds_the_sender() {
    let mut script = Script::bulk(0.0, 50.0, &[10, 10, 20], false);
    // The sender announces 900.
    script.lines[1].segment.options = &[2, 4, 0x03, 0x84, 1, 3, 3, 7];
    let sender = script.sender();
    assert_eq!(
        (sender.segment_size, sender.initial_window),
        (Some(MSS), Some(10))
    );
}

#[test]
fn echoes_that_stick_or_echo_nothing_give_way_to_the_acks() {
    let falsify: [fn(u32) -> u32; 3] = [
        |_| 1000,
        |echo| echo + 1_000_000,
        |echo| echo.wrapping_sub(1_000_000),
    ];
    for (falsify, (up, down)) in falsify
        .into_iter()
        .flat_map(|it| [(it, (0.0, 50.0)), (it, (50.0, 0.0))])
    {
        let mut script = Script::bulk(up, down, &[20; 60], true);
        for line in script.lines.iter_mut().filter(|it| it.segment.payload > 0) {
            let timestamps = line.segment.timestamps.as_mut().unwrap();
            timestamps.echo = falsify(timestamps.echo);
        }
        let sender = script.sender();
        assert!(sender.steps.len() > 20, "{up} {:?}", flights(&sender));
        let later = &flights(&sender)[sender.steps.len() - 20..];
        assert!(
            later.iter().all(|it| (19e3..=21e3).contains(it)),
            "{up} {later:?}"
        );
        assert!(sender.faults.contains(CaptureFault::InvalidTimestamps));
    }
}

#[test]
fn accurate_ecn_counts_marks_and_not_flags() {
    let mut script = Script::bulk(0.0, 50.0, &[10; 6], false);
    let first_marked = script.ack_place(25);
    script.lines[0].flags(Flags::CWR | Flags::ECE).segment.ae = true;
    script.lines[1].flags(Flags::CWR);
    for (place, line) in script.lines.iter_mut().enumerate().skip(3) {
        // The counter goes from 5 to 6.
        let low_bits = if place < first_marked {
            Flags::ECE
        } else {
            Flags::CWR
        };
        line.flags(low_bits).segment.ae = true;
    }
    let sender = script.sender();
    assert_eq!(sender.ecn_echoes, 1);
    let marked: f32 = sender.steps.iter().map(|it| it.marked * it.delivered).sum();
    assert!((marked - MSS as f32).abs() < 1.0);
}

#[test]
fn a_tail_loss_probe_is_a_retransmission_and_only_its_repeat_is_a_timeout() {
    let mut script = Script::opened(0.0, 20.0);
    (0..2).for_each(|place| script.lines[place].segment.options = WITH_SACK);
    script.data(0.0, 0, MSS);
    script.data(0.1, MSS, MSS);
    script.ack(20.0, MSS);
    script.data(260.0, MSS, MSS);
    let probed = script.sender();
    assert_eq!((probed.retransmissions, probed.timeouts), (1, 0));
    script.data(700.0, MSS, MSS);
    assert_eq!(script.sender().timeouts, 1);
}

#[test]
fn a_zero_window_and_its_probes_are_the_receivers_limit_and_no_loss() {
    let mut script = Script::opened(0.0, 20.0);
    for turn in 0..4 {
        let (ms, offset) = (f64::from(turn) * 2000.0, turn * (MSS + 1));
        script.data(ms, offset, MSS);
        for wait in [20.0, 320.0] {
            script.ack(ms + wait, offset + MSS).segment.window = 0;
            script.data(ms + wait + 280.0, offset + MSS, 1);
        }
        script.ack(ms + 1999.9, offset + MSS + 1);
    }
    let sender = script.sender();
    assert_eq!(
        (sender.retransmissions, sender.timeouts, sender.missed_bytes),
        (0, 0, 0)
    );
    assert_eq!(sender.limits.unwrap().main(), Some(Limit::Receiver));
}

#[test]
fn the_trace_tells_a_keep_alive_even_without_acks() {
    let mut script = Script::default();
    script.data(0.0, 0, MSS);
    script.data(45_000.0, MSS - 1, 1);
    script.data(46_000.0, 0, MSS);
    let settings = script::settings(|it| it.trace = true);
    let trace = script.run_with(settings).remove(0).s2c.trace;
    let kinds = [DataKind::New, DataKind::KeepAlive, DataKind::Retransmission];
    assert!(
        trace
            .iter()
            .map(|it| it.kind)
            .eq(kinds.map(PacketKind::Data))
    );
}

#[test]
fn the_initial_window_is_counted_after_a_tls_handshake_and_behind_a_short_segment() {
    let mut script = Script::opened(0.0, 50.0);
    script.data(0.0, 0, MSS);
    script.data(0.0, MSS, 700).flags(Flags::PSH);
    script.ack(50.0, 1700);
    script.data(51.0, 1700, 300).flags(Flags::PSH);
    for segment in 2..11 {
        script.data(51.1, segment * MSS, MSS);
    }
    script.ack(101.0, 2 * MSS);
    script.data(101.1, 11 * MSS, MSS);
    assert_eq!(script.sender().initial_window, Some(10));
}

#[test]
fn without_a_handshake_or_options_only_a_capture_at_the_sender_is_placed_there() {
    let bare = |up: f64, down: f64| {
        // Rounds of different lengths, as a queue makes them.
        let mut script = Script::default();
        let mut ms = 0.0;
        for round in 0..30 {
            let queue = f64::from(round % 2) * 40.0;
            script.data(ms, 2 * round * MSS, 2 * MSS);
            script.ack(ms + down + queue * down / 50.0, 2 * (round + 1) * MSS);
            ms += up + down + queue;
        }
        script.sender()
    };
    let sender = bare(0.05, 50.0);
    assert_eq!(sender.vantage, Some(Vantage::Sender));
    assert!((sender.rtt.unwrap().min - 0.05).abs() < 1e-4);
    for sender in [bare(20.0, 30.0), bare(50.0, 0.05)] {
        assert_eq!((sender.vantage, sender.rtt), (None, None));
    }
}

#[test]
fn duplicate_acks_without_sack_count_as_delivered() {
    let mut script = Script::bulk(0.0, 50.0, &[20; 4], false);
    let (lost, mut high) = (80 * MSS, 100 * MSS);
    for segment in 0..20 {
        script.data(205.0 + f64::from(segment), lost + segment * MSS, MSS);
    }
    // Every second duplicate ACK releases a segment.
    for duplicate in 1..20 {
        let ms = 255.0 + f64::from(duplicate);
        script.ack(ms, lost);
        if duplicate == 3 {
            script.data(ms, lost, MSS);
        } else if duplicate % 2 == 1 {
            script.data(ms, high, MSS);
            high += MSS;
        }
    }
    script.ack(308.0, 100 * MSS);
    script.data(308.0, high, MSS);
    let step = *script.sender().steps.last().unwrap();
    assert!(step.loss && step.flight_seen, "{step:?}");
    assert!(
        step.flight <= 20e3 && (9e3..=11e3).contains(&step.flight_low),
        "{step:?}"
    );
}

#[test]
fn small_writes_without_an_mss_are_the_applications_limit() {
    let mut script = Script::default();
    for turn in 0..50 {
        script
            .data(f64::from(turn) * 10.0, turn * 12, 12)
            .flags(Flags::PSH);
        script.ack(f64::from(turn) * 10.0 + 3.0, (turn + 1) * 12);
    }
    let sender = script.sender();
    assert_eq!(sender.segment_size, None);
    assert_eq!(sender.limits.unwrap().main(), Some(Limit::Application));
}
