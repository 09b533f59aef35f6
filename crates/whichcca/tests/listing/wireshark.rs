//! tshark, given a row's filter, shows that connection's packets and no others.

use whichcca_identify::capture::build::Tunnel;

use super::*;

/// The connections of `file` for which tshark counts other packets than `flows` does.
fn mismatches(desk: &Desk, file: &str) -> Vec<String> {
    let rows = desk.rows(&format!("flows {file}"));
    assert!(!rows.is_empty());
    let mismatch = |row: &Value| {
        let filter = row["wireshark_filter"].as_str().unwrap();
        let mut tshark = Command::new("tshark");
        tshark.args([
            "-n",
            "-T",
            "fields",
            "-e",
            "frame.number",
            "-Y",
            filter,
            "-r",
        ]);
        let shown = texts(tshark.arg(desk.path(file)), 0).0.lines().count();
        (row["packets"] != shown).then(|| format!("{shown} of {} by {filter}", row["packets"]))
    };
    rows.iter().filter_map(mismatch).collect()
}

#[test]
#[ignore = "system test: needs tshark"]
fn a_filter_parts_connections_that_share_hosts_and_ports_in_tunnels_too() {
    let again = Segment {
        time: 500_000_000_000,
        src: end("10.0.0.1:2000"),
        dst: end("10.0.0.2:80"),
        seq: 1 << 30,
        flags: Flags::SYN,
        ..Segment::default()
    };
    let mut plain = [
        exchange("10.0.0.1:2000", "10.0.0.2:80", 100, 1),
        exchange("10.0.0.2:2000", "10.0.0.1:80", 100, 1),
        exchange("[2001:db8::1]:2000", "[2001:db8::2]:80", 100, 1),
    ]
    .concat();
    plain.push(Frame::tcp(&again));
    for tunnel in [None, Some(Tunnel::Gre), Some(Tunnel::Vxlan(7))] {
        let wrap = |frame: &Frame| tunnel.map_or(frame.clone(), |it| frame.clone().tunnel(it));
        let desk = Desk::new().pcap("a.pcap", &Vec::from_iter(plain.iter().map(wrap)));
        assert_eq!(desk.rows("flows a.pcap").len(), 4);
        assert_eq!(mismatches(&desk, "a.pcap"), [""; 0]);
    }
}
