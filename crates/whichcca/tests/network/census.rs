//! `whichcca probe --list`, against 60 sites of all sorts.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::time::Instant;

use serde_json::Value;

use crate::probe::number;
use crate::process::{Process, json_rows, read, succeed, wait_until};
use crate::testbed::{Host, PUBLIC, Testbed};

const LIVE: usize = 54;
const ALGORITHMS: [&str; 3] = ["reno", "cubic", "bbr"];
/// The size of a site's largest resource, in kB.
const SIZES: [u64; 7] = [50, 90, 160, 300, 550, 1000, 2000];
/// What sites have in their `server` blocks. There are as many kinds as makes each meet each size
/// and algorithm.
const QUIRKS: [&str; 5] = [
    "",
    "location = / { return 301 /home; }",
    "if ($server_protocol != HTTP/2.0) { return 505; }",
    "keepalive_timeout 0;",
    "if ($http_user_agent !~ '^Mozilla/5.0 ') { return 403; }",
];
/// The `error` of each dead site, and its `server` block if it has one.
const DEAD: [(&str, &str); 6] = [
    ("dns", ""),
    ("refused", ""),
    ("timeout", ""),
    ("tls", "ssl_reject_handshake on;"),
    ("http_403", "return 403;"),
    ("too_small", "return 200 hello;"),
];
/// What is routed nowhere, and what has no listener.
const SILENT: &str = "203.0.113.1";
const CLOSED: &str = "10.0.2.1";
const CENSUS: &str = "probe --list sites.csv --cacert certificate.pem";

fn name(site: usize) -> String {
    format!("s{site}.sites.test")
}

fn address(site: usize) -> String {
    format!("{PUBLIC}.{}", site + 1)
}

fn server_block(site: usize) -> String {
    let quirk = match site.checked_sub(LIVE) {
        Some(dead) => DEAD[dead].1,
        None => QUIRKS[site % QUIRKS.len()],
    };
    let http2 = if quirk.contains("HTTP/2") {
        "http2"
    } else {
        ""
    };
    let page = format!(
        "<link rel=stylesheet href=small><img src=/{}kB><img src=/missing><script src=20kB></script>",
        SIZES[site % SIZES.len()]
    );
    format!(
        "server {{ listen {}:443 ssl {http2}; {quirk}
             location ~ ^/(home)?$ {{ default_type text/html; return 200 '{page}'; }} }}\n",
        address(site)
    )
}

/// The sites, and their list as Tranco writes it.
fn web() -> Testbed {
    let sites = 0..LIVE + DEAD.len();
    let bed = Testbed::with_sites(&sites.clone().map(server_block).collect::<String>());
    for kilobytes in SIZES.into_iter().chain([20]) {
        bed.add_file(&format!("{kilobytes}kB"), kilobytes * 1000);
    }
    let (mut routes, mut hosts, mut list) = (String::new(), String::new(), String::new());
    for (table, algorithm) in (1..).zip(ALGORITHMS) {
        let default = "ip route add default via 10.0.1.1";
        writeln!(routes, "{default} table {table} congctl {algorithm}").unwrap();
    }
    for site in sites {
        let table = 1 + site % ALGORITHMS.len();
        writeln!(routes, "ip rule add from {} table {table}", address(site)).unwrap();
        writeln!(list, "{},{}", site + 1, name(site)).unwrap();
        let address = match site.checked_sub(LIVE).map(|dead| DEAD[dead].0) {
            Some("dns") => continue,
            Some("refused") => CLOSED.into(),
            Some("timeout") => SILENT.into(),
            _ => address(site),
        };
        writeln!(hosts, "{address} {}", name(site)).unwrap();
    }
    bed.sh(Host::Server, &routes);
    bed.sh(Host::Router, &format!("ip route add blackhole {SILENT}"));
    fs::write(bed.path("hosts"), hosts).unwrap();
    fs::write(bed.path("sites.csv"), list).unwrap();
    bed
}

/// The rows in the order of the list. Each site must have exactly one.
fn by_site(rows: Vec<Value>) -> Vec<Value> {
    assert_eq!(rows.len(), LIVE + DEAD.len());
    let with_url = |row: Value| (row["url"].as_str().unwrap().to_owned(), row);
    let mut rows: HashMap<_, _> = rows.into_iter().map(with_url).collect();
    let sites = 0..LIVE + DEAD.len();
    sites
        .map(|site| rows.remove(&name(site)).unwrap())
        .collect()
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn sixty_sites_are_named_for_a_few_megabytes_each() {
    let bed = web();
    let started = Instant::now();
    succeed(&mut bed.whichcca_with_hosts(&format!("{CENSUS} -o rows.jsonl")));
    let seconds = started.elapsed().as_secs_f64();
    let rows = by_site(json_rows(&read(bed.path("rows.jsonl"))));
    let (live, dead) = rows.split_at(LIVE);
    for (row, (error, _)) in dead.iter().zip(DEAD) {
        assert_eq!(row["error"], error, "{row}");
    }
    let (mut right, mut wrong) = (0, 0);
    for (site, row) in live.iter().enumerate() {
        let largest = format!("https://{}/{}kB", name(site), SIZES[site % SIZES.len()]);
        assert_eq!(row["resource"], largest, "{row}");
        let algorithm = ALGORITHMS[site % ALGORITHMS.len()];
        if row["verdict"] == algorithm {
            right += 1;
        } else {
            wrong += usize::from(row["confidence"].is_number());
            println!("not named {algorithm}: {row}");
        }
    }
    let mut bodies: Vec<_> = live
        .iter()
        .map(|it| number(it, "downloaded_bytes"))
        .collect();
    bodies.sort_by(f64::total_cmp);
    let received = bed.sh(Host::Client, "cat /sys/class/net/eth0/statistics/rx_bytes");
    let overhead = received.trim().parse::<f64>().unwrap() / bodies.iter().sum::<f64>();
    let median = bodies[LIVE / 2] * overhead;
    println!(
        "census: {right} of {LIVE} right, {wrong} with a wrong name; median {:.2} MB with headers \
         and losses; {:.0} sites an hour",
        median / 1e6,
        rows.len() as f64 / seconds * 3600.0
    );
    assert!(right * 100 >= LIVE * 95 && wrong == 0 && median <= 3e6);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn a_census_that_is_killed_and_run_again_has_each_site_once() {
    let bed = web();
    // The verdicts do not matter here, so the sites are cut short.
    let census = format!("{CENSUS} --max-bytes 30kB --max-time 3 --jobs 8 -o rows.jsonl");
    let path = bed.path("rows.jsonl");
    let first = Process::start(&mut bed.whichcca_with_hosts(&census));
    let lines = || fs::read_to_string(&path).map_or(0, |text| text.lines().count());
    wait_until("a third is done", || lines() >= 20);
    assert_eq!(first.end("KILL"), None);
    assert!(lines() < LIVE);
    // As if the kill had come in the middle of a row.
    let before = read(&path);
    fs::write(&path, &before[..before.len() - 100]).unwrap();

    succeed(&mut bed.whichcca_with_hosts(&census));
    let after = read(&path);
    assert!(
        before
            .lines()
            .zip(after.lines())
            .take(19)
            .all(|(a, b)| a == b)
    );
    by_site(json_rows(&after));
    succeed(&mut bed.whichcca_with_hosts(&census));
    assert_eq!(read(&path), after);
}
