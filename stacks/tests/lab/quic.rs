//! Each QUIC stack serves each client, and each algorithm moves its window as its name says.

use std::process::Command;

use whichcca_lab::Transfer;
use whichcca_lab::dataset::Tap;
use whichcca_lab::scenario::QUIC_STACKS;

use crate::Finished;

/// One transfer, by default over a path that holds 40 datagrams.
fn run(stack: &str, algorithm: &str, conditions: &str) -> Finished {
    let scenario = format!(
        "version = 1\ndefaults = {{ mss = 1350, rate_mbps = 11.3, duration_s = 12, offload = false }}\n\
         [[suite]]\nname = 'a'\ncount = 1\nstack = '{stack}'\nalgorithms = ['{algorithm}']\n\
         [suite.conditions]\n{conditions}"
    );
    let finished = crate::run(&scenario, true);
    assert_eq!(
        finished.failures, [""; 0],
        "{stack} {algorithm} {conditions}"
    );
    finished
}

impl Finished {
    fn transfer(&self) -> &Transfer {
        &self.transfers[0]
    }

    fn label(&self, column: &str) -> String {
        let labels = self.read("labels.csv");
        let (header, row) = labels.trim().split_once('\n').unwrap();
        let mut cells = header.split(',').zip(row.split(','));
        cells.find(|(name, _)| *name == column).unwrap().1.into()
    }

    /// Times in seconds and the stack's own window in datagrams, once slow start is over.
    fn windows(&self) -> Vec<(f64, f64)> {
        let sample = |line: &str| {
            let mut cells = line.split(',').map(|cell| cell.parse::<f64>().unwrap());
            (cells.next().unwrap() - 1e9, cells.next().unwrap() / 1350.0)
        };
        let truth = self.read(&self.transfer().truth_file());
        let samples = truth.lines().skip(1).map(sample);
        samples.filter(|&(time, _)| time > 3.0).collect()
    }

    /// The values of `field` in the packets that pass `filter`, as tshark decrypts them.
    fn tshark(&self, filter: &str, field: &str) -> Vec<u64> {
        let keylog = format!("tls.keylog_file:{}", self.label("keylog"));
        let capture = self.transfer().capture_file(Tap::Sender);
        let output = Command::new("tshark")
            .current_dir(self.folder.path())
            .args([
                "-r", &capture, "-o", &keylog, "-Y", filter, "-Tfields", "-e", field,
            ])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        let values = text.split([',', '\n']).filter(|it| !it.is_empty());
        values.map(|it| it.parse().unwrap()).collect()
    }
}

fn stacks() -> [&'static str; 4] {
    QUIC_STACKS.map(|(name, _)| name)
}

fn stacks_with(algorithm: &str) -> impl Iterator<Item = &'static str> {
    let found = QUIC_STACKS
        .into_iter()
        .filter(move |(_, all)| all.contains(&algorithm));
    found.map(|(name, _)| name)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[test]
fn every_server_sends_a_lossy_page_load_to_every_client() {
    for (server, client) in stacks()
        .into_iter()
        .flat_map(|it| stacks().map(|other| (it, other)))
    {
        let conditions = format!(
            "client = '{client}'\nsize_mb = 0.3\nloss_percent = 1\nack_loss_percent = 2\n\
             chunk_kb = 20\nchunks_at_once = 4\npause_s = 0.05\noffload = true\ngro_us = 100"
        );
        let finished = run(server, "cubic", &conditions);
        let labels = ["transport", "stack", "kernel_bytes_acked"].map(|it| finished.label(it));
        assert_eq!(labels, ["quic", server, "300000"], "{client}");
        let min_rtt_ms: f64 = finished.label("kernel_min_rtt_ms").parse().unwrap();
        assert!(
            (39.0..45.0).contains(&min_rtt_ms),
            "{server} {client}: {min_rtt_ms}"
        );
    }
}

#[test]
fn reno_and_cubic_cut_their_windows_by_their_factors() {
    for (algorithm, factor) in [("reno", 0.5), ("cubic", 0.7)] {
        for stack in stacks_with(algorithm) {
            let windows = run(stack, algorithm, "").windows();
            let steps = windows.windows(2).map(|pair| pair[1].1 / pair[0].1);
            let cuts: Vec<_> = steps.filter(|&step| step < 0.9).collect();
            let is_near = cuts.len() >= 2 && (median(cuts.clone()) - factor).abs() < 0.03;
            assert!(is_near, "{stack} {algorithm}: {cuts:?}");
        }
    }
}

#[test]
fn bbr_dips_below_what_the_path_holds_at_its_versions_interval() {
    let versions = [
        ("bbr", "bbr1", 10),
        ("bbr2", "bbr3", 5),
        ("bbr2-gcongestion", "bbr3", 11),
    ];
    for (algorithm, variant, second) in versions {
        for stack in stacks_with(algorithm) {
            let finished = run(stack, algorithm, "buffer_bdp = 6");
            assert_eq!(
                [finished.label("cca"), finished.label("variant")],
                ["bbr", variant]
            );
            let dip = finished
                .windows()
                .into_iter()
                .find(|&(_, window)| window < 36.0);
            assert_eq!(
                dip.map(|(time, _)| time as u32),
                Some(second),
                "{stack} {algorithm}"
            );
        }
    }
}

#[test]
fn copa_fills_the_path_but_not_the_queue() {
    let windows = run("tquic", "copa", "buffer_bdp = 10").windows();
    let window = median(windows.into_iter().map(|(_, window)| window).collect());
    assert!((40.0..120.0).contains(&window), "{window}");
}

#[test]
#[ignore = "system test: needs tshark"]
fn the_keylog_decrypts_all_that_each_server_sent() {
    for stack in stacks() {
        let conditions = "size_mb = 0.2\nbuffer_bdp = 20\nwhole_packets = true";
        let offsets =
            run(stack, "cubic", conditions).tshark("udp.srcport == 443", "quic.stream.offset");
        let last = offsets.into_iter().max().unwrap();
        assert!((198_500..200_000).contains(&last), "{stack}: {last}");
    }
}

#[test]
#[ignore = "system test: needs tshark"]
fn clients_acknowledge_as_often_as_the_conditions_say() {
    for (stack, policy, packets_per_ack) in [
        ("quiche", "", 1.0),
        ("quiche", "ack_decimation = true", 10.0),
        ("ngtcp2", "segments_per_ack = 4", 4.0),
        ("tquic", "segments_per_ack = 6", 6.0),
        ("quinn", "segments_per_ack = 8", 8.0),
    ] {
        let conditions = format!("size_mb = 1\nrtt_ms = 100\nbuffer_bdp = 20\n{policy}");
        let acks = run(stack, "cubic", &conditions)
            .tshark("udp.dstport == 443", "quic.ack.largest_acknowledged");
        let steps = acks
            .windows(2)
            .map(|it| it[1] as f64 - it[0] as f64)
            .collect();
        assert_eq!(median(steps), packets_per_ack, "{stack} {policy}");
    }
}
