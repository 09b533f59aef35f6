//! Real clients' QUIC handshakes, against the names that tshark 4.0 reads in them.

use std::ops::ControlFlow;
use std::path::Path;

use whichcca_capture::{Payload, Reader, Segment, Sink};
use whichcca_flow::Connection;
use whichcca_names::Directory;

/// A directory, and the connection that the first datagram began.
#[derive(Default)]
struct Observer(Directory, Option<Connection>);

impl Sink for Observer {
    fn take(&mut self, _: &Segment<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn observes(&self) -> bool {
        true
    }

    fn observe(&mut self, payload: Payload<'_>) {
        self.0.observe(payload);
        if let (Payload::Udp(datagram), None) = (payload, &self.1) {
            let connection = self.1.insert(Connection::default());
            (connection.client, connection.server) = (datagram.src, datagram.dst);
            (connection.start, connection.end) = (datagram.time, i64::MAX);
        }
    }
}

#[test]
#[ignore = "system test: needs ../shared/captures/formats"]
fn browsers_initial_packets_give_their_servers_names() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/captures/formats");
    for (file, name) in [
        (
            "zeek_chromium-115.0.5790.110-google-de-fragmented.pcap",
            "www.google.de",
        ),
        (
            "zeek_firefox-102.13.0esr-blog-cloudflare-com.pcap",
            "blog.cloudflare.com",
        ),
    ] {
        let mut observer = Observer::default();
        Reader::new()
            .read_path_into(&folder.join(file), &mut observer)
            .unwrap();
        let found = observer.0.finish(&observer.1.unwrap());
        assert_eq!(found.unwrap().name.as_str(), name);
    }
}
