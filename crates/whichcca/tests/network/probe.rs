//! `whichcca probe`, against nginx over an unshaped path.

use std::process::Command;

use serde_json::Value;

use crate::process::{Process, fail, json_rows, succeed, wait_until};
use crate::testbed::{Host, SERVER, SERVER_V6, Testbed};
use crate::trials::nine_in_ten;

pub fn row(command: &mut Command) -> Value {
    let rows = json_rows(&succeed(command.args(["--format", "json"])));
    let [row] = rows.try_into().expect("one row");
    row
}

pub fn number(row: &Value, field: &str) -> f64 {
    row[field].as_f64().unwrap()
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn each_algorithm_is_named_over_tls_after_a_redirect() {
    nine_in_ten("probe", |bed, algorithm| {
        let probe =
            format!("probe http://{SERVER}/moved --cacert certificate.pem --save saved.pcap");
        let found = row(&mut bed.whichcca(&probe));
        assert_eq!(found["sport"], 443);
        let (megabytes, seconds) = (number(&found, "bytes") / 1e6, number(&found, "duration_s"));
        assert!(megabytes <= 50.0 && seconds <= 30.5, "{found}");
        let again = row(&mut bed.whichcca("saved.pcap"));
        for field in ["src", "sport", "dport", "bytes", "probabilities", "reason"] {
            assert_eq!(again[field], found[field], "{field}");
        }
        // The limit that the capture shows is the probe's, and not the site's.
        assert_eq!(again["limited_by"], "network");
        for field in ["limited_by", "cause", "advice"] {
            assert_eq!(found[field], Value::Null, "{found}");
        }
        let (verdict, confidence) = (&found["verdict"], &found["confidence"]);
        (
            verdict == algorithm,
            format!("{verdict} ({confidence}) in {seconds:.1} s and {megabytes:.1} MB"),
        )
    });
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and setpriv"]
fn the_path_is_imposed_over_ipv6_and_loopback_with_the_two_stated_capabilities() {
    let bed = Testbed::new();
    for (host, server) in [
        (Host::Client, &*format!("[{SERVER_V6}]")),
        (Host::Server, "127.0.0.1"),
    ] {
        let mut probe = bed.with_capabilities(host, "-all,+net_raw,+net_admin");
        probe.args(["probe", &format!("http://{server}/medium")]);
        let found = row(probe.args(["--max-bytes", "3M", "--rtt", "40", "--rate", "16"]));
        // More than the resource's 2 MB shows that the request was repeated on one connection.
        assert!((2.9e6..3.5e6).contains(&number(&found, "bytes")), "{found}");
        // The bare path takes under 1 ms. The delay added is 40 ms less the handshake, which a
        // busy machine lengthens.
        assert!(number(&found, "rtt_min_ms") >= 20.0, "{found}");
        assert!(number(&found, "throughput_mbps") <= 18.0, "{found}");
    }
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and setpriv"]
fn what_stands_in_the_way_is_named() {
    let bed = Testbed::new();
    let found = row(&mut bed.whichcca(&format!("probe https://{SERVER}/small --insecure")));
    assert_eq!(found["verdict"], "undetermined");
    assert!(
        found["reason"]
            .as_str()
            .unwrap()
            .contains("too small: 2.00 kB"),
        "{found}"
    );
    for (url, message) in [
        (format!("https://{SERVER}/large"), "certificate"),
        (format!("http://{SERVER}/missing"), "404"),
        (format!("http://{SERVER}:81/"), "refused"),
    ] {
        fail(bed.whichcca("probe").arg(url), 1, message);
    }
    let mut powerless = bed.with_capabilities(Host::Client, "-all");
    fail(
        powerless.args(["probe", SERVER]),
        1,
        "setcap cap_net_raw,cap_net_admin=ep",
    );
    let mut direct = bed.with_capabilities(Host::Client, "-all,+net_raw");
    let found = row(direct.args(["probe", "--direct", &format!("http://{SERVER}/small")]));
    assert!(number(&found, "bytes") >= 2_000.0);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn neither_a_running_nor_a_killed_probe_changes_the_hosts_network() {
    let bed = Testbed::new();
    let before = bed.settings(Host::Client);
    let probe = Process::start(&mut bed.whichcca(&format!("probe http://{SERVER}/large")));
    wait_until("it is connected", || {
        !bed.sh(Host::Client, "ss -Htn state established").is_empty()
    });
    assert_eq!(bed.settings(Host::Client), before);
    assert_eq!(probe.end("KILL"), None);
    assert_eq!(bed.settings(Host::Client), before);
    assert_eq!(bed.sh(Host::Client, "ss -Han --tcp --raw --packet"), "");
}
