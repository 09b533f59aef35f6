//! Against other people's captures and other tools.

use super::*;

#[test]
#[ignore = "system test: needs ../shared/captures/formats"]
fn public_captures_give_the_expected_connections_packets_and_bytes() {
    let folder = repository().join("../shared/captures/formats");
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let desk = Desk::new();
    let flows = |line: &str| {
        let mut command = desk.command(&format!("flows --format json {line}"));
        parse(&texts(command.current_dir(&folder), 0).0)
    };
    let (mut faults, mut rotated) = (Vec::new(), Vec::new());
    for line in table.lines().skip(1) {
        let mut cells: Vec<_> = line.split('\t').collect();
        if cells[0] == "zeek_vlan-collisions.pcap" {
            // Its three VLANs hold exact copies of one connection.
            cells[1] = "1";
        }
        let mut rows = flows(cells[0]);
        rows.retain(|row| row["transport"] == "tcp");
        let sum = |name| column(&rows, name).iter().filter_map(Value::as_u64).sum();
        let found = [rows.len() as u64, sum("packets"), sum("payload_bytes")];
        let allows =
            |(count, cell): (&u64, &&str)| cell.split('|').any(|it| it == count.to_string());
        if !found.iter().zip(&cells[1..]).all(allows) {
            faults.push(format!("{}: {found:?}, not {:?}", cells[0], &cells[1..4]));
        }
        rotated.extend(cells[0].starts_with("made_rotated").then_some(cells[0]));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(rotated.len(), 2);
    assert_eq!(flows(&format!("--merge {}", rotated.join(" "))).len(), 1);
}

#[test]
#[ignore = "system test: needs tshark, and pandas in $WHICHCCA_PYTHON"]
fn the_tshark_reading_agrees_with_tshark_and_pandas() {
    let example = repository().join("examples/download.pcap.gz");
    let desk = Desk::new().file("a.pcap.gz", std::fs::read(&example).unwrap());
    let ours = desk.rows("features a.pcap.gz --set paper --reading tshark --smoothing 7");
    let mut peer = Command::new(std::env::var_os("WHICHCCA_PYTHON").unwrap_or("python3".into()));
    peer.arg(repository().join("crates/whichcca/tests/peers/paper_features.py"));
    let theirs = parse(&texts(peer.arg(example).args(["--smoothing", "7"]), 0).0);
    assert!(ours.len() > 50);
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(&theirs) {
        for name in whichcca_identify::features::paper::COLUMNS {
            let agree = match (ours[name].as_f64(), theirs[name].as_f64()) {
                (Some(ours), Some(theirs)) => (ours - theirs).abs() < 1e-5,
                (ours, theirs) => ours == theirs,
            };
            assert!(agree, "{name}: {ours} against {theirs}");
        }
    }
}
