//! Verdicts, steps and features on the captures in `fixtures/`.

use std::fmt::Write;
use std::path::Path;
use std::sync::LazyLock;

use whichcca_identify::dataset::{Dataset, Label, Subject};
use whichcca_identify::features::FeatureSet;
use whichcca_identify::flow::{Direction, seconds};
use whichcca_identify::{Classifier, Prior};

/// Between them: a sawtooth, a paced sender, congestion marks, and both ends.
const SNAPSHOTS: [&str; 4] = [
    "reno.sender",
    "cubic.receiver",
    "bbr.sender",
    "dctcp.receiver",
];

/// The features of release 0.1.0, which its users' models read by name.
const RELEASED_FEATURES: &str = "window window_over_usual growth growth_4 growth_16 growth_ratio \
    flight_mean sent sent_growth rate_over_usual rtt rtt_over_min rtt_growth rtt_spread rtt_mean \
    queue_fill queued stretch loss timeout ecn_echo recovering resent cut_kind cut_ratio usual_cut \
    cut_to_empty window_over_peak growth_since_cut seconds_since_cut cubic_phase repair_flight \
    repair_delay repair_period usual_period repair_growth segments_per_ack segments_per_packet gap \
    burstiness clocked window_used starved receiver_limited flight_unseen at_sender queue_hidden \
    rtt_guessed window_guessed from_start steps_seen seconds_seen";

struct Fixture {
    /// Such as `reno.sender`.
    name: String,
    label: Label,
    sender: Direction,
}

static FIXTURES: LazyLock<Vec<Fixture>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures");
    let load = |label: Label| {
        let Subject::Flow { sender, .. } = Subject::load(&label, FeatureSet::Rounds).unwrap()
        else {
            panic!("{} is no capture", label.path.display());
        };
        let file = label.path.file_name().unwrap().to_string_lossy();
        let name = file.replace(".pcap.xz", "");
        Fixture {
            name,
            label,
            sender: *sender,
        }
    };
    let labels = Dataset::open(&folder).unwrap().items;
    assert_eq!(labels.len(), 34);
    labels.into_iter().map(load).collect()
});

fn sender(name: &str) -> &'static Direction {
    &FIXTURES.iter().find(|it| it.name == name).unwrap().sender
}

/// The fixtures that do not get their label's verdict, or `unknown` if the model lacks that class.
fn misjudged(classifier: &Classifier, chosen: impl Fn(&Label) -> bool) -> Vec<String> {
    let miss = |Fixture {
                    name,
                    label,
                    sender,
                }: &Fixture| {
        let is_known = classifier.classes().contains(&label.cca);
        let expected = if is_known { &label.cca } else { "unknown" };
        let assessment = classifier.judge(sender);
        let verdict = assessment.decision.verdict;
        (verdict.as_str() != expected).then(|| format!("{name}: {verdict}: {}", assessment.reason))
    };
    FIXTURES
        .iter()
        .filter(|it| chosen(&it.label))
        .filter_map(miss)
        .collect()
}

#[test]
fn weighed_equally_every_algorithm_is_named_from_both_ends() {
    let misses = misjudged(&Classifier::built_in().among(Prior::All).unwrap(), |_| true);
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn by_default_the_common_algorithms_are_named_from_both_ends() {
    let is_common = |label: &Label| ["reno", "cubic", "bbr", "vegas"].contains(&&*label.cca);
    let misses = misjudged(&Classifier::built_in(), is_common);
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn a_change_of_algorithm_is_found_within_two_seconds_and_none_is_made_up() {
    let classifier = Classifier::built_in();
    for Fixture {
        name,
        label,
        sender,
    } in FIXTURES.iter()
    {
        let changes = classifier.judge(sender).changes;
        let is_right = match (&label.switch, &changes[..]) {
            (Some(truth), [found]) => {
                found.verdict == truth.to && (found.time_s - truth.time_s).abs() < 2.0
            }
            (truth, found) => truth.is_none() && found.is_empty(),
        };
        assert!(is_right, "{name}: {changes:?}");
    }
}

#[test]
fn steps_are_as_reviewed() {
    for name in SNAPSHOTS {
        let steps = &sender(name).steps;
        let mut table = String::from("start_s  flight    sent resent  rtt_ms loss  ecn   limit\n");
        for step in steps {
            let start = seconds(step.start - steps[0].start);
            let (flight, sent, resent, rtt) = (step.flight, step.sent, step.resent, step.rtt * 1e3);
            let (loss, ecn, limit) = (step.loss, step.ecn_echo, step.limit.name());
            writeln!(table, "{start:7.3} {flight:7.0} {sent:7.0} {resent:6.0} {rtt:7.1} {loss:5} {ecn:5} {limit}").unwrap();
        }
        insta::assert_snapshot!(format!("steps.{name}"), table);
    }
}

#[test]
fn released_features_are_as_reviewed() {
    let known = FeatureSet::Rounds.names();
    for name in SNAPSHOTS {
        let series = FeatureSet::Rounds.series(sender(name));
        let inputs = series.inputs(0..series.len());
        let mut table = format!("{:20}    mean  at every 25th step\n", "feature");
        for feature in RELEASED_FEATURES.split(' ') {
            let column = known.iter().position(|it| it == feature).expect(feature);
            let values = inputs.chunks(known.len()).map(|step| step[column]);
            let mean = values.clone().sum::<f32>() / series.len() as f32;
            write!(table, "{feature:20} {mean:7.3} ").unwrap();
            values
                .step_by(25)
                .for_each(|value| write!(table, "{value:6.2}").unwrap());
            table.push('\n');
        }
        insta::assert_snapshot!(format!("features.{name}"), table);
    }
}
