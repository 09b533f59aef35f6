//! One transfer gives one result, however it was captured.

use whichcca_identify::capture::build::Tunnel;

use super::*;

/// The rows of `identify` and `flows`, without the fields whose names end in one of `aside`.
fn results(desk: &Desk, input: &str, aside: &[&str]) -> Vec<Value> {
    let commands = ["identify", "flows"].map(|command| desk.rows(&format!("{command} {input}")));
    let mut rows = commands.concat();
    assert_eq!(rows.len(), 2);
    for row in &mut rows {
        let kept = |name: &str| name != "file" && !aside.iter().any(|end| name.ends_with(end));
        row.as_object_mut().unwrap().retain(|name, _| kept(name));
    }
    rows
}

fn assert_same(desk: Desk, input: &str, aside: &[&str]) {
    let desk = desk.pcap("plain.pcap", &download());
    assert_eq!(
        results(&desk, input, aside),
        results(&desk, "plain.pcap", aside)
    );
}

#[test]
fn the_example_is_cubic_with_or_without_the_commands_name() {
    let example = std::fs::read(repository().join("examples/download.pcap.gz")).unwrap();
    let desk = Desk::new().file("a.pcap.gz", example);
    let rows = desk.rows("a.pcap.gz");
    assert_eq!(rows, desk.rows("identify a.pcap.gz"));
    assert_eq!(column(&rows, "verdict"), ["cubic"]);
    assert_eq!(
        (&rows[0]["src"], &rows[0]["limited_by"]),
        (&SERVER.into(), &"network".into())
    );
    assert!((rows[0]["rtt_min_ms"].as_f64().unwrap() - 50.0).abs() < 5.0);
    assert_same(desk, "a.pcap.gz", &[]);
}

#[test]
fn pcapng_changes_nothing() {
    let desk = Desk::new().file("a.pcapng", capture(Format::Pcapng, download()));
    assert_same(desk, "a.pcapng", &[]);
}

#[test]
fn a_tunnel_changes_nothing() {
    for tunnel in [Tunnel::Gre, Tunnel::Vxlan(7), Tunnel::GtpU(9)] {
        let frames: Vec<_> = download().into_iter().map(|it| it.tunnel(tunnel)).collect();
        assert_same(Desk::new().pcap("a.pcap", &frames), "a.pcap", &[]);
    }
}

#[test]
fn capturing_twice_changes_only_the_packet_counts() {
    let frames: Vec<_> = download()
        .into_iter()
        .flat_map(|it| [it.clone(), it])
        .collect();
    let counts = ["packets", "payload_bytes", "duplicates", "capture_faults"];
    assert_same(Desk::new().pcap("a.pcap", &frames), "a.pcap", &counts);
}

#[test]
fn rotated_files_merge_in_time_order_whatever_their_names() {
    let frames = download();
    let (early, late) = frames.split_at(frames.len() / 3);
    let desk = Desk::new().pcap("r/b.pcap", early).pcap("r/a.pcap", late);
    assert_eq!(desk.rows("flows r").len(), 2);
    assert_same(desk, "r --merge", &[]);
}

#[test]
fn a_direction_that_was_not_captured_is_null() {
    let desk = Desk::new().pcap("a.pcap", &download_with(|segment| is_server(segment.src)));
    let (json, warnings) = desk.run("flows a.pcap --format json", 0);
    let row = parse(&json).remove(0);
    let mut unseen = row
        .as_object()
        .unwrap()
        .iter()
        .filter(|(name, _)| name.starts_with("c2s_"));
    assert!(unseen.clone().count() > 20 && unseen.all(|(_, value)| value.is_null()));
    assert!(row["one_sided"] == true && row["s2c_bytes"].as_u64() > Some(1_000_000));
    assert!(warnings.contains("one direction only"), "{warnings}");
}
