//! Each command beside its peer, on the same input in the same run.

use std::path::Path;

use anyhow::Result;

use crate::timing::{Cost, medians};

const PAPER_PEER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../whichcca/tests/peers/paper_features.py"
);
const EXAMPLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/download.pcap.gz"
);

/// What the table calls a peer, and its command.
type Peer<'a> = (&'a str, &'a [&'a str]);

pub fn run(whichcca: &str, folder: &Path) -> Result<()> {
    std::env::set_current_dir(folder)?;
    let python = std::env::var("WHICHCCA_PYTHON").unwrap_or_else(|_| "python3".into());
    let rows = |ours: &[&[&str]], peer: Option<Peer<'_>>| print_rows(whichcca, ours, peer);
    println!(
        "| command | ms | MB | peer | ms | MB | times as fast |\n|---|--:|--:|---|--:|--:|--:|"
    );
    for inputs in [
        &["transfer.pcap", "transfer.pcapng"][..],
        &["bulk.pcap"],
        &["short.pcap"],
    ] {
        let plain = inputs
            .iter()
            .flat_map(|input| [["identify", input], ["flows", input]]);
        let (plain, json): (Vec<_>, _) =
            (plain.collect(), ["flows", inputs[0], "--format", "json"]);
        let ours: Vec<_> = plain.iter().map(|it| &it[..]).chain([&json[..]]).collect();
        rows(&ours, Some(("tcptrace", &tcptrace(inputs[0]))))?;
    }
    for input in ["reno.pcap", "vegas.pcap", "bbr.pcap"] {
        rows(
            &[&["identify", input]],
            Some(("tcptrace", &tcptrace(input))),
        )?;
    }
    rows(
        &[
            &["identify", "vxlan.pcap"],
            &["identify", "payloads.pcap", "--names"],
        ],
        Some(("tcptrace", &tcptrace("transfer.pcap"))),
    )?;
    let tshark = ["tshark", "-q", "-z", "conv,udp", "-r", "quic.pcap"];
    rows(&[&["identify", "quic.pcap"]], Some(("tshark", &tshark)))?;
    rows(
        &[&["identify", "quic.pcap", "--keylog", "quic.keylog"]],
        Some((
            "tshark",
            &[&tshark[..], &["-o", "tls.keylog_file:quic.keylog"]].concat(),
        )),
    )?;
    for (input, peer) in [
        ("payloads.pcap", &["cat"][..]),
        ("transfer.pcap.gz", &["gzip", "-dc"]),
        ("transfer.pcap.zst", &["zstd", "-dc"]),
    ] {
        rows(
            &[&["identify", input]],
            Some((peer[0], &[peer, &[input]].concat())),
        )?;
    }
    rows(
        &[&["features", "transfer.pcap", "--set", "paper"]],
        Some(("tshark and pandas", &[&python, PAPER_PEER, "transfer.pcap"])),
    )?;
    rows(
        &[&["identify", "folder"]],
        Some((
            "`--jobs 1`",
            &[whichcca, "identify", "folder", "--jobs", "1"],
        )),
    )?;
    rows(&[&["identify", EXAMPLE]], None)?;
    for input in ["transfer.pcap", "bulk.pcap", "short.pcap"] {
        rows(&[&["report", input, "-o", "report.html"]], None)?;
    }
    rows(&[&["evaluate", "lab"]], None)
}

fn tcptrace(input: &str) -> [&str; 6] {
    ["tcptrace", "-n", "-l", "-r", "-W", input]
}

/// A row for each of `ours`, which are the binary's arguments.
fn print_rows(whichcca: &str, ours: &[&[&str]], peer: Option<Peer<'_>>) -> Result<()> {
    let commands = ours
        .iter()
        .map(|arguments| [&[whichcca], *arguments].concat());
    let commands: Vec<_> = commands
        .chain(peer.map(|(_, words)| words.to_vec()))
        .collect();
    let costs = medians(&commands)?;
    let cells = |cost: &Cost| format!("{:.1} | {:.0}", cost.seconds * 1e3, cost.peak_mb);
    for (arguments, cost) in ours.iter().zip(&costs) {
        let beside = match peer.zip(costs.last()) {
            Some(((name, _), peer)) => format!(
                "{name} | {} | {:.2}",
                cells(peer),
                peer.seconds / cost.seconds
            ),
            None => "| | |".into(),
        };
        let work = arguments
            .join(" ")
            .replace(EXAMPLE, "examples/download.pcap.gz");
        println!("| `{work}` | {} | {beside} |", cells(cost));
    }
    Ok(())
}
