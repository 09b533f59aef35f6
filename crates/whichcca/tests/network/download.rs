//! From tcpdump to a verdict.

use crate::process::{Process, json_rows, succeed};
use crate::testbed::Host;
use crate::trials::nine_in_ten;

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl, curl and tcpdump"]
fn a_real_download_is_named_from_either_end() {
    nine_in_ten("download", |bed, algorithm| {
        bed.limit(10, 60);
        let taps = [(Host::Server, "sender.pcap"), (Host::Client, "saved.pcap")];
        let captures = taps.map(|(host, name)| {
            let mut tcpdump = bed.command(host, "tcpdump");
            tcpdump.args(["-i", "eth0", "-n", "-s", "96", "-Z", "root", "-w", name]);
            Process::logged(&mut tcpdump, &bed.path(name), "listening")
        });
        bed.download(15);
        assert_eq!(captures.map(|tcpdump| tcpdump.end("INT")), [Some(0); 2]);
        let rows = json_rows(&succeed(
            &mut bed.whichcca("sender.pcap saved.pcap --format json"),
        ));
        let verdicts: Vec<_> = rows
            .iter()
            .map(|row| row["verdict"].as_str().unwrap())
            .collect();
        (
            verdicts == [algorithm; 2],
            format!("{verdicts:?} at the sender and the receiver"),
        )
    });
}
