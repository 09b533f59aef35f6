//! Names from real clients, in `whichcca watch`.

use crate::process::{Process, json_rows, read, succeed};
use crate::testbed::{Host, SERVER, Testbed};

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and curl"]
fn a_watch_names_a_tls_server_and_saves_no_payload() {
    let bed = Testbed::new();
    let mut command = bed.whichcca("watch -i eth0 --names -w saved.pcap");
    let watch = Process::logged(&mut command, &bed.path("watch"), "watching");
    let curl = format!(
        "curl -qsk --noproxy '*' --resolve files.example:443:{SERVER} -o /dev/null \
         https://files.example/medium"
    );
    bed.sh(Host::Client, &curl);
    assert_eq!(watch.end("INT"), Some(0));
    let last = json_rows(&read(bed.path("watch.out"))).pop().unwrap();
    assert!(
        last["event"] == "final" && last["name"] == "files.example",
        "{last}"
    );

    let saved = std::fs::read(bed.path("saved.pcap")).unwrap();
    assert!(!saved.windows(13).any(|bytes| bytes == b"files.example"));
    let hosts = json_rows(&succeed(
        &mut bed.whichcca("saved.pcap --by name --format json"),
    ));
    assert!(
        hosts[0]["name"].is_null() && hosts[0]["os"] == "linux",
        "{hosts:?}"
    );
}
