//! The table stays within its limits, whatever it is given.

mod script;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use script::{MSS, Script, endpoint, settings};
use whichcca_capture::{Flags, Segment};
use whichcca_flow::{Batch, Connection, Evictions, Settings, Tracker};

/// The connections that left the table before the end, and the counts of evictions.
fn early(script: &Script, settings: Settings) -> (Vec<u16>, Evictions) {
    let mut ports = Vec::new();
    let mut tracker = Tracker::new(settings);
    for line in &script.lines {
        tracker.push(&line.segment, &mut |connection| {
            ports.push(connection.client.port)
        });
    }
    (ports, tracker.finish(&mut |_| {}))
}

#[test]
fn half_open_connections_go_first_and_are_counted() {
    let mut script = Script::opened(1.0, 1.0);
    for port in 1000..1100 {
        script.client = endpoint(1, port);
        script.syn(f64::from(port));
    }
    let (ports, evictions) = early(&script, settings(|it| it.max_connections = 20));
    assert_eq!(
        (evictions.half_open, evictions.idle),
        (ports.len() as u64, 0)
    );
    assert!(ports.len() >= 81 && !ports.contains(&40_000));
}

#[test]
fn past_the_memory_limit_the_longest_idle_go() {
    let mut script = Script::default();
    for packet in 0..70_000_u32 {
        script.client = endpoint(1, 1000 + (packet / 100) as u16);
        script.data(f64::from(packet), packet % 100 * MSS, MSS);
    }
    let (ports, evictions) = early(&script, settings(|it| it.max_bytes = 1 << 20));
    assert!(evictions.idle > 300 && ports.is_sorted() && ports[0] == 1000);
}

#[test]
fn small_connections_go_before_a_bulk_one_that_paused() {
    let mut script = Script::bulk(0.0, 50.0, &[20; 10], false);
    for port in 1000..1100 {
        script.client = endpoint(1, port);
        script.data(f64::from(port), 0, MSS);
    }
    let (ports, _) = early(&script, settings(|it| it.max_connections = 20));
    assert!(ports.len() >= 81 && !ports.contains(&40_000));
}

#[test]
fn steps_are_thinned_before_a_live_connection_is_split() {
    let mut script = Script::default();
    for round in 0..2000 {
        for port in 1000..1040 {
            script.client = endpoint(1, port);
            script.data(f64::from(round) * 20.0, round * MSS, MSS);
            script.ack(f64::from(round) * 20.0 + 19.9, (round + 1) * MSS);
        }
    }
    let connections = script.run_with(settings(|it| it.max_bytes = 2 << 20));
    assert_eq!(connections.len(), 40);
    let sender = &connections[0].s2c;
    assert!(sender.rounds == 1999 && (128..=256).contains(&sender.steps.len()));
    assert!(sender.steps.last().unwrap().index > 1000);
}

#[test]
fn closed_connections_are_handed_over_before_the_end() {
    let mut script = Script::default();
    for port in 1000..6000 {
        script.client = endpoint(1, port);
        script.syn(f64::from(port) * 100.0);
        script.data(f64::from(port) * 100.0, 0, 0).flags(Flags::RST);
    }
    let (ports, evictions) = early(&script, Settings::default());
    assert!(ports.len() > 2500);
    assert_eq!(evictions, Evictions::default());
}

#[test]
fn a_snapshot_is_what_finishing_would_give_and_expiry_empties_the_table() {
    let script = Script::bulk(0.0, 50.0, &[10; 10], true);
    let mut tracker = Tracker::new(Settings::default());
    script
        .lines
        .iter()
        .for_each(|line| tracker.push(&line.segment, &mut |_| {}));
    assert_eq!(tracker.snapshot(1, 0).collect::<Vec<_>>(), script.run());
    let mut expired = Vec::new();
    tracker.expire(0, i64::MAX, &mut |connection| expired.push(connection));
    assert_eq!((expired, tracker.snapshot(0, 0).count()), (script.run(), 0));
}

fn in_batches(script: &Script) -> Vec<Connection> {
    let (mut tracker, mut batch) = (Tracker::new(Settings::default()), Batch::default());
    let mut connections = Vec::new();
    let mut done = |connection| connections.push(connection);
    for line in &script.lines {
        if !batch.try_push(&line.segment) && batch.push(&line.segment) {
            tracker.push_batch(&mut batch, &mut done);
        }
    }
    tracker.push_batch(&mut batch, &mut done);
    tracker.finish(&mut done);
    connections
}

#[test]
fn batches_of_interleaved_connections_give_what_single_segments_do() {
    let one = Script::bulk(20.0, 30.0, &[10, 20, 30, 15, 16, 17], true);
    let mut script = Script::default();
    for line in &one.lines {
        for port in 1000..1600 {
            let mut line = line.clone();
            let Segment { src, dst, .. } = &mut line.segment;
            *(if *src == one.client { src } else { dst }) = endpoint(1, port);
            script.lines.push(line);
        }
    }
    let connections = in_batches(&script);
    assert_eq!(connections.len(), 600);
    assert_eq!(connections, script.run());
}

#[test]
fn a_batch_retains_whole_connections_with_their_own_options() {
    let mut script = Script::default();
    for port in [1000, 1001, 1002] {
        script.client = endpoint(1, port);
        script.syn(f64::from(port));
    }
    script.lines[0].segment.options = &[];
    for port in [1002, 1000, 1001] {
        script.client = endpoint(1, port);
        script.data(2000.0, 0, MSS);
    }
    let (mut tracker, mut batch) = (Tracker::new(Settings::default()), Batch::default());
    for line in &script.lines {
        assert!(!batch.push(&line.segment));
    }
    batch.retain(|a, b| a.port != 1000 && b.port != 1000);
    tracker.push_batch(&mut batch, &mut |_| {});
    assert_eq!(
        tracker
            .snapshot(0, 0)
            .map(|it| (it.client, it.c2s, it.s2c))
            .collect::<Vec<_>>(),
        script
            .run()
            .into_iter()
            .skip(1)
            .map(|it| (it.client, it.c2s, it.s2c))
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_batch_of_lone_syns_is_full_in_time() {
    let mut script = Script::default();
    for port in 1000..21_000 {
        script.client = endpoint(1, port);
        script.syn(f64::from(port));
    }
    assert_eq!(in_batches(&script).len(), 20_000);
}

#[test]
fn a_batch_keeps_the_order_where_the_two_ends_share_a_port_or_are_one() {
    let one = Script::bulk(20.0, 30.0, &[10, 20, 30, 15], true);
    for host in 1..=2 {
        let mut script = Script::default();
        for mut line in one.lines.clone() {
            for end in [&mut line.segment.src, &mut line.segment.dst] {
                *end = endpoint(if *end == one.client { 1 } else { host }, 179);
            }
            script.lines.push(line);
        }
        assert_eq!(in_batches(&script), script.run());
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_packets_are_all_counted_and_give_finite_steps(
        packets in prop::collection::vec((any::<bool>(), 0..60_u32, 0..3000_u32, -5.0..80.0, 0..24_u8, any::<u8>()), 1..300),
    ) {
        let (mut script, mut ms) = (Script::default(), 0.0);
        for &(is_data, segment, length, wait, flags, clock) in &packets {
            ms += wait;
            let line = if is_data { script.data(ms, segment * MSS, length) } else { script.ack(ms, segment * MSS) };
            line.stamps(clock.into(), (clock / 2).into()).sack(length, 2 * length).flags(Flags(if flags < 8 { flags } else { 0 }));
        }
        let connections = script.run();
        let directions = || connections.iter().flat_map(|connection| [&connection.c2s, &connection.s2c]);
        prop_assert_eq!(directions().map(|direction| direction.packets).sum::<u64>(), packets.len() as u64);
        for step in directions().flat_map(|direction| &direction.steps) {
            prop_assert!([step.flight, step.rtt, step.duration, step.burstiness].iter().all(|value| value.is_finite() && *value >= 0.0));
        }
    }
}
