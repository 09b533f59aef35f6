//! UDP: what is taken for QUIC, its place among the segments, and the payload that observers see.

use whichcca_capture::build::{CaptureWriter, Format, Tunnel, capture};
use whichcca_capture::{Datagram, LinkType, Payload, Sink};

use super::*;

const INITIAL: &[u8] = b"\xc3\0\0\0\x01\x08abcdefgh\0";
const SHORT: &[u8] = b"\x41abcdefgh";

fn udp(milliseconds: Nanos, src: &str, dst: &str, captured: &[u8]) -> Frame {
    Frame::udp(&Datagram {
        time: START + milliseconds * 1_000_000,
        src: endpoint(src),
        dst: endpoint(dst),
        payload: 1200,
        captured,
        ..Datagram::default()
    })
}

#[derive(Default)]
struct Recorder {
    observes: bool,
    /// The time of each segment and datagram, and a datagram's bytes.
    taken: Vec<(Nanos, Vec<u8>)>,
    observed: Vec<Vec<u8>>,
    secrets: Vec<u8>,
}

impl Sink for Recorder {
    fn take(&mut self, segment: &Segment) -> ControlFlow<()> {
        self.taken.push((segment.time, Vec::new()));
        ControlFlow::Continue(())
    }

    fn take_datagram(&mut self, datagram: &Datagram) -> ControlFlow<()> {
        assert_eq!(datagram.payload, 1200);
        self.taken.push((datagram.time, datagram.captured.to_vec()));
        ControlFlow::Continue(())
    }

    fn try_take_datagram(&mut self, datagram: &Datagram) -> bool {
        self.take_datagram(datagram).is_continue()
    }

    fn take_secrets(&mut self, keylog: &[u8]) {
        self.secrets.extend(keylog);
    }

    fn observes(&self) -> bool {
        self.observes
    }

    fn observe(&mut self, payload: Payload) {
        self.observed.push(match payload {
            Payload::Tcp(_, bytes) => bytes.to_vec(),
            Payload::Udp(datagram) => datagram.captured.to_vec(),
        });
    }
}

fn record(file: &[u8], observes: bool) -> (Recorder, Summary) {
    let mut recorder = Recorder {
        observes,
        ..Recorder::default()
    };
    let mut reader = Reader::new();
    reader.read_bytes_into(file, &mut recorder).unwrap();
    (recorder, reader.finish())
}

#[test]
fn quic_is_found_on_port_443_and_after_a_handshake_on_any_port() {
    let (client, server) = ("192.0.2.1:50000", "192.0.2.2:4433");
    let frames = [
        udp(0, client, server, SHORT),
        udp(1, client, server, INITIAL),
        udp(2, server, client, SHORT).tunnel(Tunnel::Vxlan(7)),
        udp(3, "192.0.2.9:50001", server, SHORT),
        udp(4, "192.0.2.9:50001", "192.0.2.2:53", SHORT),
        udp(5, "[2001:db8::1]:443", "[2001:db8::2]:50000", SHORT),
    ];
    let (recorder, summary) = record(&capture(Format::PcapNanos, frames), false);
    let taken = recorder.taken.iter().map(|it| (it.0 - START) / 1_000_000);
    assert_eq!(Vec::from_iter(taken), [1, 2, 3, 5]);
    assert_eq!(summary.quic.packets, 4);
    assert_eq!(summary.skipped[&Skip::Udp].packets, 2);
}

#[test]
fn a_late_datagram_is_put_back_among_the_segments_with_its_bytes() {
    let tcp = |milliseconds: Nanos| {
        let time = START + milliseconds * 1_000_000;
        Frame::tcp(&Segment { time, ..data() })
    };
    let late = udp(5, "192.0.2.1:443", "192.0.2.2:50000", SHORT);
    let file = capture(Format::PcapNanos, [tcp(0), tcp(10), late, tcp(11)]);
    let (recorder, _) = record(&file, false);
    assert!(recorder.taken.is_sorted());
    assert_eq!(recorder.taken[1].1, SHORT);
}

#[test]
fn an_observer_sees_payload_without_the_links_padding() {
    let mut tcp = Frame::tcp(&Segment {
        payload: 3,
        ..data()
    });
    tcp.bytes.extend(b"GET\0\0");
    let dns = udp(1, "192.0.2.1:53", "192.0.2.2:50000", b"answer");
    let file = capture(Format::Pcap, [tcp, dns]);
    assert_eq!(record(&file, true).0.observed, [&b"GET"[..], b"answer"]);
    assert!(record(&file, false).0.observed.is_empty());
}

#[test]
fn a_pcapng_files_secrets_are_passed_on() {
    let mut writer = CaptureWriter::new(Vec::new(), Format::Pcapng, LinkType::ETHERNET).unwrap();
    writer.write_secrets(b"a line\n").unwrap();
    writer.write(Frame::tcp(&data()).record()).unwrap();
    let (recorder, summary) = record(&writer.finish().unwrap(), false);
    assert_eq!(recorder.secrets, b"a line\n");
    assert_eq!(summary.tcp.packets, 1);
}
