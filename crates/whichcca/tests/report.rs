//! `report` and the other pages, as files and in a browser.

#[cfg(unix)]
mod browser;

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use tempfile::TempDir;
use whichcca_identify::capture::build::{Format, Frame, capture};
use whichcca_identify::capture::{Endpoint, Flags, Segment};

const EXAMPLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/download.pcap.gz"
);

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
        page.matches("<template").count()
    )));
}

#[test]
fn a_very_long_flow_is_drawn_to_its_end_in_a_small_page() {
    let page = report_of(1, 100_000);
    assert!(page.len() < 1_000_000, "{}", page.len());
    assert!(page.contains(r#"data-to="199.9"#));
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

#[cfg(unix)]
#[test]
#[ignore = "system test: needs chromium"]
fn pages_sort_open_and_zoom_in_a_browser_and_markup_stays_text() {
    const MARKUP: &str = "<img src=x onerror=alert(1)>\"'<!--<script>&amp;";
    let folder = TempDir::new().unwrap();
    let data = folder.path().join("data");
    // A folder named `<` puts a closing tag in the path.
    fs::create_dir_all(data.join("<")).unwrap();
    let name = format!("</script>{MARKUP} bbr.pcap.gz");
    fs::copy(EXAMPLE, data.join(&name)).unwrap();
    write_senders(data.join("reno.pcapng"), 2, 50);
    fs::write(
        data.join(format!("{MARKUP} vegas.pcap")),
        "this is no capture",
    )
    .unwrap();
    whichcca(folder.path(), "report data -o flows.html").code(1);
    whichcca(folder.path(), "evaluate data --report scores.html").code(1);
    whichcca(
        folder.path(),
        "train data -o model --epochs 3 --report run.html",
    )
    .code(1);

    let mut browser = browser::Browser::start();
    browser.open(&folder.path().join("flows.html"));
    let files = "$$('#senders td:last-child').map(cell => cell.title)";
    assert_eq!(browser.value(files)[0], format!("data/{name}"));
    browser.click("#senders th:nth-child(5)");
    assert_eq!(browser.value(files)[2], format!("data/{name}"));

    let shown = |browser: &mut browser::Browser| {
        browser
            .value("$('#flow').innerText")
            .as_str()
            .unwrap()
            .to_owned()
    };
    browser.click("#senders tbody tr:first-child");
    assert!(shown(&mut browser).contains("reno.pcapng"));
    browser.click("#senders tbody tr:last-child");
    assert!(shown(&mut browser).contains(&name));

    let views = "$$('#flow .data svg').map(svg => Math.round(100 * svg.viewBox.baseVal.width / svg.getAttribute('width'))).join()";
    let first_tick = "$('#flow .ticks span').textContent";
    assert_eq!(
        [browser.value(views), browser.value(first_tick)],
        ["100,100,100,100", "0"]
    );
    browser.drag("#flow .data", 0.5, 0.75);
    assert_eq!(browser.value(views), "25,25,25,25");
    assert_ne!(browser.value(first_tick), "0");
    assert_ne!(browser.value("$('#flow output').textContent"), "");
    browser.click("#flow figcaption button");
    assert_eq!(browser.value(views), "100,100,100,100");
    browser.assert_quiet();

    for page in ["flows.html", "scores.html", "run.html"] {
        browser.open(&folder.path().join(page));
        assert!(
            browser
                .value("$('ul').textContent")
                .as_str()
                .unwrap()
                .contains(MARKUP),
            "{page}"
        );
        assert_eq!(browser.value("$$('img').length"), 0, "{page}");
        assert_eq!(
            browser.value("$$('.ticks span').length > 2"),
            true,
            "{page}"
        );
        browser.assert_quiet();
    }
}
