//! QUIC, with its secrets and without.

use super::*;

const HIDDEN: [&str; 3] = ["retransmissions", "loss_percent", "loss_events"];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repository().join("fixtures/quic").join(name)).unwrap()
}

fn desk() -> Desk {
    Desk::new()
        .file("sender.zst", fixture("reno.sender.pcap.zst"))
        .file("receiver.zst", fixture("reno.receiver.pcap.zst"))
        .file("keys", fixture("reno.keylog"))
}

#[test]
fn what_only_the_secrets_show_is_null_without_them() {
    let desk = desk();
    let (json, warnings) = desk.run("sender.zst receiver.zst --format json", 0);
    let opaque = parse(&json);
    assert!(warnings.contains("2 QUIC transfers measured by sizes and times alone; --keylog"));
    assert_eq!(column(&opaque, "transport"), ["quic", "quic"]);
    assert_eq!(column(&opaque, "vantage"), ["sender", "receiver"]);
    assert!(
        opaque
            .iter()
            .all(|row| HIDDEN.iter().all(|name| row[name].is_null()))
    );
    assert!(opaque[0]["rtt_median_ms"].is_number() && opaque[1]["rtt_median_ms"].is_null());

    let (json, warnings) = desk.run("sender.zst receiver.zst --keylog keys --format json", 0);
    assert_eq!(warnings, "");
    for row in parse(&json) {
        assert!(
            row["decryption"] == "decrypted" && row["cause"] == "capacity",
            "{row}"
        );
        assert!(HIDDEN.iter().all(|name| row[name].as_f64() > Some(0.0)));
    }
    let census = desk.rows("sender.zst --by all");
    assert!(!column(&census, "verdict").contains(&"not_tcp".into()));
}

#[test]
fn no_output_holds_a_secret() {
    let (desk, keylog) = (desk(), String::from_utf8(fixture("reno.keylog")).unwrap());
    let mut outputs = String::new();
    for command in [
        "identify",
        "flows --format csv",
        "features --set rounds",
        "report -o page.html",
    ] {
        let (out, err) = desk.run(&format!("{command} sender.zst --keylog keys"), 0);
        outputs.extend([out, err]);
    }
    outputs += &std::fs::read_to_string(desk.path("page.html")).unwrap();
    assert!(outputs.contains("QUIC, decrypted"));
    let mut hex = keylog.split_whitespace().filter(|word| word.len() >= 64);
    assert!(hex.clone().count() >= 8 && !hex.any(|word| outputs.contains(&word[..16])));
}

#[test]
fn a_key_log_that_does_not_help_is_named() {
    let keylog = String::from_utf8(fixture("reno.keylog")).unwrap();
    let desk = desk()
        .file("other", fixture("cubic.keylog"))
        .file(
            "swapped",
            keylog
                .replace("CLIENT", "PEER")
                .replace("SERVER", "CLIENT")
                .replace("PEER", "SERVER"),
        )
        .file(
            "untidy",
            format!(
                "\u{feff}# keys\r\n{}half a li",
                keylog.replace('\n', "\r\n")
            ),
        )
        .file("notes", "a private note\n");
    for (file, decryption, warning) in [
        ("other", "missing_secrets", "those of other connections"),
        ("swapped", "wrong_secrets", "do not open the packets"),
        (
            "untidy",
            "decrypted",
            "lines of the key log that hold no secret",
        ),
    ] {
        let (json, warnings) = desk.run(&format!("sender.zst --keylog {file} --format json"), 0);
        assert_eq!(parse(&json)[0]["decryption"], decryption);
        assert!(warnings.contains(warning), "{warnings}");
    }
    let (_, error) = desk.run("sender.zst --keylog notes", 1);
    assert!(error.contains("notes: not a TLS key log: line 1") && !error.contains("private"));
    assert!(
        desk.run("sender.zst --keylog absent", 1)
            .1
            .contains("absent: ")
    );
}

#[test]
fn a_watch_of_a_pipe_ends_with_the_row_of_identify() {
    let desk = desk();
    let mut watch = desk.command("watch - --keylog keys");
    let rows = parse(&texts(watch.write_stdin(fixture("reno.sender.pcap.zst")), 0).0);
    let (last, expected) = (
        rows.last().unwrap(),
        &desk.rows("sender.zst --keylog keys")[0],
    );
    for name in ["decryption", "bytes", "verdict", "reason", "rtt_median_ms"] {
        assert_eq!(last[name], expected[name]);
    }
}

#[test]
#[ignore = "system test: needs tshark"]
fn the_wireshark_filter_selects_the_connections_packets() {
    let desk = desk();
    let row = desk.rows("flows sender.zst").remove(0);
    let mut tshark = Command::new("tshark");
    tshark.arg("-r").arg(desk.path("sender.zst"));
    tshark.args(["-Y", row["wireshark_filter"].as_str().unwrap()]);
    assert_eq!(row["packets"], texts(&mut tshark, 0).0.lines().count());
}

#[test]
#[ignore = "system test: needs ../shared/captures"]
fn other_peoples_page_loads_have_a_row_and_no_wrong_name() {
    let (desk, captures) = (Desk::new(), repository().join("../shared/captures"));
    let rows = |line: &str| {
        let mut command = desk.command(&format!("{line} --format json"));
        parse(&texts(command.current_dir(&captures), 0).0)
    };
    let labels = std::fs::read_to_string(captures.join("field/labels.tsv")).unwrap();
    let labels: Vec<_> = labels
        .lines()
        .filter(|line| line.starts_with("quic-"))
        .collect();
    assert!(!labels.is_empty());
    for line in labels {
        let cells: Vec<_> = line.split('\t').collect();
        let rows = rows(&format!("field/{}", cells[0]));
        let row = rows.iter().find(|row| row["sport"] == 443).expect(line);
        assert_eq!(row["transport"], "quic");
        assert!(
            [cells[1], "undetermined", "unknown"].contains(&row["verdict"].as_str().unwrap()),
            "{row}"
        );
    }
    let named = rows("flows --names formats/zeek_firefox-102.13.0esr-blog-cloudflare-com.pcap");
    assert_eq!(column(&named, "name"), ["blog.cloudflare.com"]);
}
