//! Filters, sorting and anonymising.

use super::*;

fn desk() -> Desk {
    let frames = [
        exchange("10.1.0.1:5000", "10.9.0.1:80", 100, 10),
        exchange("10.1.0.2:5001", "10.9.0.1:443", 3000, 20),
        exchange("[2001:db8::1]:5002", "[2001:db8::2]:443", 200, 30),
    ];
    Desk::new().pcap("a.pcap", frames.as_flattened())
}

#[test]
fn filters_choose_connections_by_either_end_size_and_time() {
    let desk = desk();
    for (flags, ports) in [
        ("--host 10.1.0.2", &[5001][..]),
        ("--net 10.9.0.0/16", &[5000, 5001]),
        ("--host 2001:db8::/32,10.1.0.1", &[5000, 5002]),
        ("--port 443 --host 10.0.0.0/8", &[5001]),
        ("--port 80,5002-6000", &[5000, 5002]),
        ("--min-bytes 0.2kB --max-bytes 2999", &[5002]),
        ("--since 15 --until 1970-01-01T00:00:25Z", &[5001]),
        ("--sort -payload_bytes", &[5001, 5002, 5000]),
    ] {
        let rows = desk.rows(&format!("flows a.pcap {flags}"));
        assert_eq!(column(&rows, "client_port"), ports, "{flags}");
    }
}

#[test]
fn small_senders_are_counted_or_with_all_listed() {
    let desk = desk();
    assert!(desk.run("a.pcap", 0).0.contains("3 smaller ones left out"));
    let rows = desk.rows("a.pcap --all");
    assert_eq!(column(&rows, "verdict"), ["undetermined"; 3]);
    assert!(
        rows.iter()
            .all(|row| row["confidence"].is_null() && row["reason"] != "")
    );
}

#[test]
fn anonymized_results_hold_no_true_address() {
    let desk = Desk::new().pcap("192.0.2.1.pcap", &download());
    for command in [
        "identify",
        "identify --by host",
        "identify --by prefix",
        "flows",
        "features",
    ] {
        let line = format!("{command} 192.0.2.1.pcap --anonymize --host 192.0.2.1");
        let results = desk.run(&format!("{line} --format json"), 0).0 + &desk.run(&line, 0).0;
        assert!(
            results.len() > 200 && !results.contains("192.0.2."),
            "{command}"
        );
    }
}

#[test]
fn anonymized_addresses_agree_within_a_run_and_across_runs_only_by_key() {
    let desk = desk().file("key", "a secret\n");
    let servers = |flags| {
        column(
            &desk.rows(&format!("flows a.pcap a.pcap {flags}")),
            "server",
        )
    };
    let once = servers("--anonymize");
    assert!(once[0] == once[1] && once[..3] == once[3..]);
    assert_ne!(once, servers("--anonymize"));
    assert_eq!(servers("--key-file key"), servers("--key-file key"));
}

#[test]
fn anonymized_results_hold_nothing_of_a_files_name() {
    let names = [
        "192_0_2_1.pcap",
        "192.000.002.001.05000-x",
        "eth0.192.0.2.1.pcap",
    ];
    let desk = names.iter().fold(Desk::new(), |desk, name| {
        desk.pcap(&format!("site/{name}"), &download())
    });
    let mut files = column(&desk.rows("site --anonymize"), "file");
    files.dedup();
    assert_eq!(files.len(), 3);
    for file in files {
        let digits = file.as_str().unwrap().strip_prefix("capture-").unwrap();
        assert!(u64::from_str_radix(digits, 16).is_ok(), "{file}");
    }
    let page = desk.run("report site --anonymize -o -", 0).0;
    assert!(
        page.contains("capture-")
            && !["site/", "192_0", "192.000", "eth0"]
                .iter()
                .any(|it| page.contains(it))
    );
}
