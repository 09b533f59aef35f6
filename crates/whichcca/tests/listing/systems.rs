//! `--asn` and `--by asn`.

use serde_json::json;

use super::*;

fn desk() -> Desk {
    let servers = [
        "192.0.2.1",
        "192.0.2.9",
        "198.51.100.1",
        "203.0.113.1",
        "10.0.0.1",
    ];
    let database = std::fs::read(repository().join("fixtures/asn.mmdb")).unwrap();
    let desk = Desk::new().file("asn.mmdb", database);
    servers.iter().enumerate().fold(desk, |desk, (at, server)| {
        desk.pcap(
            &format!("d/{at}.pcap"),
            &download_from(&format!("{server}:80")),
        )
    })
}

#[test]
fn a_sender_has_the_system_of_its_true_address() {
    let desk = desk();
    let numbers = json!([64496, 64496, 64497, 64498, null]);
    for flags in ["", "--anonymize"] {
        let rows = desk.rows(&format!("d --asn asn.mmdb {flags}"));
        assert_eq!(json!(column(&rows, "asn")), numbers);
        assert!(rows[0]["as_name"] == "Example Ltd" && rows[3]["as_name"] == "In IPinfo's layout");
    }
    let rows = desk.rows("flows d --asn asn.mmdb");
    assert_eq!(json!(column(&rows, "server_asn")), numbers);
    assert_eq!(column(&rows, "client_asn"), [64496; 5]);
    assert_eq!(
        desk.rows("d/2.pcap --asn asn.mmdb --by host")[0]["asn"],
        64497
    );
    assert!(
        desk.run("report d --asn asn.mmdb -o -", 0)
            .0
            .contains("Example Ltd")
    );
}

#[test]
fn an_ipv6_address_has_one_too() {
    let desk = desk().pcap(
        "6.pcap",
        &exchange("[fd00::1]:5000", "[2001:db8::1]:80", 10, 1),
    );
    let row = &desk.rows("flows 6.pcap --asn asn.mmdb")[0];
    assert_eq!(
        json!([row["client_asn"], row["server_asn"]]),
        json!([null, 64496])
    );
}

#[test]
fn a_census_counts_each_system() {
    let desk = desk();
    let rows = desk.rows("d --asn asn.mmdb --by asn");
    let cubic = rows.iter().filter(|row| row["verdict"] == "cubic");
    let counts = Value::from_iter(cubic.map(|row| json!([row["asn"], row["flows"]])));
    assert_eq!(
        counts,
        json!([[null, 1], [64496, 2], [64497, 1], [64498, 1]])
    );
    let (table, _) = desk.run("d --asn asn.mmdb --by asn --sort as", 0);
    assert!(
        table.contains("AS64496 Example Ltd") && !table.contains('\x1b'),
        "{table}"
    );
}

#[test]
fn a_database_that_cannot_serve_is_named() {
    let desk = desk();
    let database = std::fs::read(desk.path("asn.mmdb")).unwrap();
    let mut no_numbers = database.clone();
    for key in [&b"autonomous_system_number"[..], b"asn"] {
        let at = database.windows(key.len()).position(|it| it == key);
        no_numbers[at.unwrap()] = b'x';
    }
    let desk = desk
        .file("cut.mmdb", &database[..500])
        .file("other.mmdb", no_numbers);
    for (flags, status, message) in [
        ("--by asn", 2, "--by asn needs a database"),
        ("--asn none.mmdb", 1, "none.mmdb: "),
        ("--asn cut.mmdb", 1, "cut.mmdb: not a MaxMind database"),
        ("--asn other.mmdb", 1, "has no AS numbers"),
        ("--asn asn.mmdb -o asn.mmdb", 2, "would overwrite an input"),
    ] {
        let (_, errors) = desk.run(&format!("d {flags}"), status);
        assert!(errors.contains(message), "{flags}: {errors}");
    }
}
