//! The rules between the network's output and a verdict.

use whichcca_flow::{Direction, Limit, LimitShares, Step, Vantage};

use super::*;
use crate::algorithm::ALGORITHMS;

fn among(names: &str) -> Classifier {
    Classifier::built_in()
        .among(names.parse().unwrap())
        .unwrap()
}

/// Decides on a flow that the classes `fitting` explain equally well, and no other does.
fn decide(classifier: &Classifier, fitting: &[&str]) -> Decision {
    let fit = |class: &String| {
        if fitting.contains(&class.as_str()) {
            0.0
        } else {
            -20.0
        }
    };
    classifier.decide(&classifier.classes().iter().map(fit).collect::<Vec<_>>())
}

fn named(name: &str) -> Verdict {
    Verdict::Named(name.into())
}

#[test]
fn the_built_in_model_knows_the_fifteen_and_is_small() {
    let classifier = Classifier::built_in();
    assert!(
        ALGORITHMS
            .iter()
            .all(|(name, _)| classifier.classes().iter().any(|class| class == name))
    );
    assert!(classifier.model().to_bytes().unwrap().len() < 2_000_000);
}

#[test]
fn algorithms_that_coincide_are_all_listed() {
    let decision = decide(&among("all"), &["reno", "highspeed"]);
    let mut listed = [decision.verdict.as_str(), &decision.also_possible[0]];
    listed.sort_unstable();
    assert_eq!(
        (listed, decision.also_possible.len()),
        (["highspeed", "reno"], 1)
    );
    assert!((decision.confidence.unwrap() - 0.5).abs() < 0.01);
}

#[test]
fn by_default_the_common_one_of_them_is_named() {
    let decision = decide(&Classifier::built_in(), &["reno", "highspeed"]);
    assert!(decision.verdict == named("reno") && decision.confidence > Some(0.9));
}

#[test]
fn by_default_a_rare_name_is_never_confident_as_a_stranger_may_pass_for_it() {
    let decision = decide(&Classifier::built_in(), &["hybla"]);
    assert!(decision.verdict == named("hybla") && decision.confidence < Some(0.9));
    assert!(decide(&among("all"), &["hybla"]).confidence > Some(0.98));
}

#[test]
fn the_weights_alone_name_nothing() {
    for names in ["internet", "all", "reno,cubic", "cubic"] {
        let classifier = among(names);
        let decision = classifier.decide(&vec![0.0; classifier.classes().len()]);
        assert_eq!(
            (decision.verdict, decision.confidence),
            (Verdict::Undetermined, None),
            "{names}"
        );
    }
}

#[test]
fn an_algorithm_that_is_not_among_those_asked_for_is_unknown() {
    let classifier = among("Reno, CUBIC");
    assert_eq!(decide(&classifier, &["bbr"]).verdict, Verdict::Unknown);
    assert_eq!(
        decide(&classifier, &["reno", "highspeed"]).verdict,
        named("reno")
    );
    assert!(
        Classifier::built_in()
            .among("reno,cubik".parse().unwrap())
            .unwrap_err()
            .to_string()
            .contains("cubik")
    );
}

/// A flat window: `free` round trips limited by the network, then `held` by the receiver.
fn sender(free: u32, held: u32) -> Direction {
    let step = |index: u32| {
        let mut step = Step::default();
        (step.index, step.start) = (index, i64::from(index) * 80_000_000);
        [step.duration, step.rtt, step.rtt_mean] = [0.08; 3];
        [step.flight, step.sent, step.window] = [65_536.0; 3];
        step.limit = if index < free {
            Limit::Network
        } else {
            Limit::Receiver
        };
        step
    };
    let share = f64::from(held) / f64::from(free + held);
    let mut sender = Direction::default();
    sender.data_span = Some((0, 1));
    sender.vantage = Some(Vantage::Sender);
    sender.steps = (0..free + held).map(step).collect();
    sender.limits = Some(LimitShares {
        network: Some(1.0 - share),
        receiver: Some(share),
        application: 0.0,
    });
    sender
}

#[test]
fn a_short_flow_is_undetermined_and_says_so() {
    let assessment = Classifier::built_in().judge(&sender(5, 0));
    assert_eq!(assessment.decision, Decision::default());
    assert!(
        assessment.reason.starts_with("too short: 6 round trips"),
        "{}",
        assessment.reason
    );
}

#[test]
fn arrival_times_alone_do_not_judge_a_sender_that_was_often_held_back() {
    let at = |vantage| {
        let mut sender = sender(120, 80);
        sender.vantage = Some(vantage);
        Classifier::built_in().judge(&sender)
    };
    assert!(at(Vantage::Sender).evidence.is_some());
    assert!(at(Vantage::Receiver).evidence.is_none());
}

#[test]
fn a_flow_held_by_its_window_after_slow_start_is_never_named() {
    let assessment = Classifier::built_in().judge(&sender(12, 200));
    assert_eq!(assessment.decision.verdict, Verdict::Undetermined);
    assert!(
        assessment
            .reason
            .starts_with("a 65.5 kB receive window at 80 ms allows 6.6 Mbit/s"),
        "{}",
        assessment.reason
    );
}

#[test]
fn flows_judged_together_or_on_several_threads_get_what_each_gets_alone() {
    let example = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../examples/download.pcap.gz"
    );
    let mut whole = Direction::default();
    whichcca_scan::Scanner::default().scan(
        whichcca_scan::Source::Path(example.as_ref()),
        |connection| {
            whole = connection.s2c;
            std::ops::ControlFlow::Continue(())
        },
    );
    // Too short, one window, and many windows of which some are read at first.
    let senders = [3, 40, 3000, 0, 700].map(|count| {
        let mut sender = whole.clone();
        sender.steps = whole.steps.iter().copied().cycle().take(count).collect();
        for (index, step) in (0..).zip(&mut sender.steps) {
            (step.index, step.start) = (index, i64::from(index) * 50_000_000);
        }
        sender
    });
    let classifier = Classifier::built_in();
    let alone = senders.each_ref().map(|sender| classifier.judge(sender));
    assert_eq!(
        alone.each_ref().map(|it| it.evidence.is_some()),
        [false, true, true, false, true]
    );
    for parallel in [false, true] {
        let options = JudgeOptions {
            parallel,
            ..JudgeOptions::default()
        };
        assert_eq!(classifier.judge_all(&senders.each_ref(), options), alone);
    }
}

#[test]
fn a_model_reads_the_features_that_its_file_names_and_refuses_unknown_ones() {
    let built_in = Classifier::built_in();
    let reading = |names: [&str; 2]| {
        let (classes, names) = (built_in.classes().to_vec(), names.map(String::from).into());
        let model = whichcca_gru::Model::new(classes, names, 4, 1, 0).unwrap();
        Classifier::new(model, built_in.manifest())
    };
    let (classifier, sender) = (reading(["rtt", "window"]).unwrap(), sender(20, 0));
    let all = classifier.features().series(&sender).inputs(0..1);
    assert_eq!(
        classifier.inputs().select(all),
        [80_f32.ln(), 65_536_f32.ln()]
    );
    assert!(classifier.judge(&sender).evidence.is_some());
    let refusal = reading(["rtt", "moon_phase"]).unwrap_err().to_string();
    assert!(refusal.contains("moon_phase"), "{refusal}");
}
