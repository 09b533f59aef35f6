//! `report` and the other pages, as files and in a browser.

#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod pages;

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::{Value, json};
use tempfile::TempDir;
use whichcca_identify::capture::build::{Format, Frame, capture};
use whichcca_identify::capture::{Endpoint, Flags, Segment};

const EXAMPLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/download.pcap.gz"
);

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures");

fn whichcca(folder: &Path, line: &str) -> assert_cmd::assert::Assert {
    let mut command = Command::new(env!("CARGO_BIN_EXE_whichcca"));
    command.current_dir(folder).args(line.split(' ')).assert()
}

/// Bulk senders on ports from 1024 up, with one packet in each round trip of 2 ms.
fn write_senders(path: PathBuf, senders: u16, rounds: u32) {
    let end = |port| Endpoint {
        port,
        ..Endpoint::default()
    };
    let base = Segment {
        flags: Flags::ACK,
        window: u16::MAX,
        ..Segment::default()
    };
    let flow = |sender: u16| {
        let (src, dst, mut seq) = (end(1024 + sender), end(80), 1_u32);
        let handshake = [
            Segment {
                time: 0,
                src: dst,
                dst: src,
                flags: Flags::SYN,
                ..base
            },
            Segment {
                time: 5_000,
                src,
                dst,
                ack: 1,
                flags: Flags(Flags::SYN.0 | Flags::ACK.0),
                ..base
            },
            Segment {
                time: 1_995_000,
                src: dst,
                dst: src,
                seq: 1,
                ack: 1,
                ..base
            },
        ];
        handshake
            .into_iter()
            .chain((1..=rounds).flat_map(move |round| {
                let (time, payload) =
                    (i64::from(round) * 2_000_000, 20_000 + round * 7_919 % 9_000);
                let data = Segment {
                    time,
                    src,
                    dst,
                    seq,
                    ack: 1,
                    payload,
                    ..base
                };
                seq = seq.wrapping_add(payload);
                [
                    data,
                    Segment {
                        time: time + 1_990_000,
                        src: dst,
                        dst: src,
                        seq: 1,
                        ack: seq,
                        ..base
                    },
                ]
            }))
    };
    let frames = (0..senders)
        .flat_map(flow)
        .map(|segment| Frame::tcp(&segment));
    fs::write(path, capture(Format::Pcapng, frames)).unwrap();
}

fn report_of(senders: u16, rounds: u32) -> String {
    let folder = TempDir::new().unwrap();
    write_senders(folder.path().join("in.pcapng"), senders, rounds);
    whichcca(folder.path(), "report in.pcapng -o page.html").success();
    fs::read_to_string(folder.path().join("page.html")).unwrap()
}

#[test]
fn ten_thousand_connections_are_all_listed_in_under_8_mb() {
    let page = report_of(10_000, 5);
    assert!(page.len() < 8_000_000, "{}", page.len());
    assert_eq!(page.matches(r#"["in.pcapng","#).count(), 10_000);
    assert!(page.contains(&format!(
        "the {} largest have plots",
        page.matches(r#"id="plot-"#).count()
    )));
}

#[test]
fn a_very_long_flow_is_drawn_to_its_end_in_a_small_page() {
    let page = report_of(1, 100_000);
    assert!(page.len() < 1_000_000, "{}", page.len());
    assert!(page.contains(r#""to":199.9"#));
}

#[test]
fn an_unreadable_capture_is_named_and_the_rest_is_drawn() {
    let folder = TempDir::new().unwrap();
    fs::copy(EXAMPLE, folder.path().join("good.pcap.gz")).unwrap();
    fs::write(folder.path().join("bad.pcap"), "this is no capture").unwrap();
    whichcca(folder.path(), "report bad.pcap good.pcap.gz -o page.html").code(1);
    // With nothing to show, the page stays as it was.
    whichcca(folder.path(), "report bad.pcap -o page.html").code(1);
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains("<li>bad.pcap: ") && page.contains("Window, segments in flight"));
}

/// The JSON in the page's element with this id.
fn embedded(page: &str, id: &str) -> Value {
    let (_, rest) = page.split_once(&format!(r#"id="{id}">"#)).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

/// The page's first sender, and the first row of another command on the same capture.
fn beside(folder: &Path, capture: &str, command: &str) -> (String, Value, Value) {
    let output = |line: String| {
        String::from_utf8(
            whichcca(folder, &line)
                .success()
                .get_output()
                .stdout
                .clone(),
        )
        .unwrap()
    };
    let page = output(format!("report {capture} -o -"));
    let (about, rows) = (embedded(&page, "about"), embedded(&page, "rows"));
    let fields = about["fields"].as_array().unwrap().iter();
    let sender = fields
        .zip(rows[0].as_array().unwrap())
        .map(|(name, cell)| (name.as_str().unwrap(), cell.clone()))
        .collect();
    let other = output(format!("{command} {capture} --format json"));
    (
        page,
        sender,
        serde_json::from_str(other.lines().next().unwrap()).unwrap(),
    )
}

#[test]
fn a_flow_has_the_probabilities_that_identify_gives_it() {
    let folder = TempDir::new().unwrap();
    fs::copy(EXAMPLE, folder.path().join("short")).unwrap();
    // It has more round trips than `identify` keeps.
    write_senders(folder.path().join("long"), 1, 20_000);
    for capture in ["short", "long"] {
        let (_, sender, row) = beside(folder.path(), capture, "identify");
        assert_eq!(
            [&sender["verdict"], &sender["reason"]],
            [&row["verdict"], &row["reason"]]
        );
        for field in ["cause", "advice", "family", "variant", "wireshark_filter"] {
            assert_eq!(sender.get(field), Some(&row[field]), "{capture}: {field}");
        }
        let odds = sender["odds"].as_array().unwrap();
        assert_eq!(odds.is_empty(), row["probabilities"] == json!({}));
        for pair in odds {
            let expected = row["probabilities"][pair[0].as_str().unwrap()]
                .as_f64()
                .unwrap();
            assert!(
                (pair[1].as_f64().unwrap() - expected).abs() < 1e-4,
                "{capture}: {pair}"
            );
        }
    }
}

#[test]
fn the_ticks_are_the_loss_events_that_flows_counts() {
    let example = Path::new(EXAMPLE);
    let (page, sender, row) = beside(example.parent().unwrap(), "download.pcap.gz", "flows");
    let (ticks, events) = (&embedded(&page, "plot-0")["ticks"], &row["s2c_loss_events"]);
    assert_eq!(ticks.as_array().unwrap().len(), 1);
    assert_eq!(ticks[0]["name"], format!("{events} loss events"));
    assert_eq!(
        [
            &json!(ticks[0]["spans"].as_array().unwrap().len()),
            &sender["loss_events"]
        ],
        [events; 2]
    );
}

#[test]
fn the_page_says_which_settings_change_what_it_shows() {
    let page = |flags: &str| {
        let run = whichcca(
            Path::new(FIXTURES),
            &format!("report reno.sender.pcap.xz -o -{flags}"),
        );
        String::from_utf8(run.success().get_output().stdout.clone()).unwrap()
    };
    assert!(!page("").contains(r#"class="remark""#));
    let page = page(" --among reno,bbr --anonymize");
    assert!(page.contains("Only reno, bbr were considered") && page.contains("(--anonymize)"));
}
