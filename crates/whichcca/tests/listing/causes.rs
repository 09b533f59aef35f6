//! Causes and advice in the rows, on the lab's captures and on real ones.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::{Desk, repository};

fn rows(command: &str, capture: &Path) -> Vec<Value> {
    let name = capture.file_name().unwrap().to_str().unwrap();
    let desk = Desk::new().file(name, std::fs::read(capture).unwrap());
    desk.rows(&format!("{command} {name}"))
}

/// Each row of a folder's `labels.tsv`, by the names of its columns.
fn labels(folder: &Path) -> Vec<BTreeMap<String, String>> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .from_path(folder.join("labels.tsv"));
    reader
        .unwrap()
        .into_deserialize()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn a_pacing_cap_is_the_senders_limit_and_names_no_algorithm() {
    let capture = repository().join("crates/cause/tests/captures/pacing_limit.receiver.pcap.xz");
    let [row] = rows("identify", &capture).try_into().unwrap();
    assert_eq!(
        [&row["limited_by"], &row["cause"], &row["verdict"]],
        ["sender", "pacing_limit", "undetermined"]
    );
    assert!(
        row["advice"]
            .as_str()
            .unwrap()
            .contains("SO_MAX_PACING_RATE")
    );

    let [row] = rows("flows", &capture).try_into().unwrap();
    assert_eq!(
        [&row["s2c_limited_by"], &row["s2c_cause"]],
        ["sender", "pacing_limit"]
    );
    assert!(row["s2c_sender_limited_share"].as_f64() > Some(0.9));
    assert_eq!(
        row["s2c_cause_shares"]["pacing_limit"],
        row["s2c_sender_limited_share"]
    );
    assert!(row["c2s_cause"].is_null() && row["c2s_cause_shares"].is_null());
}

#[test]
#[ignore = "system test: needs ../shared/captures/causes"]
fn real_transfers_get_their_cause_and_no_wrong_algorithm() {
    let folder = repository().join("../shared/captures/causes");
    let (mut senders, mut wrong) = (0, Vec::new());
    for label in labels(&folder) {
        let file = &label["file"];
        for row in rows("identify", &folder.join(file)) {
            senders += 1;
            if row["cause"] != *label["cause"] {
                wrong.push(format!("{file}: {}", row["cause"]));
            }
            let verdict = row["verdict"].as_str().unwrap();
            assert!(
                [&label["cca"], "undetermined", "unknown"].contains(&verdict),
                "{file}: {verdict}"
            );
            if file.starts_with("parallel") {
                assert_eq!(row["parallel_streams"], 4);
                assert!((18.0..20.0).contains(&row["parallel_mbps"].as_f64().unwrap()));
            }
        }
    }
    assert_eq!(senders, 17);
    assert!(wrong.len() <= 2, "{wrong:?}");
}

#[test]
#[ignore = "system test: needs ../shared/captures/labelled"]
fn a_routers_policers_are_found_with_their_rates_and_its_shapers_are_not() {
    let folder = repository().join("../shared/captures/labelled");
    let mut found = Vec::new();
    for label in labels(&folder)
        .iter()
        .filter(|label| label["source"] == "usc")
    {
        let file = &label["file"];
        let rows = rows("identify", &folder.join(file));
        // The study's file names give a policer's rate in bits a second.
        let setting = label["path"]
            .split('-')
            .find_map(|part| part.strip_prefix("PCIR="));
        let Some(mbps) = setting.map(|bits| bits.parse::<f64>().unwrap() / 1e6) else {
            assert!(rows.iter().all(|row| row["cause"] != "policer"), "{file}");
            continue;
        };
        let is_right = |row: &Value| {
            row["policer_mbps"]
                .as_f64()
                .is_some_and(|rate| (rate / mbps - 1.0).abs() <= 0.1)
        };
        let mut labelled = rows
            .iter()
            .filter(|row| row["sport"] == label["sender_port"].parse::<u16>().unwrap())
            .peekable();
        found.push((
            file.clone(),
            labelled.peek().is_some() && labelled.all(is_right),
        ));
    }
    assert_eq!(found.len(), 9);
    assert!(found.iter().all(|(_, found)| *found), "{found:?}");
}
