//! `whichcca lab run` with a real guest. The first run builds the kernel, which takes minutes.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

type Row = HashMap<String, String>;

/// One 4 s transfer at 10 Mbit/s and 40 ms for each suite.
struct Lab(TempDir);

impl Lab {
    fn new(suites: &[(&str, &str)]) -> Self {
        let mut text = "version = 1\ndefaults = { duration_s = 4 }\n".to_owned();
        for (name, conditions) in suites {
            text += &format!("[[suite]]\nname = '{name}'\ncount = 1\nalgorithms = ['reno']\n");
            text += &format!("conditions = {{ {conditions} }}\n");
        }
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("scenario.toml"), text).unwrap();
        Self(folder)
    }

    fn run(&self) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_whichcca"));
        command.args(["lab", "run", "scenario.toml", "-o", "the data", "--truth"]);
        command.current_dir(&self.0).output().unwrap()
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join("the data").join(file)
    }

    fn table(&self, file: &str) -> Vec<Row> {
        csv::Reader::from_path(self.path(file))
            .unwrap()
            .deserialize()
            .map(Result::unwrap)
            .collect()
    }

    fn figure(&self, suite: &str, column: &str) -> f64 {
        self.table("labels.csv")
            .iter()
            .find(|row| row["suite"] == suite)
            .unwrap()[column]
            .parse()
            .unwrap()
    }

    /// The payload's length in each captured packet, by tcpdump.
    fn lengths(&self, suite: &str, tap: &str) -> Vec<u32> {
        let packed = File::open(self.path(&format!("{suite}/{suite}-1-0.{tap}.pcap.zst"))).unwrap();
        let plain = self.path("plain.pcap");
        fs::write(&plain, zstd::decode_all(packed).unwrap()).unwrap();
        let output = Command::new("tcpdump")
            .arg("-qnr-")
            .stdin(File::open(plain).unwrap())
            .output()
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        text.lines()
            .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
            .collect()
    }

    fn segments_per_ack(&self, suite: &str) -> f64 {
        let lengths = self.lengths(suite, "receiver");
        let acks = lengths.iter().filter(|&&length| length == 0).count();
        (lengths.len() - acks) as f64 / acks as f64
    }
}

#[test]
#[ignore = "system test: needs linux-source-6.12 and its build tools, iproute2 and tcpdump"]
fn conditions_take_effect() {
    let lab = Lab::new(&[
        ("plain", ""),
        (
            "single",
            "offload = false, ipv6 = true, quickack = true, upload = true",
        ),
        (
            "tiny",
            "mss = 48, rate_mbps = 1, bottleneck = 'slots', segments_per_ack = 6, buffer_bdp = 50",
        ),
        ("window", "rwnd_bdp = 0.5"),
        ("paced", "write_share = 0.3"),
        (
            "policed",
            "bottleneck = 'policer', rate_mbps = 2, burst_kb = 50",
        ),
        (
            "rival",
            "rivals = 3, queue = 'fq_codel', rival_spread_s = 0",
        ),
        ("sized", "size_mb = 1, chunk_kb = 400, pause_s = 0.5"),
        (
            "switch",
            "switch_to = 'vegas', switch_at_s = 0.05, 'tcp_vegas.alpha' = 1",
        ),
    ]);
    let output = lab.run();
    assert!(output.status.success(), "{output:?}");

    let full_bytes = 4.0 * 10e6 / 8.0 * 1448.0 / 1514.0;
    for (suite, share) in [
        ("plain", 0.9..1.0),
        ("window", 0.4..0.52),
        ("paced", 0.27..0.31),
        ("policed", 0.1..0.22),
        ("rival", 0.15..0.35),
    ] {
        let found = lab.figure(suite, "kernel_bytes_acked") / full_bytes;
        assert!(share.contains(&found), "{suite} used {found} of 10 Mbit/s");
    }
    assert!((39.0..41.0).contains(&lab.figure("plain", "kernel_min_rtt_ms")));
    assert!(lab.figure("window", "kernel_rwnd_limited_ms") > 3500.0);
    assert_eq!(
        lab.lengths("sized", "receiver")
            .iter()
            .filter(|&&n| n != 40)
            .sum::<u32>(),
        1_000_000
    );

    let largest = |suite, tap| lab.lengths(suite, tap).into_iter().max().unwrap();
    assert!(largest("plain", "sender") > 1448);
    assert_eq!(
        [
            largest("plain", "middle"),
            largest("single", "sender"),
            largest("tiny", "receiver")
        ],
        [1448, 1448, 48]
    );
    for (suite, ratio) in [
        ("single", 0.95..1.1),
        ("plain", 1.4..2.1),
        ("tiny", 4.5..6.5),
    ] {
        let found = lab.segments_per_ack(suite);
        assert!(
            ratio.contains(&found),
            "{suite} has {found} segments per ACK"
        );
    }

    // The path holds 33 segments and the buffer 33 more. Reno fills both, Vegas only the path.
    let last_window = |suite| -> u32 {
        let rows = lab.table(&format!("{suite}/{suite}-1-0.truth.csv"));
        rows[rows.len() - 100..]
            .iter()
            .map(|row| row["cwnd"].parse().unwrap())
            .max()
            .unwrap()
    };
    assert!(
        (33..=40).contains(&last_window("switch")),
        "{}",
        last_window("switch")
    );
    assert!(
        (41..=70).contains(&last_window("plain")),
        "{}",
        last_window("plain")
    );
}

#[test]
#[ignore = "system test: needs linux-source-6.12 and its build tools, and iproute2"]
fn a_failed_transfer_costs_no_other_and_is_tried_again() {
    let lab = Lab::new(&[
        ("before", ""),
        ("broken", "'tcp_bic.nonesuch' = 1"),
        ("after", ""),
    ]);
    for _ in 0..2 {
        let output = lab.run();
        assert_eq!(output.status.code(), Some(1));
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(
            said.contains("lost broken-1-0: no parameter tcp_bic.nonesuch"),
            "{said}"
        );
        let mut suites: Vec<_> = lab
            .table("labels.csv")
            .iter()
            .map(|row| row["suite"].clone())
            .collect();
        suites.sort();
        assert_eq!(
            suites,
            ["after", "after", "after", "before", "before", "before"]
        );
    }
}

#[test]
fn the_guest_command_refuses_a_real_machine() {
    let output = Command::new(env!("CARGO_BIN_EXE_whichcca"))
        .args(["lab", "guest", "job"])
        .output()
        .unwrap();
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("for the lab's guest alone")
    );
}
