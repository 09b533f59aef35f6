//! `whichcca probe --http3`, against ngtcp2's server over an unshaped path.

use std::fs;
use std::process::Command;

use crate::probe::{number, row};
use crate::process::{fail, succeed};
use crate::testbed::{Host, SERVER, Testbed};
use crate::trials::nine_in_ten;

/// `probe --http3` as the user nobody, who has no capabilities.
fn probe(bed: &Testbed, arguments: &str) -> Command {
    // That user may not be able to reach Cargo's folder.
    let binary = bed.path("whichcca");
    if !binary.exists() {
        succeed(
            Command::new("cp")
                .arg(env!("CARGO_BIN_EXE_whichcca"))
                .arg(&binary),
        );
        bed.sh(Host::Client, "chown 65534 .");
    }
    let mut command = bed.command(Host::Client, "setpriv");
    command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
    command.args(["./whichcca", "probe", "--http3"]);
    command.args(arguments.split_whitespace());
    command
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, ngtcp2-server, openssl and setpriv"]
fn each_algorithm_of_ngtcp2_is_named_without_root() {
    nine_in_ten("http3", |bed, algorithm| {
        bed.start_gtlsserver(algorithm, 4433);
        let page = "<img src=small><video src=medium></video>";
        fs::write(bed.path("index.html"), page).unwrap();
        let site = format!("{SERVER}:4433/index.html --cacert certificate.pem -w saved.pcap");
        let found = row(&mut probe(bed, &site));
        assert_eq!(found["transport"], "quic", "{found}");
        assert_eq!(found["resource"], format!("https://{SERVER}:4433/medium"));
        // The saved headers hold the same connection, and no secrets.
        assert_eq!(
            row(&mut bed.whichcca("saved.pcap"))["dport"],
            found["dport"]
        );
        let saved = fs::read(bed.path("saved.pcap")).unwrap();
        assert!(!saved.windows(6).any(|bytes| bytes == b"SECRET"));
        let (megabytes, seconds) = (number(&found, "bytes") / 1e6, number(&found, "duration_s"));
        let (verdict, confidence) = (&found["verdict"], &found["confidence"]);
        (
            verdict == algorithm,
            format!("{verdict} ({confidence}) in {seconds:.1} s and {megabytes:.1} MB"),
        )
    });
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, ngtcp2-server, openssl and setpriv"]
fn what_stands_in_the_way_of_quic_is_named() {
    let mut bed = Testbed::new();
    bed.start_gtlsserver("cubic", 4433);
    for (arguments, message) in [
        (format!("{SERVER}:4433"), "not from a trusted authority"),
        (format!("{SERVER}:4433/missing -k"), "404"),
        (format!("{SERVER}:4434"), "(UDP) refused"),
        (format!("http://{SERVER}/"), "cannot fetch an http:// URL"),
    ] {
        fail(&mut probe(&bed, &arguments), 1, message);
    }
}
