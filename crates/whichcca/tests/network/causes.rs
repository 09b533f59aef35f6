//! Ordinary programs, made slow in each of the ten ways.

use std::time::Duration;

use crate::process::{Process, json_rows, succeed, wait_until};
use crate::testbed::{Host, SERVER, Testbed};
use crate::wire::{Conditions, Wire};

const CLIENT: &str = "10.0.2.2";
/// It holds 150 kB.
const PATH: Conditions = Conditions {
    rate_mbps: 20.0,
    rtt: Duration::from_millis(60),
    buffer: Duration::from_millis(90),
    policer: None,
    loss: 0.0,
};
const USUAL_SETTINGS: &str =
    "cd /proc/sys/net/ipv4; echo 1 >tcp_window_scaling; echo 1 >tcp_no_metrics_save
    echo 4096 131072 1000000 >tcp_rmem; echo 4096 16384 4194304 >tcp_wmem";

/// A cause, the path, a setting on one host, and the command that starts the transfer.
type Case = (
    &'static str,
    Conditions,
    Option<(Host, &'static str)>,
    String,
);

fn cases() -> [Case; 10] {
    let curl =
        |flags| format!("curl -qs --noproxy '*' -m 5 -o /dev/null {flags} http://{SERVER}/large");
    let iperf = |flags| format!("iperf3 -c {CLIENT} -t 4 {flags}");
    let sftp = "timeout 6 sftp -q -F ssh_config -s /usr/lib/openssh/sftp-server -R 2 -B 32768 server:$PWD/large /dev/null";
    let policed = Conditions {
        policer: Some((4.0, 200e3)),
        ..PATH
    };
    let lossy = Conditions {
        loss: 0.015,
        ..PATH
    };
    let unscaled = Some((
        Host::Client,
        "echo 0 >/proc/sys/net/ipv4/tcp_window_scaling",
    ));
    let small_buffer = Some((
        Host::Server,
        "echo 4096 16384 65536 >/proc/sys/net/ipv4/tcp_wmem",
    ));
    [
        ("capacity", PATH, None, curl("")),
        ("policer", policed, None, curl("")),
        ("random_loss", lossy, None, curl("")),
        ("slow_start", PATH, None, curl("-r 0-149999")),
        ("receive_window", PATH, unscaled, curl("")),
        ("slow_reader", PATH, None, curl("--limit-rate 500k")),
        ("application_window", PATH, None, sftp.into()),
        ("send_buffer", PATH, small_buffer, iperf("")),
        ("pacing_limit", PATH, None, iperf("--fq-rate 6M")),
        ("application", PATH, None, iperf("-b 4M -l 4k")),
    ]
}

/// The cause that is found at the server, and at the client.
fn causes_found(bed: &Testbed, (cause, conditions, setting, command): &Case) -> [String; 2] {
    let _wire = Wire::start(bed, *conditions);
    for host in [Host::Server, Host::Client] {
        bed.sh(host, USUAL_SETTINGS);
    }
    if let Some((host, setting)) = setting {
        bed.sh(*host, setting);
    }
    let taps = [Host::Server, Host::Client].map(|host| {
        let name = format!("{cause}-{host:?}.pcap");
        let mut tcpdump = bed.command(host, "tcpdump");
        tcpdump.args([
            "-i",
            "eth0",
            "-n",
            "-s",
            "96",
            "--immediate-mode",
            "-B",
            "16000",
            "-Z",
            "root",
            "-w",
            &name,
        ]);
        (
            Process::logged(&mut tcpdump, &bed.path(&name), "listening"),
            name,
        )
    });
    // iperf3 uploads, as it caps its rate only in the program that is told to.
    let host = if command.starts_with("iperf3") {
        Host::Server
    } else {
        Host::Client
    };
    // 28 and 124 are the time limits of curl and of timeout.
    bed.sh(host, &format!("{command} || [ $? = 28 -o $? = 124 ]"));
    taps.map(|(tcpdump, name)| {
        assert_eq!(tcpdump.end("INT"), Some(0));
        let rows = json_rows(&succeed(
            &mut bed.whichcca(&format!("{name} --format json")),
        ));
        let row = rows
            .iter()
            .max_by_key(|row| row["bytes"].as_u64())
            .expect("a sender");
        println!(
            "{name}: {} {}; {}",
            row["cause"], row["limit_reason"], row["advice"]
        );
        row["cause"].as_str().unwrap_or("none").to_owned()
    })
}

#[test]
#[ignore = "system test: needs root, iproute2, ethtool, nginx, openssl, curl, iperf3, OpenSSH and tcpdump"]
fn nine_of_the_ten_causes_are_found_from_each_end_in_real_time() {
    let mut bed = Testbed::new();
    bed.use_algorithm("cubic");
    bed.start_sshd();
    let _iperf =
        Process::start(
            bed.command(Host::Client, "iperf3")
                .args(["-s", "--logfile", "iperf.log"]),
        );
    wait_until("iperf3 listens", || {
        !bed.sh(Host::Client, "ss -Hltn sport = :5201").is_empty()
    });

    let results = cases().map(|case| (case.0, causes_found(&bed, &case)));
    for end in 0..2 {
        let right = results.iter().filter(|(cause, found)| found[end] == *cause);
        assert!(right.count() >= 9, "{results:?}");
    }
}
