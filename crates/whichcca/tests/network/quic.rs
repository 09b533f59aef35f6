//! ngtcp2's client and server, in `whichcca watch`.

use crate::process::{Process, json_rows, read, succeed};
use crate::testbed::{Host, SERVER, Testbed};

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl, ngtcp2-server and ngtcp2-client"]
fn a_watch_decrypts_with_a_growing_key_log_and_saves_only_headers() {
    let mut bed = Testbed::new();
    bed.add_file("quic", 5_000_000);
    bed.start_gtlsserver("cubic", 4433);
    bed.limit(20, 20);
    std::fs::write(bed.path("secrets"), "").unwrap();
    let mut command = bed.whichcca("watch -i eth0 --keylog secrets -w saved.pcap");
    let watch = Process::logged(&mut command, &bed.path("watch"), "watching");
    let client = format!(
        "SSLKEYLOGFILE=secrets gtlsclient --quiet --exit-on-all-streams-close \
         {SERVER} 4433 https://{SERVER}/quic"
    );
    bed.sh(Host::Client, &client);
    assert_eq!(watch.end("INT"), Some(0));
    let last = json_rows(&read(bed.path("watch.out"))).pop().unwrap();
    assert!(
        last["event"] == "final" && last["decryption"] == "decrypted",
        "{last}"
    );
    assert!(
        (5_000_000..5_010_000).contains(&last["bytes"].as_u64().unwrap()),
        "{last}"
    );

    let flows = "flows saved.pcap --keylog secrets --format json";
    let saved = json_rows(&succeed(&mut bed.whichcca(flows))).remove(0);
    assert!(
        saved["decryption"] == "cut_short" && saved["s2c_bytes"].as_u64() > Some(5_000_000),
        "{saved}"
    );
}
