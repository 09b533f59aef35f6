//! The ring on the loopback interface of a network namespace of the test's own.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::ops::ControlFlow;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sched::{CloneFlags, unshare};
use whichcca_capture::build::Frame;
use whichcca_capture::{Decoder, Segment};
use whichcca_live::filter::Filter;
use whichcca_live::{LinkType, Options, PcapWriter, Ring};

fn open_in_new_namespace(interface: &str, filter: Filter, ring_bytes: usize) -> Ring {
    unshare(CloneFlags::CLONE_NEWNET).unwrap();
    assert!(
        Command::new("ip")
            .args(["link", "set", "lo", "up"])
            .status()
            .unwrap()
            .success()
    );
    let latency = Duration::from_millis(10);
    Ring::open(
        interface,
        Options {
            snap_length: 128,
            filter,
            ring_bytes,
            latency,
        },
    )
    .unwrap()
}

/// Sends one segment to ports 80 and 81 over each IP version, and one datagram to port 80.
/// Returns tcpdump's lines for the packets with payload.
fn capture(interface: &str, link_type: LinkType, filter: Filter) -> Vec<String> {
    let mut ring = open_in_new_namespace(interface, filter, 4 << 20);
    assert_eq!(ring.link_type(), link_type);
    let _open = ["127.0.0.1:80", "127.0.0.1:81", "[::1]:80", "[::1]:81"].map(|address| {
        let listener = TcpListener::bind(address).unwrap();
        let mut client = TcpStream::connect(address).unwrap();
        client.write_all(&[0; 1000]).unwrap();
        (listener, client)
    });
    let udp = UdpSocket::bind("127.0.0.1:80").unwrap();
    udp.send_to(&[0; 1000], "127.0.0.1:80").unwrap();

    let mut tcpdump = Command::new("tcpdump");
    let mut tcpdump = tcpdump
        .arg("-qnr-")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut pcap = PcapWriter::new(tcpdump.stdin.take().unwrap(), link_type, 148).unwrap();
    while ring.wait(Duration::from_millis(300)).unwrap() {
        ring.drain(|packet| {
            assert!(packet.data.len() <= 148);
            pcap.write(&packet).unwrap();
        });
    }
    drop(pcap);
    assert_eq!(ring.counts().unwrap().dropped, 0);
    let text = String::from_utf8(tcpdump.wait_with_output().unwrap().stdout).unwrap();
    text.lines()
        .filter(|line| line.ends_with(" 1000"))
        .map(String::from)
        .collect()
}

#[test]
#[ignore = "system test: needs root, ip and tcpdump"]
fn tcpdump_reads_once_each_packet_that_the_filter_takes() {
    for (interface, link_type) in [("lo", LinkType::Ethernet), ("any", LinkType::LinuxSll2)] {
        assert_eq!(capture(interface, link_type, Filter::All).len(), 5);
        assert_eq!(capture(interface, link_type, Filter::Tcp).len(), 4);
        let lines = capture(interface, link_type, Filter::TcpPort(81));
        assert_eq!(lines.len(), 2, "{lines:?}");
        assert!(
            lines.iter().all(|line| line.contains(".81: tcp")),
            "{lines:?}"
        );
    }
}

#[test]
#[ignore = "system test: needs root and ip"]
fn a_full_ring_counts_what_it_drops() {
    let mut ring = open_in_new_namespace("lo", Filter::All, 0);
    let udp = UdpSocket::bind("127.0.0.1:9").unwrap();
    for _ in 0..10_000 {
        udp.send_to(&[0; 100], "127.0.0.1:9").unwrap();
    }
    let counts = ring.counts().unwrap();
    assert!(
        counts.dropped > 10_000 && counts.received > counts.dropped,
        "{counts:?}"
    );
}

#[test]
#[ignore = "system test: needs root, ip and python3"]
fn the_vlan_tag_that_the_kernel_takes_off_is_put_back() {
    const SEND_ON_LOOPBACK: &str = "import socket, sys
socket.socket(socket.AF_PACKET, socket.SOCK_RAW).sendto(sys.stdin.buffer.read(), ('lo', 0))";
    let frame = Frame::tcp(&Segment::default()).vlan(7);
    let mut tagged_domain = 0;
    let _ = Decoder::new().decode(frame.record(), |segment| {
        tagged_domain = segment.domain;
        ControlFlow::Continue(())
    });
    for interface in ["lo", "any"] {
        let mut ring = open_in_new_namespace(interface, Filter::All, 4 << 20);
        let mut sender = Command::new("python3")
            .args(["-c", SEND_ON_LOOPBACK])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        sender
            .stdin
            .take()
            .unwrap()
            .write_all(&frame.bytes)
            .unwrap();
        assert!(sender.wait().unwrap().success());

        let (link_type, mut domains) = (ring.link_type(), Vec::new());
        while ring.wait(Duration::from_millis(300)).unwrap() {
            ring.drain(|packet| {
                packet.decode(link_type, &mut Decoder::new(), |segment, _| {
                    domains.push(segment.domain)
                });
            });
        }
        assert_eq!(domains, [tagged_domain], "{interface}");
    }
}
