//! The rebuilt sender's view against the guest kernel's own figures, and against tcptrace.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::path::Path;
use std::process::Command;

use whichcca_identify::dataset::{Dataset, Label, Subject};
use whichcca_identify::features::FeatureSet;
use whichcca_identify::flow::{Direction, Limit, seconds};
use whichcca_table::Sheet;

const SCENARIO: &str = r#"
version = 1
defaults = { duration_s = 8, rate_mbps = { log = [8, 40] }, rtt_ms = { log = [5, 100] }, offload = [true, false] }

[[suite]]
name = "network"
count = 12
algorithms = ["reno", "cubic", "vegas", "bbr"]
conditions = { buffer_bdp = { log = [1, 4] }, buffer_min_packets = 30, loss_percent = [0, 0.05] }

[[suite]]
name = "receiver"
count = 2
algorithms = ["cubic"]
conditions = { rtt_ms = 60, rwnd_bdp = 0.4 }

[[suite]]
name = "application"
count = 2
algorithms = ["cubic"]
conditions = { chunk_s = 0.3, pause_s = 1.5, rtt_ms = 20, buffer_bdp = 20 }
"#;

/// Runs the scenario, and gives `check` each capture's label row and its sender.
fn each_capture(taps: &str, check: impl Fn(&Dataset, &Label, &Direction)) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("scenario.toml"), SCENARIO).unwrap();
    let mut lab = Command::new(env!("CARGO_BIN_EXE_whichcca"));
    lab.args([
        "lab",
        "run",
        "scenario.toml",
        "-o",
        "data",
        "--truth",
        "--taps",
        taps,
    ]);
    assert!(lab.current_dir(&folder).status().unwrap().success());
    let dataset = Dataset::open(&folder.path().join("data")).unwrap();
    assert_eq!(dataset.items.len(), 16 * taps.split(',').count());
    for item in &dataset.items {
        let Subject::Flow { sender, .. } = Subject::load(item, FeatureSet::Rounds).unwrap() else {
            panic!("not a capture");
        };
        println!("{}", item.path.display());
        check(&dataset, item, &sender);
    }
}

/// In the median round outside recovery, how far the flight is from the kernel's, as a share of that.
fn flight_error(sender: &Direction, truth: &Path, at_receiver: bool) -> f64 {
    let sheet = Sheet::open(truth, &["time", "in_flight"]).unwrap();
    let fields = ["time", "in_flight"].map(|name| sheet.field(name).unwrap());
    let samples: Vec<_> = sheet
        .rows()
        .map(|row| fields.map(|field| row.number(field).unwrap().unwrap()))
        .collect();
    let calm = sender.steps.iter().filter(|step| step.recovering == 0.0);
    let mut errors: Vec<f64> = calm
        .filter_map(|step| {
            // Data reaches the receiver some half a round trip after it was sent.
            let lag = if at_receiver {
                f64::from(step.rtt) / 2.0
            } else {
                0.0
            };
            let during = seconds(step.start) - lag..seconds(step.end()) - lag;
            let kernel = samples
                .iter()
                .filter(|[time, _]| during.contains(time))
                .map(|[_, flight]| *flight)
                .reduce(f64::max)?;
            Some((f64::from(step.flight) / f64::from(sender.segment_size?) / kernel - 1.0).abs())
        })
        .collect();
    errors.sort_by(f64::total_cmp);
    errors[errors.len() / 2]
}

#[test]
#[ignore = "system test: needs the lab's kernel"]
fn flight_rtt_retransmissions_and_limit_agree_with_the_kernel_from_both_ends() {
    each_capture("sender,receiver", |dataset, item, sender| {
        let cell = |name| dataset.cell(item, name).unwrap();
        let kernel = |name| cell(name).parse::<f64>().unwrap();
        let at_receiver = cell("tap") == "receiver";

        let rtt_ms = sender.rtt.unwrap().min * 1e3;
        // After a retransmission the kernel may take a sample from timestamps, in whole milliseconds.
        let excess = rtt_ms - kernel("kernel_min_rtt_ms");
        assert!(
            (-0.05 * rtt_ms - 0.2..=1.05).contains(&excess),
            "{rtt_ms} ms, {excess} over the kernel's"
        );

        // The receiver cannot see a retransmission that was lost as well.
        let (ours, theirs) = (sender.retransmissions as f64, kernel("kernel_retransmits"));
        let least = if at_receiver {
            0.6 * theirs
        } else {
            0.98 * theirs
        };
        assert!(
            (least - 3.0..=theirs + 3.0).contains(&ours),
            "{ours} of {theirs} retransmissions"
        );

        let elapsed_ms = kernel("elapsed_s") * 1e3;
        let limit = match (kernel("kernel_rwnd_limited_ms"), kernel("kernel_busy_ms")) {
            (_, busy) if busy < elapsed_ms / 2.0 => Limit::Application,
            (window, _) if window > elapsed_ms / 2.0 => Limit::Receiver,
            _ => Limit::Network,
        };
        assert_eq!(
            (sender.limits.unwrap().main(), cell("suite")),
            (Some(limit), limit.name())
        );

        if limit != Limit::Application {
            let error = flight_error(
                sender,
                &item
                    .path
                    .with_file_name(format!("{}.truth.csv", item.transfer)),
                at_receiver,
            );
            println!("the flight is off by {:.1} %", error * 100.0);
            assert!(error <= 0.1);
        }
    });
}

#[test]
#[ignore = "system test: needs the lab's kernel and tcptrace"]
fn bytes_retransmissions_and_rtt_agree_with_tcptrace_at_the_sender() {
    each_capture("sender", |_, item, sender| {
        let plain = item.path.with_extension("");
        std::fs::write(
            &plain,
            zstd::decode_all(std::fs::File::open(&item.path).unwrap()).unwrap(),
        )
        .unwrap();
        let output = Command::new("tcptrace")
            .args(["-n", "-l", "-r"])
            .arg(&plain)
            .output()
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        // The server's figure is the second on its line.
        let figure = |label: &str| {
            let line = text
                .lines()
                .find(|line| line.trim_start().starts_with(label));
            let last = line.unwrap().rsplit(label).next().unwrap();
            last.split_whitespace().next().unwrap()
        };
        let theirs = |label| figure(label).parse::<f64>().unwrap();
        assert_eq!(sender.bytes as f64, theirs("unique bytes sent:"));
        // tcptrace counts each repeated SYN and FIN as a byte of data.
        let repeats = figure("SYN/FIN pkts sent:").split('/');
        let repeats: u64 = repeats
            .map(|sent| sent.parse::<u64>().unwrap().saturating_sub(1))
            .sum();
        assert_eq!(
            (sender.retransmitted_bytes + repeats) as f64,
            theirs("rexmt data bytes:")
        );
        assert!((sender.rtt.unwrap().min * 1e3 - theirs("RTT min:")).abs() <= 0.2);
    });
}
