//! The manual's tables of fields say what the code does. `UPDATE_DOCS=1` rewrites them.

use whichcca_identify::Classifier;
use whichcca_identify::rows::{Census, Flows, Hosts, PaperFeatures, Query, RoundFeatures, Senders};

use super::repository;

/// Compares the table after `<!-- fields: NAME -->` with the columns, less those that start with `aside`.
fn check(page: &str, name: &str, query: impl Query, aside: &[&str]) {
    let mut table = String::from("| field | meaning |\n|---|---|\n");
    for column in query.columns() {
        if !aside.iter().any(|start| column.name.starts_with(start)) {
            table += &format!(
                "| `{}` | {} |\n",
                column.name,
                column.doc.replace('|', "\\|")
            );
        }
    }
    let path = repository().join("docs").join(page);
    let text = std::fs::read_to_string(&path).unwrap().replace('\r', "");
    let marker = format!("<!-- fields: {name} -->\n");
    let (before, rest) = text.split_once(&marker).unwrap();
    let lines = rest
        .split_inclusive('\n')
        .take_while(|line| line.starts_with('|'));
    let (written, after) = rest.split_at(lines.map(str::len).sum());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, [before, &marker, &table, after].concat()).unwrap();
    } else {
        assert!(
            written == table,
            "{page} is out of date; run this test with UPDATE_DOCS=1"
        );
    }
}

#[test]
fn the_manual_defines_every_field() {
    let senders = Senders {
        classifier: Classifier::built_in(),
        all: false,
    };
    let identity = ["file", "src", "sport", "dst", "dport"];
    check("identify.md", "flow", senders.clone(), &[]);
    check("identify.md", "host", Hosts(senders.clone()), &[]);
    check(
        "identify.md",
        "census",
        Census {
            senders,
            prefixes: None,
        },
        &[],
    );
    check("flows.md", "flows", Flows, &["s2c_"]);
    check("features.md", "paper", PaperFeatures::default(), &identity);
    check("features.md", "rounds", RoundFeatures::default(), &identity);
}
