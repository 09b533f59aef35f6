//! `identify --by`.

use super::*;

fn desk() -> Desk {
    let servers = ["10.1.1.1:80", "10.1.1.1:81", "10.1.1.2:80", "10.1.2.1:80"];
    servers
        .iter()
        .enumerate()
        .fold(Desk::new(), |desk, (at, server)| {
            desk.pcap(&format!("d/{at}.pcap"), &download_from(server))
        })
}

#[test]
fn a_host_has_one_row_for_all_its_flows_and_files() {
    let desk = desk();
    let rows = desk.rows("d --by host");
    assert_eq!(column(&rows, "src"), ["10.1.1.1", "10.1.1.2", "10.1.2.1"]);
    assert_eq!(column(&rows, "flows"), [2, 1, 1]);
    assert_eq!(column(&rows, "verdict"), ["cubic"; 3]);
    assert!(rows[0]["confidence"].as_f64() >= rows[1]["confidence"].as_f64());
    assert_eq!(rows[0]["algorithms"], serde_json::json!(["cubic"]));
    assert!(rows[0]["initial_window"] == 10 && rows[0]["mss"] == 1460);
    assert_eq!(rows[0]["os"], "linux");
    assert!(
        rows[0]["option_order"]
            .as_str()
            .unwrap()
            .starts_with("mss,")
    );
}

#[test]
fn a_census_counts_each_network() {
    let desk = desk();
    let flows = |flags| {
        let rows = desk.rows(&format!("d --by prefix {flags}"));
        let cubic = rows.iter().filter(|row| row["verdict"] == "cubic");
        cubic
            .map(|row| format!("{} {}", row["prefix"], row["flows"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(flows(""), [r#""10.1.1.0/24" 3"#, r#""10.1.2.0/24" 1"#]);
    assert_eq!(flows("--prefix4 16"), [r#""10.1.0.0/16" 4"#]);
}

#[test]
fn a_census_of_all_accounts_for_everything_without_rows_of_zeros() {
    let rows = desk().rows("d --by all");
    assert_eq!(column(&rows, "verdict"), ["cubic", "small"]);
    assert_eq!(rows[0]["flows_with_evidence"], 4);
    assert!(rows[0]["estimated_flow_share"].as_f64() > Some(0.9));
    assert_eq!(rows[0]["estimated_byte_share_high"], 1.0);
    for share in ["flow_share", "byte_share", "traffic_share"] {
        let sum: f64 = column(&rows, share).iter().filter_map(Value::as_f64).sum();
        // An algorithm that is estimated to run on less than one sender has no row.
        assert!((sum - 1.0).abs() < 0.01, "{share}: {sum}");
    }
}
