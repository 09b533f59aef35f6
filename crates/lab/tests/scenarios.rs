//! Scenario files, from text to transfers.

use std::path::Path;

use whichcca_lab::{Scenario, Transfer};

fn shipped(name: &str) -> Scenario {
    Scenario::load(
        &Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../../scenarios")
            .join(name),
    )
    .unwrap()
}

fn suite(body: &str) -> anyhow::Result<Vec<Transfer>> {
    let head = "version = 1\n[[suite]]\nname = 'a'\ncount = 400\nalgorithms = ['cubic', 'bbr']\n";
    Scenario::parse(&format!("{head}[suite.conditions]\n{body}"))?.transfers(1, None, &[])
}

fn share(transfers: &[Transfer], holds: impl Fn(&Transfer) -> bool) -> f64 {
    transfers.iter().filter(|transfer| holds(transfer)).count() as f64 / transfers.len() as f64
}

#[test]
fn the_shipped_scenarios_draw_valid_transfers() {
    for (name, count) in [
        ("paper.toml", 180),
        ("eval.toml", 2390),
        ("train.toml", 18_504),
        ("train-stacks.toml", 53_280),
        ("train-quic.toml", 1_659),
        ("eval-quic.toml", 292),
    ] {
        assert_eq!(shipped(name).transfers(1, None, &[]).unwrap().len(), count);
    }
}

#[test]
fn a_transfer_depends_only_on_seed_suite_and_index() {
    let train = shipped("train.toml");
    let many = train.transfers(5, Some(200), &[]).unwrap();
    assert_eq!(train.transfers(5, Some(50), &[]).unwrap(), many[..50]);
    let alone = train.transfers(5, Some(10), &["world".into()]).unwrap();
    assert!(alone.iter().all(|transfer| many.contains(transfer)));
    assert_ne!(
        train.transfers(6, Some(1), &[]).unwrap()[0].conditions,
        many[0].conditions
    );
}

#[test]
fn a_partial_run_holds_the_suites_in_proportion() {
    let [first, all] =
        [Some(100), None].map(|count| shipped("eval.toml").transfers(1, count, &[]).unwrap());
    for suite in ["clean15", "switch"] {
        let of = |transfers| share(transfers, |t| t.suite == suite);
        assert!((of(&first) - of(&all)).abs() < 0.011);
    }
}

#[test]
fn ranges_choices_and_chances_have_their_distributions() {
    let all = suite(
        "rtt_ms = { log = [1, 100] }\nrate_mbps = { uniform = [1, 100] }\n\
         rivals = [1, 1, 1, 2]\nfq = { chance = 0.2, value = true }",
    )
    .unwrap();
    for (found, expected) in [
        (share(&all, |t| t.conditions.rtt_ms < 10.0), 0.5),
        (share(&all, |t| t.conditions.rate_mbps < 10.0), 0.09),
        (share(&all, |t| t.conditions.rivals == 1), 0.75),
        (share(&all, |t| t.conditions.fq), 0.2),
        (share(&all, |t| t.algorithm == "bbr"), 0.5),
    ] {
        assert!(
            (found - expected).abs() < 0.07,
            "{found} is not near {expected}"
        );
    }
}

#[test]
fn a_rough_path_is_a_clean_one_with_one_or_two_troubles() {
    for Transfer { conditions: c, .. } in shipped("eval.toml")
        .transfers(1, None, &["rough".into()])
        .unwrap()
    {
        let active_queue = c.queue != whichcca_lab::scenario::Queue::Droptail;
        let troubles = [
            c.rivals > 0,
            c.loss_percent > 0.0,
            active_queue,
            c.jitter_ms > 0.0,
        ];
        assert!((1..=2).contains(&troubles.iter().filter(|&&on| on).count()));
        assert!((5.0..=150.0).contains(&c.rtt_ms) && c.duration_s == 20.0);
    }
}

#[test]
fn max_packets_shortens_a_transfer_before_it_slows_it() {
    let settled = |rate: f64| {
        let all = suite(&format!(
            "rate_mbps = {rate}\nmss = 1184\nmax_packets = 10000\nmin_duration_s = 5"
        ));
        let c = all.unwrap().remove(0).conditions;
        (c.rate_mbps, c.duration_s)
    };
    // A packet is 10,000 bits.
    assert_eq!(
        [settled(1.0), settled(10.0), settled(100.0)],
        [(1.0, 20.0), (10.0, 10.0), (20.0, 5.0)]
    );
}

#[test]
fn a_switch_is_always_to_another_algorithm() {
    let all = suite("switch_to = ['cubic', 'bbr']\nswitch_at_s = 5").unwrap();
    assert!(all.iter().all(|t| t.conditions.switch_to != t.algorithm));
}

#[test]
fn a_mistake_is_named() {
    for (body, message) in [
        ("rtt = 5", "unknown field `rtt`"),
        ("rtt_ms = -5", "rtt_ms is -5, outside 0.02 to 2000"),
        ("rtt_ms = nan", "rtt_ms is NaN"),
        ("rtt_ms = '5 ms'", "rtt_ms"),
        ("rtt_ms = []", "condition rtt_ms: the choice is empty"),
        ("rtt_ms = { log = [0, 5] }", "0 < low <= high"),
        ("fq = { chance = 30, value = true }", "chance is 30"),
        ("kernel = '../6.12-hz1000'", "not a kernel like"),
        ("'tcp_bic/../x.beta' = 1", "not a module parameter"),
        (
            "switch_to = 'cubic'\nswitch_at_s = 1",
            "nothing other than cubic",
        ),
        (
            "switch_to = 'bbr3'\nswitch_at_s = 1",
            "`bbr3` is not one of",
        ),
        (
            "switch_to = 'reno'\nswitch_at_s = 30",
            "before the transfer's end",
        ),
        ("bottleneck = 'policer'\nrate_swing = 2", "rate_swing needs"),
        ("bottleneck = 'slots'\nqueue = 'pie'", "queue needs"),
    ] {
        let error = format!("{:#}", suite(body).unwrap_err());
        assert!(error.contains(message), "{body}: {error}");
    }
    assert!(
        Scenario::parse("version = 2\nnews = 1")
            .unwrap_err()
            .to_string()
            .contains("version 2")
    );
}

#[test]
fn what_a_stack_cannot_do_is_refused_before_the_run() {
    for (stack, algorithm, condition, reason) in [
        ("tquic", "reno", "", "`reno` is not one of cubic, bbr, copa"),
        (
            "quinn",
            "bbr",
            "client = 'curl'",
            "`curl` is not one of quinn,",
        ),
        (
            "quinn",
            "bbr",
            "ack_decimation = true",
            "needs the client quiche",
        ),
        ("quinn", "bbr", "mss = 536", "must have 1200 to 1472 bytes"),
        (
            "quinn",
            "bbr",
            "sndbuf_bdp = 1",
            "sndbuf_bdp needs a TCP stack",
        ),
        (
            "linux",
            "bbr",
            "client = 'quinn'",
            "client needs a QUIC stack",
        ),
    ] {
        let text = format!(
            "version = 1\n[[suite]]\nname = 'a'\ncount = 1\nstack = '{stack}'\n\
             algorithms = ['{algorithm}']\nconditions = {{ {condition} }}"
        );
        let refusal = Scenario::parse(&text).unwrap().transfers(1, None, &[]);
        let message = format!("{:#}", refusal.unwrap_err());
        assert!(message.contains(reason), "{message}");
    }
}
