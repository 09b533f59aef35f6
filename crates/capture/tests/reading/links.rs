//! Link layers.

use std::io::Write;
use std::process::{Command, Stdio};

use whichcca_capture::LinkType;
use whichcca_capture::build::{Format, Tunnel, capture};

use super::*;

pub const SNAP: [u8; 8] = [0xaa, 0xaa, 3, 0, 0, 0, 8, 0];

fn over(link: LinkType, header: &[&[u8]]) -> Frame {
    Frame::tcp(&data()).relink(link, &header.concat())
}

#[test]
fn every_link_layer_gives_the_same_segment() {
    let pppoe = [0x11, 0, 0, 1, 0x05, 0xde, 0, 0x21];
    for frame in [
        over(LinkType::RAW, &[]),
        over(LinkType::RAW_DLT, &[]),
        over(LinkType::IPV4, &[]),
        over(LinkType::NULL, &[&[2, 0, 0, 0]]),
        over(LinkType::LOOP, &[&[0, 0, 0, 2]]),
        over(LinkType::LINUX_SLL, &[&[0; 14], &[8, 0]]),
        over(LinkType::LINUX_SLL2, &[&[8, 0], &[0; 18]]),
        over(LinkType::PPP, &[&[0xff, 3, 0, 0x21]]),
        over(LinkType::PPP, &[&[0x21]]),
        over(LinkType::PPP_ETHER, &[&pppoe]),
        over(LinkType::C_HDLC, &[&[0x0f, 0, 8, 0]]),
        over(LinkType::ETHERNET, &[&[0; 12], &[0x88, 0x64], &pppoe])
            .vlan(1)
            .vlan(2),
        over(LinkType::ETHERNET, &[&[0; 12], &[5, 0], &SNAP]),
        over(
            LinkType::ETHERNET,
            &[
                &[0; 12],
                &[0x88, 0x47, 0, 1, 0, 64, 0, 2, 1, 64],
                &[0; 16],
                &[8, 0],
            ],
        ),
        over(
            LinkType::NFLOG,
            &[&[2, 0, 0, 0], &[5, 0, 10, 0, 0, 0, 0, 0], &[0xe0, 5, 9, 0]],
        ),
        over(
            LinkType::NFLOG,
            &[&[2, 0, 0, 0], &[0, 5, 0, 10, 0, 0, 0, 0], &[5, 0xe0, 0, 9]],
        ),
        over(LinkType::IEEE802_11, &[&[0x08, 3], &[0; 28], &SNAP]),
        over(
            LinkType::RADIOTAP,
            &[&[0, 0, 8, 0, 0, 0, 0, 0], &[0x88, 1], &[0; 24], &SNAP],
        ),
        over(
            LinkType::RADIOTAP,
            &[
                &[0, 0, 17, 0, 3, 0, 0, 0],
                &[0; 8],
                &[0x20],
                &[0x88, 1],
                &[0; 26],
                &SNAP,
            ],
        ),
        Frame::tcp(&data()).mpls(16),
    ] {
        assert_holds(frame, &data());
    }
}

#[test]
fn the_pppoe_length_bounds_the_ip_length() {
    assert_eq!(
        payload(over(
            LinkType::PPP_ETHER,
            &[&[0x11, 0, 0, 1, 0, 64, 0, 0x21]]
        )),
        Ok(10)
    );
}

#[test]
fn wifi_frames_that_cannot_be_read_say_why() {
    let wifi = |control: [u8; 2], qos| {
        payload(over(LinkType::IEEE802_11, &[&control, &[0; 22], &[qos, 0]]))
    };
    assert_eq!(wifi([0x88, 0x41], 0), Err(Skip::Encrypted));
    assert_eq!(wifi([0x88, 1], 0x80), Err(Skip::WifiAggregate));
    assert_eq!(wifi([0x80, 0], 0), Err(Skip::NotIp));
}

#[test]
fn an_unknown_link_type_is_named() {
    let reason = payload(over(LinkType(220), &[])).unwrap_err();
    assert_eq!(
        reason.to_string(),
        "of the unsupported link type 220 (USB_LINUX)"
    );
}

#[test]
fn endless_tags_are_malformed() {
    let frame = (0..200).fold(Frame::tcp(&data()), Frame::vlan);
    assert_eq!(payload(frame), Err(Skip::Malformed));
}

fn tagged(tag: &[u8]) -> Frame {
    Frame::tcp(&data()).splice(12, 0, tag)
}

fn after(link: LinkType, header: &[&[u8]]) -> Frame {
    Frame {
        link,
        ..Frame::tcp(&data()).splice(0, 0, &header.concat())
    }
}

const PKTAP: [u8; 12] = [108, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0];

/// Vendors' tags and capturing hosts' headers that tshark 4.0 reads too.
fn wrapped_frames() -> Vec<Frame> {
    let erf = |kind| [0, 0, 0, 0, 0, 0, 0, 0, kind, 4, 0, 84, 0, 0, 5, 0xea];
    vec![
        tagged(&[0x89, 0x26, 0, 0, 0, 1]),
        tagged(&[0x89, 0x09, 1, 1, 0, 1, 0, 7]),
        tagged(&[0x89, 0x3f, 0, 0, 0, 1, 0, 0]),
        tagged(&[&[0x89, 0x03, 0, 0x60][..], &[2; 12]].concat()),
        tagged(&[&[0x88, 0xe7, 0, 0, 0, 9][..], &[2; 12]].concat()),
        tagged(&[&[0x89, 0x4f, 0x0f, 0xc2, 2, 3, 0, 0, 1, 255][..], &[2; 12]].concat()),
        after(LinkType::PKTAP, &[&PKTAP, &[0; 96]]),
        after(LinkType::PPI, &[&[0, 0, 8, 0, 1, 0, 0, 0]]),
        over(
            LinkType::PPI,
            &[&[0, 0, 8, 0, 105, 0, 0, 0], &[0x08, 1], &[0; 22], &SNAP],
        ),
        over(LinkType::PFLOG, &[&[61, 2], &[0; 62]]),
        over(LinkType::PFLOG, &[&[100, 2], &[0; 98]]),
        after(LinkType::ERF, &[&erf(2), &[0; 2]]),
        after(LinkType::ERF, &[&erf(0x82), &[0x83; 8], &[3; 8], &[0; 2]]),
        over(LinkType::ERF, &[&erf(22)]),
        over(LinkType::ERF, &[&erf(1), &[0x0f, 0, 8, 0]]),
        after(
            LinkType::JUNIPER_ETHERNET,
            &[b"MGC", &[0x80, 0, 3, 3, 1, 1]],
        ),
        over(LinkType::JUNIPER_ETHERNET, &[b"MGC", &[3, 2, 0, 0, 0]]),
        over(
            LinkType::PRISM,
            &[
                &[0x44, 0, 0, 0, 144, 0, 0, 0],
                &[0; 136],
                &[0x08, 1],
                &[0; 22],
                &SNAP,
            ],
        ),
        over(
            LinkType::AVS,
            &[
                &[0x80, 0x21, 0x10, 1, 0, 0, 0, 64],
                &[0; 56],
                &[0x08, 1],
                &[0; 22],
                &SNAP,
            ],
        ),
        aggregate(&[Frame::tcp(&data())]),
    ]
}

#[test]
fn vendors_tags_and_capture_headers_are_stepped_over() {
    let beyond_tshark = [
        after(LinkType::PKTAP_APPLE, &[&PKTAP, &[0; 96]]),
        tagged(&[0xd2, 0x8b, 0, 1, 0, 0x10, 1, 2, 3, 4, 5, 6, 7, 8]),
        tagged(&[0xd2, 0x8b, 0, 1, 1, 0x20, 1, 2, 3, 4, 5, 6]),
        tagged(&[0x88, 0xe5, 0x20, 0, 0, 0, 0, 1, 2, 2, 2, 2, 2, 2, 0, 1]),
    ];
    for frame in wrapped_frames().into_iter().chain(beyond_tshark) {
        assert_holds(frame, &data());
    }
    let private = after(LinkType::PKTAP_APPLE, &[]);
    assert_eq!(payload(private), Err(Skip::UnknownLink(LinkType(149))));
    assert_eq!(payload(tagged(&[0x88, 0xe5, 0x0c])), Err(Skip::Encrypted));
}

#[test]
#[ignore = "system test: needs tshark"]
fn tshark_finds_the_same_segment_in_each_wrapping() {
    let tunnelled = tunnels::TUNNELS.map(|tunnel| Frame::tcp(&data()).tunnel(tunnel));
    for frame in wrapped_frames().into_iter().chain(tunnelled) {
        let mut tshark = Command::new("tshark")
            .args(["-r", "-", "-T", "fields", "-e", "tcp.seq_raw"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let file = capture(Format::Pcap, [frame.clone().with_payload()]);
        tshark.stdin.take().unwrap().write_all(&file).unwrap();
        let output = tshark.wait_with_output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout).trim(),
            "1000",
            "{frame:x?}"
        );
    }
}

#[test]
fn wifi_and_bare_ip_are_read_though_they_are_labelled_ethernet() {
    // Where an EtherType would be, a Wi-Fi frame has part of an address.
    for address in [0, 0x5e] {
        let wifi = over(
            LinkType::ETHERNET,
            &[&[0x88, 0x42], &[address; 22], &[0; 2], &SNAP],
        );
        assert_holds(wifi, &data());
    }
    for segment in [data(), data_v6()] {
        assert_holds(
            Frame::tcp(&segment).relink(LinkType::ETHERNET, &[]),
            &segment,
        );
    }
}

/// An A-MSDU of these Ethernet frames.
fn aggregate(frames: &[Frame]) -> Frame {
    let mut body = Vec::new();
    for frame in frames {
        let packet = &frame.clone().with_payload().bytes[12..];
        body.resize(body.len().next_multiple_of(4), 0);
        body.extend(
            [
                &[2; 12][..],
                &(packet.len() as u16 + 6).to_be_bytes(),
                &SNAP[..6],
                packet,
            ]
            .concat(),
        );
    }
    let bytes = [&[0x88, 1][..], &[0; 22], &[0x80, 0], &body].concat();
    Frame {
        link: LinkType::IEEE802_11,
        time: START,
        wire_len: bytes.len() as u32,
        bytes,
    }
}

#[test]
fn a_wifi_aggregate_gives_each_of_its_segments() {
    let lengths = [1448, 1, 0, 702];
    let whole = aggregate(&lengths.map(|payload| Frame::tcp(&Segment { payload, ..data() })));
    for (snap, segments) in [(usize::MAX, 4), (128, 1)] {
        let (found, summary) = decode_all(&[whole.clone().snap(snap)], |segment| segment.payload);
        assert_eq!((&found[..], summary.tcp.packets), (&lengths[..segments], 1));
    }
}

#[test]
fn skipped_packets_are_named_by_port_protocol_or_ether_type() {
    let udp = |port: u16| {
        let tunnel = Frame::tcp(&data()).tunnel(Tunnel::GtpU(1));
        patched(tunnel, 36, &port.to_be_bytes())
    };
    let others = [(12, &[0x88, 0xcc][..]), (23, &[132])]
        .map(|(at, bytes)| patched(Frame::tcp(&data()), at, bytes));
    let frames = [53, 123, 123, 500, 4789].map(udp).into_iter().chain(others);
    let summary = read(&capture(Format::Pcap, frames)).summary;
    assert_eq!(
        [Skip::Udp, Skip::OtherProtocol, Skip::NotIp].map(|reason| summary.describe(reason)),
        [
            "of UDP (2 on port 123, 1 on port 53, 1 on port 500)",
            "of other IP protocols (1 with protocol 132)",
            "that are not IP (1 with EtherType 0x88cc)",
        ]
    );
}
