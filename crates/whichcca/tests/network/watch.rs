//! `whichcca watch`, on an interface and behind tcpdump.

use std::process::Stdio;

use serde_json::Value;

use crate::process::{Process, fail, json_rows, read, succeed, wait_until, without_file};
use crate::testbed::{Host, Testbed};
use crate::trials::nine_in_ten;

/// Checks that the final row of a finished watch is what `identify` makes of `saved.pcap`.
fn final_row(bed: &Testbed) -> Value {
    let mut row = json_rows(&read(bed.path("watch.out"))).pop().unwrap();
    assert_eq!(
        row.as_object_mut().unwrap().remove("event").unwrap(),
        "final"
    );
    let time = row.as_object_mut().unwrap().remove("time").unwrap();
    assert!(time.as_str() > row["start"].as_str());
    let identified = json_rows(&succeed(&mut bed.whichcca("saved.pcap --format json")));
    let [identified] = identified.try_into().expect("one row");
    assert_same_row(without_file(row.clone()), without_file(identified));
    row
}

/// The probabilities of a live and a saved capture can differ in their last digit.
fn assert_same_row(mut live: Value, mut saved: Value) {
    let is_close = |a: &Value, b: &Value| match (a.as_f64(), b.as_f64()) {
        (Some(a), Some(b)) => (a - b).abs() < 2e-4,
        _ => a == b,
    };
    for field in ["confidence", "family_confidence"] {
        let (a, b) = (live[field].take(), saved[field].take());
        assert!(is_close(&a, &b), "{field}: {a} and {b}");
    }
    let (a, b) = (live["probabilities"].take(), saved["probabilities"].take());
    let [a_names, b_names] = [&a, &b].map(|it| it.as_object().into_iter().flat_map(|it| it.keys()));
    assert!(
        a_names
            .chain(b_names)
            .all(|name| is_close(&a[name], &b[name])),
        "{a} and {b}"
    );
    assert_eq!(live, saved);
}

fn watch(bed: &Testbed) -> Process {
    Process::logged(
        &mut bed.whichcca("watch -i eth0 -w saved.pcap"),
        &bed.path("watch"),
        "watching",
    )
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and curl"]
fn each_algorithm_is_named_while_it_runs_and_in_the_end_as_identify_does() {
    nine_in_ten("watch", |bed, algorithm| {
        bed.limit(50, 20);
        let watch = watch(bed);
        bed.download(8);
        assert_eq!(watch.end("INT"), Some(0));
        let rows = json_rows(&read(bed.path("watch.out")));
        let first = rows.iter().find(|row| row["event"] != "trouble").unwrap();
        let last = final_row(bed);
        let seconds = first["duration_s"].as_f64().unwrap();
        let is_right =
            first["verdict"] == algorithm && seconds < 5.0 && last["verdict"] == algorithm;
        (
            is_right,
            format!(
                "{} {} at {seconds:.2} s, finally {}",
                first["event"], first["verdict"], last["verdict"]
            ),
        )
    });
}

#[test]
#[ignore = "system test: needs root, iproute2, ethtool, nginx, openssl and curl"]
fn nothing_is_dropped_at_a_gigabit_without_offload() {
    let bed = Testbed::new();
    bed.use_algorithm("cubic");
    bed.limit(1000, 5);
    bed.sh(Host::Router, "ethtool -K net2 tso off gso off");
    let watch = watch(&bed);
    bed.download(4);
    assert_eq!(watch.end("TERM"), Some(0));
    assert!(read(bed.path("watch.err")).contains(", 0 dropped by the kernel"));
    let row = final_row(&bed);
    println!("no drops at {} Mbit/s", row["throughput_mbps"]);
    assert!(row["bytes"].as_u64() > Some(10_000_000));
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl, curl and tcpdump"]
fn behind_tcpdump_a_closed_connection_is_reported_while_the_pipe_stays_open() {
    let bed = Testbed::new();
    bed.limit(20, 20);
    let mut tcpdump = bed.command(Host::Client, "sh");
    tcpdump.args([
        "-c",
        "exec tcpdump -i eth0 -s 128 -Z root -U -w - 2>tcpdump.err",
    ]);
    let mut tcpdump = Process::start(tcpdump.stdout(Stdio::piped()));
    let mut tee = bed.command(Host::Client, "tee");
    tee.arg("saved.pcap")
        .stdin(tcpdump.0.stdout.take().unwrap());
    let mut tee = Process::start(tee.stdout(Stdio::piped()));
    let mut watch = bed.whichcca("watch -");
    let watch = Process::logged(
        watch.stdin(tee.0.stdout.take().unwrap()),
        &bed.path("watch"),
        "watching",
    );
    wait_until("tcpdump listens", || {
        bed.sh(Host::Client, "cat tcpdump.err || true")
            .contains("listening")
    });
    bed.download(2);
    wait_until("the final row", || {
        read(bed.path("watch.out")).contains("\"final\"")
    });
    assert_eq!(watch.end("INT"), Some(0));
    final_row(&bed);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and setpriv"]
fn a_missing_capability_or_interface_is_named() {
    let bed = Testbed::new();
    let mut powerless = bed.with_capabilities(Host::Client, "-all");
    fail(
        powerless.args(["watch", "-i", "eth0"]),
        1,
        "without CAP_NET_RAW",
    );
    fail(
        &mut bed.whichcca("watch -i eth9"),
        1,
        "cannot capture on eth9",
    );
    assert_eq!(
        succeed(&mut bed.whichcca("watch -i any --duration 0.2")),
        ""
    );
}
