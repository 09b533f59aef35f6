//! `whichcca watch` as a service: scraped, rotated, and on links that come and go.

use std::fs;

use crate::process::{Process, json_rows, read, succeed, wait_until};
use crate::testbed::{Host, SERVER, Testbed};

const PROMETHEUS: &str = "scrape_configs: [{job_name: watch, scrape_interval: 1s, static_configs: [{targets: ['127.0.0.1:9464']}]}]";
const CURL: &str = "curl -qs --noproxy '*'";

fn fetch_medium(bed: &Testbed) {
    bed.sh(
        Host::Client,
        &format!("{CURL} -f -o /dev/null http://{SERVER}/medium"),
    );
}

fn final_rows(bed: &Testbed, name: &str) -> usize {
    let text = fs::read_to_string(bed.path(name)).unwrap_or_default();
    text.matches(r#""event":"final""#).count()
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl, curl, setpriv, logrotate and prometheus"]
fn prometheus_counts_every_row_through_a_link_flap_and_a_log_rotation() {
    let bed = Testbed::new();
    let mut watch = bed.with_capabilities(Host::Client, "-all,+net_raw");
    watch.args("watch -i eth0 -i lo --port 80 --metrics 9464 -o rows.jsonl".split(' '));
    let watch = Process::logged(&mut watch, &bed.path("watch"), "watching");
    fs::write(bed.path("prometheus.yml"), PROMETHEUS).unwrap();
    let mut prometheus = bed.command(Host::Client, "prometheus");
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        "--web.listen-address=127.0.0.1:9090",
    ]);
    let _prometheus = Process::logged(&mut prometheus, &bed.path("prometheus"), "ready to receive");
    let holds = |query: &str| {
        let ask =
            format!("{CURL} --data-urlencode 'query={query}' http://127.0.0.1:9090/api/v1/query");
        json_rows(&bed.sh(Host::Client, &ask))[0]["data"]["result"]
            .get(0)
            .is_some()
    };

    fetch_medium(&bed);
    wait_until("the first row", || final_rows(&bed, "rows.jsonl") == 1);
    let rotation = read(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../contrib/whichcca-watch.logrotate"
    ));
    let rotation = rotation.replace(
        "/var/log/whichcca/flows.jsonl",
        bed.path("rows.jsonl").to_str().unwrap(),
    );
    fs::write(bed.path("rotation"), rotation).unwrap();
    fetch_medium(&bed);
    bed.sh(
        Host::Client,
        "logrotate --force --state rotation.state rotation",
    );
    bed.sh(Host::Client, "ip link set eth0 down");
    wait_until("the outage shows", || {
        holds("whichcca_interface_outages_total == 1")
    });
    bed.sh(
        Host::Client,
        "ip link set eth0 up; ip route add default via 10.0.2.1",
    );
    fetch_medium(&bed);
    bed.sh(Host::Client, "ip link del eth0");
    bed.attach(Host::Client, 2);
    wait_until("the new interface is watched", || {
        read(bed.path("watch.err")).contains("watched again")
    });
    fetch_medium(&bed);

    wait_until("Prometheus has every flow", || {
        holds("sum(whichcca_flows_total) == 4")
    });
    assert!(holds("sum(whichcca_flow_bytes_total) > 4 * 2^21"));
    assert!(holds("whichcca_flow_rtt_seconds_count == 4") && holds("min_over_time(up[10m]) == 1"));
    bed.sh(
        Host::Client,
        &format!("{CURL} -f -o page http://127.0.0.1:9464/metrics; promtool check metrics <page"),
    );
    assert_eq!(watch.end("HUP"), Some(0));
    let [old, new] = ["rows.jsonl.1", "rows.jsonl"].map(|name| final_rows(&bed, name));
    assert!(old + new == 4 && old >= 1 && new >= 2, "{old} and {new}");
}

fn saved_packets(bed: &Testbed, name: &str) -> u64 {
    let rows = json_rows(&succeed(
        &mut bed.whichcca(&format!("flows {name} --format json")),
    ));
    rows.iter().filter_map(|row| row["packets"].as_u64()).sum()
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and curl"]
fn the_saved_capture_survives_a_kill() {
    let bed = Testbed::new();
    let watch = Process::logged(
        &mut bed.whichcca("watch -i eth0 -w saved.pcap"),
        &bed.path("watch"),
        "watching",
    );
    fetch_medium(&bed);
    wait_until("the final row", || final_rows(&bed, "watch.out") == 1);
    assert_eq!(watch.end("KILL"), None);
    assert!(saved_packets(&bed, "saved.pcap") > 30);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and curl"]
fn a_full_disk_ends_the_watch_and_keeps_what_was_saved() {
    let bed = Testbed::new();
    bed.limit(5, 20);
    // `ip netns exec` has a mount namespace of its own, which takes the small disk with it.
    let script = r#"mkdir disk; mount -t tmpfs -o size=64k none disk
                    "$0" watch -i eth0 -w disk/saved.pcap; echo "status $?" >&2; cp disk/saved.pcap ."#;
    let mut shell = bed.command(Host::Client, "sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_whichcca")]);
    let mut shell = Process::logged(&mut shell, &bed.path("watch"), "watching");
    fetch_medium(&bed);
    assert!(shell.0.wait().unwrap().success());
    let errors = read(bed.path("watch.err"));
    assert!(
        errors.contains("cannot write to disk/saved.pcap: No space") && errors.contains("status 1"),
        "{errors}"
    );
    assert!(saved_packets(&bed, "saved.pcap") > 300 && final_rows(&bed, "watch.out") == 1);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and curl"]
fn a_flow_held_by_its_receiver_is_reported_while_it_lasts() {
    let bed = Testbed::new();
    let watch = Process::logged(
        &mut bed.whichcca("watch -i eth0"),
        &bed.path("watch"),
        "watching",
    );
    bed.sh(
        Host::Client,
        "echo 4096 65536 65536 >/proc/sys/net/ipv4/tcp_rmem",
    );
    let mut curl = bed.command(Host::Client, "curl");
    curl.args("-qs --noproxy * --limit-rate 500k -o /dev/null".split(' '));
    let _curl = Process::start(curl.arg(format!("http://{SERVER}/large")));
    wait_until("trouble", || {
        read(bed.path("watch.out")).contains("trouble")
    });
    assert_eq!(final_rows(&bed, "watch.out"), 0);
    assert_eq!(watch.end("TERM"), Some(0));
    let rows = json_rows(&read(bed.path("watch.out")));
    let row = rows.iter().find(|row| row["event"] == "trouble").unwrap();
    assert!(
        row["cause"] == "slow_reader" && row["advice"].is_string(),
        "{row}"
    );
}
