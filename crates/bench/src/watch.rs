//! The packet rates that `watch` holds. It sends packets, so it runs in an empty network namespace.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::timing::{finish, start};

/// How long each capture is replayed.
const SECONDS: u32 = 10;

pub fn run(whichcca: &str, captures: &[&str]) -> Result<()> {
    let links = output(&["ip", "-oneline", "link", "show", "up"])?;
    ensure!(links.is_empty(), "run this under `unshare --net`");
    let veth = "ip link add near up type veth peer name far && ip link set far up";
    output(&["sh", "-c", veth])?;
    println!(
        "| capture | replayed, packets/s | dropped | share of a core | from a file on standard input, packets/s |\n|---|--:|--:|--:|--:|"
    );
    for capture in captures {
        let [rate, dropped, busy_seconds] = replay(whichcca, capture)?;
        let words = [whichcca, "watch", "-"];
        let (child, began) = start(&words, File::open(capture)?.into())?;
        let seconds = finish(child, began, &words)?.seconds;
        let name = Path::new(capture).file_name().unwrap_or_default().display();
        println!(
            "| `{name}` | {rate:.0} | {dropped} | {:.0} % | {:.0} |",
            100.0 * busy_seconds / f64::from(SECONDS),
            count(capture)? as f64 / seconds
        );
    }
    Ok(())
}

/// Replays a capture as fast as tcpreplay can. Gives its rate, the packets that `watch` lost,
/// and the processor time that `watch` took.
fn replay(whichcca: &str, capture: &str) -> Result<[f64; 3]> {
    let mut watch = Command::new(whichcca)
        .args(["watch", "-i", "far"])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let (mut log, mut said) = (
        BufReader::new(watch.stderr.take().context("no pipe")?),
        String::new(),
    );
    // Its first line says that it is watching.
    log.read_line(&mut said)?;
    // Each lap has new addresses, and so new connections.
    let sent = output(&[
        "tcpreplay",
        "--intf1=near",
        "--topspeed",
        "--preload-pcap",
        "--loop=0",
        "--unique-ip",
        "--no-flow-stats",
        &format!("--duration={SECONDS}"),
        capture,
    ]);
    output(&["sh", "-c", &format!("kill {}", watch.id())])?;
    log.read_to_string(&mut said)?;
    let usage = watch.wait4()?;
    ensure!(usage.status.success(), "watch failed: {said}");
    Ok([
        number_before(" pps", &sent?)?,
        number_before(" dropped by", &said)?,
        (usage.rusage.utime + usage.rusage.stime).as_secs_f64(),
    ])
}

fn count(capture: &str) -> Result<u64> {
    let mut reader = whichcca_capture::Reader::new();
    reader.read_path(capture.as_ref(), |_| std::ops::ControlFlow::Continue(()))?;
    Ok(reader.finish().tcp.packets)
}

fn number_before(words: &str, text: &str) -> Result<f64> {
    let before = text
        .rsplit_once(words)
        .and_then(|(before, _)| before.split_whitespace().last());
    Ok(before
        .with_context(|| format!("no{words} in: {text}"))?
        .parse()?)
}

fn output(words: &[&str]) -> Result<String> {
    let output = Command::new(words[0]).args(&words[1..]).output();
    let output = output.with_context(|| format!("cannot run {}", words[0]))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "`{}` failed: {complaint}",
        words.join(" ")
    );
    Ok(String::from_utf8(output.stdout)?)
}
