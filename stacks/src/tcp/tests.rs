//! Each algorithm of each stack shows its own behaviour on the simulated path.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use whichcca_lab::Scenario;
use whichcca_lab::dataset::Recording;
use whichcca_lab::sim::{self, MILLISECOND, Nanos, Packet, SECOND, flags};

use super::*;

/// The path holds this many segments, and its round trip takes 40 ms.
const BDP_SEGMENTS: f64 = 40.0;
/// Slow start and its losses are over by then.
const SETTLED: Nanos = 6 * SECOND;

/// The segments sent and not acknowledged, after each packet from the receiver.
#[derive(Default)]
struct Flight {
    samples: Vec<Sample>,
    snd_max: u32,
}

#[derive(Clone, Copy)]
struct Sample {
    time: Nanos,
    ack: u32,
    segments: f64,
}

impl Flight {
    fn settled(&self) -> &[Sample] {
        &self.samples[self.samples.partition_point(|it| it.time < SETTLED)..]
    }

    /// For each lone loss, the flight soon after the recovery over the flight at the first duplicate ACK.
    fn cuts(&self) -> Vec<f64> {
        let runs: Vec<_> = self.settled().chunk_by(|a, b| a.ack == b.ack).collect();
        let is_recovery = |run: &[Sample]| run.len() > 3;
        let cut = |runs: &[&[Sample]]| {
            let (before, duplicates, recovered) = (runs[0], runs[1], runs[2][0]);
            // In a recovery from several losses, the flight also counts segments that were SACKed.
            if is_recovery(before) || !is_recovery(duplicates) || is_recovery(runs[2]) {
                return None;
            }
            let is_later = |it: &&Sample| it.time > recovered.time + 80 * MILLISECOND;
            Some(self.samples.iter().find(is_later)?.segments / duplicates[0].segments)
        };
        runs.windows(3).filter_map(cut).collect()
    }

    fn median_segments(&self) -> f64 {
        median(self.settled().iter().map(|it| it.segments).collect())
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

struct Observed {
    sender: Box<dyn Endpoint>,
    flight: Rc<RefCell<Flight>>,
    ack: Option<u32>,
}

impl Endpoint for Observed {
    fn receive(&mut self, now: Nanos, packet: &Packet) {
        self.ack = packet.has(flags::ACK).then_some(packet.ack);
        self.sender.receive(now, packet);
    }

    fn transmit(&mut self, time: Nanos, out: &mut Vec<Packet>) {
        self.sender.transmit(time, out);
        let mut flight = self.flight.borrow_mut();
        for packet in out {
            let end = packet.seq.wrapping_add(packet.payload);
            if packet.has(flags::SYN) || end.wrapping_sub(flight.snd_max) as i32 > 0 {
                flight.snd_max = end;
            }
        }
        if let Some(ack) = self.ack.take() {
            let segments = f64::from(flight.snd_max.wrapping_sub(ack) as i32) / 1448.0;
            flight.samples.push(Sample {
                time,
                ack,
                segments,
            });
        }
    }

    fn next_wake(&self) -> Option<Nanos> {
        self.sender.next_wake()
    }

    fn check(&self) -> Result<()> {
        self.sender.check()
    }
}

fn run(stack: &str, algorithm: &str, conditions: &str) -> Flight {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let text = format!(
        "version = 1\n[[suite]]\nname = 'a'\ncount = 1\nstack = '{stack}'\n\
         algorithms = ['{algorithm}']\n[suite.conditions]\nbdp_segments = {BDP_SEGMENTS}\n{conditions}"
    );
    let transfers = Scenario::parse(&text).unwrap().transfers(1, None, &[]);
    let transfer = &transfers.unwrap()[0];
    let flight = Rc::default();
    let observed = Observed {
        sender: make_sender(transfer).unwrap(),
        flight: Rc::clone(&flight),
        ack: None,
    };
    let no_captures = Recording {
        taps: [].into(),
        truth: false,
    };
    sim::run(transfer, Box::new(observed), "".as_ref(), &no_captures).unwrap();
    flight.take()
}

fn assert_cut(stack: &str, algorithm: &str, conditions: &str, expected: f64) {
    let cuts = run(stack, algorithm, conditions).cuts();
    assert!(cuts.len() >= 2, "{algorithm}: {cuts:?}");
    let is_near = (median(cuts.clone()) - expected).abs() < 0.05;
    assert!(is_near, "{algorithm}: {cuts:?}");
}

#[test]
fn lwip_halves_its_window_at_a_loss() {
    assert_cut("lwip", "reno", "", 0.5);
}

#[test]
fn smoltcp_cuts_its_window_by_each_algorithms_factor() {
    assert_cut("smoltcp", "reno", "", 0.5);
    assert_cut("smoltcp", "cubic", "", 0.7);
}

#[test]
fn ns3_cuts_its_window_by_each_algorithms_factor() {
    for (algorithm, factor) in [
        ("reno", 0.5),
        ("cubic", 0.7),
        ("bic", 0.8),
        ("highspeed", 0.56),
    ] {
        assert_cut("ns3", algorithm, "duration_s = 40", factor);
    }
    // At a full queue, Scalable always loses several segments.
    assert_cut(
        "ns3",
        "scalable",
        "loss_percent = 0.3\nbuffer_bdp = 10",
        0.875,
    );
}

#[test]
fn ns3s_westwood_falls_back_to_what_the_path_holds() {
    assert_cut(
        "ns3",
        "westwood",
        "buffer_bdp = 2\nduration_s = 40",
        1.0 / 3.0,
    );
}

#[test]
fn ns3s_vegas_bbr_and_dctcp_fill_the_path_but_not_the_queue() {
    let marks = "ecn = true\nqueue = 'codel'\nmark_ms = 5";
    for (algorithm, conditions) in [("vegas", ""), ("bbr", ""), ("dctcp", marks)] {
        let flight = run("ns3", algorithm, &format!("buffer_bdp = 4\n{conditions}"));
        let paths = flight.median_segments() / BDP_SEGMENTS;
        assert!((1.0..1.6).contains(&paths), "{algorithm}: {paths}");
        assert!(flight.cuts().is_empty(), "{algorithm}");
    }
}

#[test]
fn ns3s_bbr_drains_the_path_after_ten_seconds() {
    let flight = run("ns3", "bbr", "buffer_bdp = 4");
    let dip = flight
        .settled()
        .iter()
        .find(|it| it.segments <= 4.0)
        .unwrap();
    assert_eq!(dip.time / SECOND, 10);
}
