//! The rules between the network's output and a verdict.

use whichcca_flow::{Decryption, Direction, Limit, LimitShares, Quic, Step, Vantage};

use super::*;
use crate::algorithm::{ALGORITHMS, Family};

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
fn the_built_in_model_knows_the_sixteen_and_is_small() {
    let classifier = Classifier::built_in();
    assert!(
        ALGORITHMS
            .iter()
            .all(|(name, _)| classifier.classes().iter().any(|class| class == name))
    );
    assert!(classifier.model().to_bytes().unwrap().len() < 2_000_000);
}

#[test]
fn algorithms_that_coincide_get_their_family_and_are_all_listed() {
    let mut decision = decide(&among("all"), &["reno", "highspeed"]);
    decision.also_possible.sort();
    assert_eq!(decision.verdict, Verdict::Undetermined);
    assert_eq!(decision.also_possible, ["highspeed", "reno"]);
    assert_eq!(decision.family, Some(Family::LossBased));
    assert!(decision.family_confidence > Some(0.99));
}

#[test]
fn a_flow_that_fits_reno_as_well_is_not_called_cubic_for_its_weight() {
    let decision = decide(&Classifier::built_in(), &["reno", "cubic"]);
    assert!(decision.probabilities[0].1 > 0.8);
    assert_eq!(
        (decision.verdict, decision.family),
        (Verdict::Undetermined, Some(Family::LossBased))
    );
}

#[test]
fn by_default_the_common_one_of_them_is_named() {
    let decision = decide(&Classifier::built_in(), &["reno", "highspeed"]);
    assert!(decision.verdict == named("reno") && decision.confidence > Some(0.9));
}

#[test]
fn cubics_weight_does_not_name_a_flow_that_bic_explains_ten_times_better() {
    let classifier = Classifier::built_in();
    let fit = |class: &String| match class.as_str() {
        "bic" => 10_f64.ln(),
        "cubic" => 0.0,
        _ => -20.0,
    };
    let decision = classifier.decide(&classifier.classes().iter().map(fit).collect::<Vec<_>>());
    assert!(decision.probabilities[0].1 > 0.8);
    assert_eq!(decision.verdict, Verdict::Undetermined);
    assert_eq!(decision.also_possible, ["cubic", "bic"]);
}

#[test]
fn a_merged_family_is_given_without_a_name() {
    let classifier = Classifier::built_in();
    let fit = |class: &String| if class == "cubic" { 0.0 } else { -20.0 };
    let mut log_likelihoods: Vec<_> = classifier.classes().iter().map(fit).collect();
    classifier.merge(Family::LossBased, &mut log_likelihoods);
    let decision = classifier.decide(&log_likelihoods);
    assert_eq!(
        (decision.verdict, decision.family),
        (Verdict::Undetermined, Some(Family::LossBased))
    );
    assert_eq!(decision.also_possible, ["cubic", "reno"]);
}

#[test]
fn a_rare_name_is_as_confident_as_its_evidence() {
    let decision = decide(&Classifier::built_in(), &["hybla"]);
    assert!(decision.verdict == named("hybla") && decision.confidence > Some(0.99));
}

#[test]
fn the_weights_alone_name_nothing() {
    for names in ["internet", "all", "reno,cubic", "cubic"] {
        let classifier = among(names);
        let decision = classifier.decide(&vec![0.0; classifier.classes().len()]);
        assert_eq!(
            (decision.verdict, decision.confidence, decision.family),
            (Verdict::Undetermined, None, None),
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
fn a_flow_too_short_to_judge_says_so_and_lists_what_is_possible() {
    let mut short = sender(2, 0);
    short.bytes = 100_000;
    let assessment = Classifier::built_in().judge(&short);
    assert_eq!(assessment.decision.verdict, Verdict::Undetermined);
    assert_eq!(assessment.decision.also_possible, ["cubic", "bbr", "reno"]);
    assert!(
        assessment.reason.starts_with("too short: 3 round trips"),
        "{}",
        assessment.reason
    );
}

/// What becomes of a verdict of `name` that the network is sure of, on a sender with these windows.
/// A window of 0 stands for a loss.
fn checked(name: &str, windows: impl Iterator<Item = f32>) -> Assessment {
    checked_over(None, name, windows)
}

fn checked_over(quic: Option<Quic>, name: &str, windows: impl Iterator<Item = f32>) -> Assessment {
    let windows: Vec<_> = windows.collect();
    let mut sender = sender(windows.len() as u32, 0);
    (sender.segment_size, sender.quic) = (Some(1000), quic);
    for (step, window) in sender.steps.iter_mut().zip(windows) {
        (step.flight, step.sent, step.loss) = (window * 1e3, window * 1e3, window == 0.0);
    }
    let mut visibility = Visibility::of(&sender, &diagnose(&sender));
    (visibility.count, visibility.telling) = (sender.steps.len(), vec![true; sender.steps.len()]);
    let mut assessment = Assessment {
        decision: decide(&among("all"), &[name]),
        ..Assessment::default()
    };
    explain::explain(&mut assessment, &sender, &Trace::new(&sender), &visibility);
    assessment
}

fn sawtooth(peak: u16) -> impl Iterator<Item = f32> {
    (0..4)
        .flat_map(move |_| (peak / 2..=peak).chain([0]))
        .map(f32::from)
}

#[test]
fn a_name_is_given_with_its_signs_in_words() {
    let assessment = checked("reno", sawtooth(40));
    assert_eq!(assessment.decision.verdict, named("reno"));
    assert_eq!(
        assessment.reason,
        "the window fell to 0.50 of its size at 3 of 4 loss events; the window grew by 1.0 segments a round trip"
    );
}

#[test]
fn a_sawtooth_is_never_bbr_however_sure_the_network_is() {
    let Assessment {
        decision, reason, ..
    } = checked("bbr", sawtooth(40));
    assert_eq!(
        (decision.verdict, decision.family),
        (Verdict::Undetermined, None)
    );
    assert!(
        reason.starts_with("most like bbr, but none of its signs shows"),
        "{reason}"
    );
}

#[test]
fn bbr_is_named_by_its_dips() {
    let windows = (0..300).map(|round| if round % 125 > 121 { 4.0 } else { 50.0 });
    let Assessment {
        decision, reason, ..
    } = checked("bbr", windows);
    assert_eq!(decision.verdict, named("bbr"));
    assert!(
        reason.starts_with("the window dipped 2 times, about 10 s apart, to 4 segments"),
        "{reason}"
    );
}

#[test]
fn over_quic_only_regular_probes_are_a_sign_of_bbr() {
    let [regular, rare] = [8, 40].map(|period| {
        let windows = (0..200).map(|round| if round % period == 0 { 62.0 } else { 50.0 });
        let quic = Quic {
            decryption: Decryption::Decrypted,
            from_start: true,
        };
        checked_over(Some(quic), "bbr", windows).decision
    });
    assert_eq!(regular.verdict, named("bbr"));
    assert_eq!((rare.verdict, rare.family), (Verdict::Undetermined, None));
}

#[test]
fn the_syn_of_windows_rules_out_what_only_other_systems_have() {
    use whichcca_capture::{Segment, SynOptions};
    let options = [2, 4, 5, 180, 1, 3, 3, 8, 1, 1, 4, 2];
    let mut sender = sender(20, 0);
    assert_eq!(signs::system_without("veno", &sender), None);
    sender.syn = Some(SynOptions::parse(&Segment {
        options: &options,
        options_len: 12,
        ..Segment::default()
    }));
    let ruled_out = ["veno", "cubic"].map(|name| signs::system_without(name, &sender));
    assert_eq!(ruled_out, [Some("Windows"), None]);
}

#[test]
fn highspeed_is_named_only_at_windows_where_it_is_not_reno() {
    let [small, large] = [30, 60].map(|peak| checked("highspeed", sawtooth(peak)).decision);
    assert_eq!(
        (small.verdict, small.family),
        (Verdict::Undetermined, Some(Family::LossBased))
    );
    assert_eq!(large.verdict, named("highspeed"));
}

#[test]
fn the_overshoot_of_slow_start_does_not_make_a_small_window_large() {
    let assessment = checked(
        "highspeed",
        [10., 20., 40., 80.].into_iter().chain(sawtooth(30)),
    );
    assert_eq!(assessment.decision.verdict, Verdict::Undetermined);
    assert!(assessment.reason.contains("cannot be told from reno"));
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
    let mut held = sender(12, 200);
    (held.acks_seen, held.segment_size) = (true, Some(1448));
    for step in &mut held.steps[12..] {
        (step.window_used, step.window_low, step.window_high) = (1.0, step.window, step.window);
    }
    let assessment = Classifier::built_in().judge(&held);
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
    let senders = [2, 40, 3000, 0, 700].map(|count| {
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
        let options = JudgeOptions { parallel };
        assert_eq!(classifier.judge_all(&senders.each_ref(), options), alone);
    }
}

#[test]
fn a_model_reads_the_features_that_its_file_names_and_refuses_unknown_ones() {
    let built_in = Classifier::built_in();
    let reading = |names: [&str; 2]| {
        let (classes, names) = (
            built_in.model().classes().to_vec(),
            names.map(String::from).into(),
        );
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
