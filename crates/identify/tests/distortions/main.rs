//! What taps, firewalls and capture tools do to a capture, done at random to those in `fixtures/`.
//!
//! `WHICHCCA_TRIALS` sets the trials of each kind.

mod kinds;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;
use kinds::Kind;
use whichcca_identify::Classifier;
use whichcca_identify::capture::build::{Format, Frame, Tunnel, capture};
use whichcca_identify::capture::{Flags, Reader, SackBlocks, Segment};
use whichcca_identify::flow::{Connection, Direction, Settings, Tracker};

const ALGORITHMS: [&str; 4] = ["reno", "cubic", "bbr", "vegas"];

#[derive(Clone)]
struct Packet {
    segment: Segment<'static>,
    /// Only a SYN's are kept. The others' are made from the timestamps and SACK blocks.
    options: Vec<u8>,
    sack: Vec<u8>,
    vlan: Option<u16>,
    vni: Option<u32>,
}

impl Packet {
    fn new(segment: &Segment<'_>) -> Self {
        let is_syn = segment.flags.any(Flags::SYN);
        Self {
            options: if is_syn { segment.options } else { &[] }.to_vec(),
            sack: segment.sack.0.to_vec(),
            segment: Segment {
                options: &[],
                options_len: 0,
                sack: SackBlocks(&[]),
                ..*segment
            },
            vlan: None,
            vni: None,
        }
    }

    fn is_senders(&self) -> bool {
        self.segment.src.port < self.segment.dst.port
    }

    fn frame(&self) -> Frame {
        let frame = Frame::tcp(&Segment {
            options: &self.options,
            sack: SackBlocks(&self.sack),
            ..self.segment
        });
        let frame = self.vlan.into_iter().fold(frame, Frame::vlan);
        let tunnel = self.vni.map(Tunnel::Vxlan);
        tunnel.into_iter().fold(frame, Frame::tunnel)
    }
}

/// What a row of `identify` would say.
#[derive(Debug)]
struct Row {
    connections: usize,
    verdict: String,
    sender: Direction,
}

impl Row {
    fn of(packets: &[Packet]) -> Self {
        static CLASSIFIER: LazyLock<Classifier> = LazyLock::new(Classifier::built_in);
        let file = capture(Format::PcapNanos, packets.iter().map(Packet::frame));
        let (mut tracker, mut connections) = (Tracker::new(Settings::default()), Vec::new());
        let mut done = |connection: Connection| connections.push(connection);
        let read = Reader::new().read_bytes(&file, |segment| {
            tracker.push(segment, &mut done);
            ControlFlow::Continue(())
        });
        read.unwrap();
        tracker.finish(&mut done);
        let senders = connections.iter().flat_map(|it| [&it.c2s, &it.s2c]);
        let sender = senders.max_by_key(|it| it.payload_bytes).unwrap();
        Self {
            connections: connections.len(),
            verdict: CLASSIFIER.judge(sender).decision.verdict.to_string(),
            sender: sender.without_steps(),
        }
    }

    fn measures(&self) -> [f64; 4] {
        let Direction { bytes, rtt, .. } = self.sender;
        let [min, median] = rtt.map_or([0.0; 2], |rtt| [rtt.min, rtt.median]);
        [
            bytes as f64,
            min,
            median,
            self.sender.retransmissions as f64,
        ]
    }

    fn matches(&self, clean: &Self) -> bool {
        let mut pairs = self.measures().into_iter().zip(clean.measures());
        (self.connections, &self.verdict) == (1, &clean.verdict)
            && pairs.all(|(own, clean)| (own - clean).abs() <= 0.1 * clean)
    }
}

struct Fixture {
    name: String,
    algorithm: &'static str,
    packets: Vec<Packet>,
    clean: Row,
}

static FIXTURES: LazyLock<Vec<Fixture>> = LazyLock::new(|| {
    let load = |algorithm: &'static str, tap: &str| {
        let name = format!("{algorithm}.{tap}");
        let path =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../fixtures/{name}.pcap.xz"));
        let mut packets = Vec::new();
        let read = Reader::new().read_path(&path, |segment| {
            packets.push(Packet::new(segment));
            ControlFlow::Continue(())
        });
        read.unwrap();
        let clean = Row::of(&packets);
        assert!(clean.sender.faults.is_empty(), "{name}: {clean:?}");
        Fixture {
            name,
            algorithm,
            packets,
            clean,
        }
    };
    let both_ends = |algorithm| ["sender", "receiver"].map(|tap| load(algorithm, tap));
    ALGORITHMS.into_iter().flat_map(both_ends).collect()
});

/// Gives each trial's description, its fixture and its row. None may have a wrong name.
fn trials(kinds: &[Kind]) -> Vec<(String, &'static Fixture, Row)> {
    let count = std::env::var("WHICHCCA_TRIALS").map_or(8, |it| it.parse().unwrap());
    let mut trials = Vec::new();
    for (kind, distort) in kinds {
        for (seed, fixture) in (0..count).zip(FIXTURES.iter().cycle()) {
            let mut packets = fixture.packets.clone();
            let parameters = distort(&mut packets, &mut Rng::with_seed(seed));
            let row = Row::of(&packets);
            let (name, verdict, measures) = (&fixture.name, &row.verdict, row.measures());
            let what = format!("{kind} ({parameters}) on {name}: {verdict} {measures:.4?}");
            trials.push((what, fixture, row));
        }
    }
    trials
}

fn assert_no_wrong_name(trials: &[(String, &Fixture, Row)]) {
    let wrong = trials.iter().filter(|(_, fixture, row)| {
        ![fixture.algorithm, "undetermined", "unknown"].contains(&row.verdict.as_str())
    });
    let wrong: Vec<_> = wrong.map(|(what, ..)| what).collect();
    assert!(wrong.is_empty(), "of {} trials: {wrong:#?}", trials.len());
}

#[test]
fn a_capture_that_still_holds_the_truth_gives_the_clean_row() {
    let trials = trials(kinds::REPAIRABLE);
    let changed = trials
        .iter()
        .filter(|(_, fixture, row)| !row.matches(&fixture.clean));
    let changed: Vec<_> = changed
        .map(|(what, fixture, _)| format!("{what}, not {:.4?}", fixture.clean.measures()))
        .collect();
    let summary = format!(
        "{} of {} changed: {changed:#?}",
        changed.len(),
        trials.len()
    );
    println!("{summary}");
    assert!(changed.len() * 50 <= trials.len(), "{summary}");
    assert_no_wrong_name(&trials);
}

#[test]
fn a_capture_that_lacks_something_gives_no_wrong_name() {
    assert_no_wrong_name(&trials(kinds::LOSSY));
}
