//! What a capture lacks is said, and what it holds twice or apart is one transfer.

mod script;

use script::{MSS, Script};
use whichcca_flow::{CaptureFault, Direction};

fn transfer(up: f64, down: f64, stamped: bool) -> Script {
    Script::bulk(up, down, &[20; 30], stamped)
}

fn without_every(nth: usize, mut script: Script) -> Direction {
    let mut data = 0;
    script.lines.retain(|line| {
        data += usize::from(line.segment.payload > 0);
        line.segment.payload == 0 || data % nth != 1
    });
    script.sender()
}

#[test]
fn a_few_missed_packets_are_made_up_for_and_many_take_the_steps_vote() {
    let light = without_every(10, transfer(0.0, 50.0, true));
    assert!(light.faults.iter().eq([CaptureFault::MissingData]));
    assert_eq!(
        CaptureFault::MissingData.sentence(&light),
        "the capture lacks 10 % of the data"
    );
    let is_whole = |step: &whichcca_flow::Step| !step.missing && step.flight == 20e3;
    assert!(light.steps[1..].iter().all(is_whole));
    let sent: f32 = light.steps[1..21].iter().map(|step| step.sent).sum();
    assert_eq!(sent, 400e3);
    let sampled = without_every(2, transfer(0.0, 50.0, true));
    assert!(sampled.steps.iter().all(|step| step.missing));
}

#[test]
fn a_capture_without_pure_acks_has_no_rtt_no_flight_and_no_telling_step() {
    let mut script = transfer(0.0, 50.0, false);
    script.lines.drain(2..3);
    let mut place = 0;
    script.lines.retain(|line| {
        place += 1;
        place <= 2 || line.segment.payload > 0
    });
    script.ack(90_000.0, 600 * MSS).segment.payload = 24;
    let sender = script.sender();
    assert!(sender.faults.contains(CaptureFault::MissingAcks));
    assert_eq!(
        (sender.rtt, sender.flight_max, sender.limits),
        (None, None, None)
    );
    assert!(sender.steps.iter().all(|step| step.missing));
}

#[test]
fn reordering_is_no_loss_however_many_holes_are_open() {
    let mut script = Script::opened(50.0, 0.0);
    for (ms, parity) in [(50.0, 1), (51.0, 0)] {
        for pair in 0..10_000 {
            script.data(ms, (2 * pair + parity) * MSS, MSS);
        }
    }
    let sender = script.sender();
    assert_eq!(
        (
            sender.reordered,
            sender.retransmissions,
            sender.missed_bytes
        ),
        (10_000, 0, 0)
    );
}

#[test]
fn late_copies_from_a_second_point_are_no_loss() {
    let points = [(0, 1, 0), (0, 1, 77), (9, 0, 0), (0, 0, 0)];
    for (stamped, (domain, hops, new_id)) in
        points.into_iter().flat_map(|it| [(true, it), (false, it)])
    {
        let once = transfer(50.0, 0.0, stamped);
        let mut twice = once.clone();
        for mut line in once.lines.clone() {
            line.segment.time += 20_000_000;
            line.segment.domain = domain;
            line.segment.hop_limit += hops;
            line.segment.ip_id = line.segment.ip_id.map(|id| id.wrapping_mul(new_id * 2 + 1));
            twice.lines.push(line);
        }
        twice.lines.sort_by_key(|line| line.segment.time);
        let (once, twice) = (once.sender(), twice.sender());
        let case = (stamped, domain, hops, new_id);
        assert_eq!(
            (twice.retransmissions, twice.rtt),
            (0, once.rtt),
            "{case:?}"
        );
        assert!(twice.faults.iter().eq([CaptureFault::Duplicates]));
    }
}

#[test]
fn directions_in_two_domains_are_joined_only_if_their_numbers_agree() {
    let clean = transfer(0.0, 50.0, true);
    let mut split = clean.clone();
    for line in &mut split.lines {
        line.segment.domain = line.segment.src.port.into();
    }
    assert_eq!(split.sender(), clean.sender());

    let mut two = clean.clone();
    for mut line in clean.lines {
        line.segment.domain = 7;
        line.segment.seq += 1_000_000;
        line.segment.ack += 1_000_000;
        two.lines.push(line);
    }
    two.lines.sort_by_key(|line| line.segment.time);
    let connections = two.run();
    assert_eq!(connections.len(), 2);
    assert_eq!(connections[0].s2c, connections[1].s2c);
}

#[test]
fn a_direction_that_is_stamped_late_is_corrected() {
    for (up, down, late_port) in [(0.05, 50.0, 40_000), (50.0, 0.05, 443)] {
        let clean = transfer(up, down, true);
        let mut skewed = clean.clone();
        for line in &mut skewed.lines {
            line.segment.time += i64::from(line.segment.src.port == late_port) * 2_000_000;
        }
        skewed.lines.sort_by_key(|line| line.segment.time);
        let (clean, skewed) = (clean.sender(), skewed.sender());
        assert!(skewed.faults.iter().eq([CaptureFault::ClockSkew]));
        assert_eq!(
            (skewed.vantage, skewed.flight_max),
            (clean.vantage, clean.flight_max)
        );
        assert!((skewed.rtt.unwrap().min - clean.rtt.unwrap().min).abs() < 2e-4);
    }
}
