//! Each command beside its peer, on the same input in the same run.

use std::path::Path;

use anyhow::Result;

use crate::timing::{Cost, median};

const PAPER_PEER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../whichcca/tests/peers/paper_features.py"
);
const EXAMPLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/download.pcap.gz"
);

pub fn run(whichcca: &str, folder: &Path) -> Result<()> {
    std::env::set_current_dir(folder)?;
    let python = std::env::var("WHICHCCA_PYTHON").unwrap_or_else(|_| "python3".into());
    let row = |arguments: &[&str], peer: Option<(&str, Cost)>| -> Result<()> {
        let ours = median(&[&[whichcca], arguments].concat())?;
        let beside = peer.map_or_else(
            || "| | |".into(),
            |(name, peer)| {
                format!(
                    "{name} | {:.1} | {:.0} | {:.2}",
                    peer.seconds * 1e3,
                    peer.peak_mb,
                    peer.seconds / ours.seconds
                )
            },
        );
        let work = arguments
            .join(" ")
            .replace(EXAMPLE, "examples/download.pcap.gz");
        println!(
            "| `{work}` | {:.1} | {:.0} | {beside} |",
            ours.seconds * 1e3,
            ours.peak_mb
        );
        Ok(())
    };
    println!(
        "| command | ms | MB | peer | ms | MB | times as fast |\n|---|--:|--:|---|--:|--:|--:|"
    );
    for inputs in [
        &["transfer.pcap", "transfer.pcapng"][..],
        &["bulk.pcap"],
        &["short.pcap"],
    ] {
        let peer = Some((
            "tcptrace",
            median(&["tcptrace", "-n", "-l", "-r", "-W", inputs[0]])?,
        ));
        for input in inputs {
            row(&["identify", input], peer)?;
            row(&["flows", input], peer)?;
        }
        row(&["flows", inputs[0], "--format", "json"], peer)?;
    }
    for (input, peer) in [
        ("payloads.pcap", &["cat"][..]),
        ("transfer.pcap.gz", &["gzip", "-dc"]),
        ("transfer.pcap.zst", &["zstd", "-dc"]),
    ] {
        row(
            &["identify", input],
            Some((peer[0], median(&[peer, &[input]].concat())?)),
        )?;
    }
    let peer = median(&[&python, PAPER_PEER, "transfer.pcap"])?;
    row(
        &["features", "transfer.pcap", "--set", "paper"],
        Some(("tshark and pandas", peer)),
    )?;
    let peer = median(&[whichcca, "identify", "folder", "--jobs", "1"])?;
    row(&["identify", "folder"], Some(("`--jobs 1`", peer)))?;
    row(&["identify", EXAMPLE], None)?;
    for input in ["transfer.pcap", "bulk.pcap", "short.pcap"] {
        row(&["report", input, "-o", "report.html"], None)?;
    }
    row(&["evaluate", "lab"], None)
}
