//! Tunnels, and the domain that keeps their connections apart.

use std::collections::HashSet;

use whichcca_capture::build::Tunnel;
use whichcca_capture::{Ecn, MAX_TUNNEL_DEPTH};

use super::*;

pub const TUNNELS: [Tunnel; 8] = [
    Tunnel::IpInIp,
    Tunnel::Gre,
    Tunnel::Erspan(1),
    Tunnel::Vxlan(1),
    Tunnel::Geneve(1),
    Tunnel::GtpU(1),
    Tunnel::Tzsp,
    Tunnel::Capwap,
];

fn frame() -> Frame {
    Frame::tcp(&data())
}

fn domain(frame: Frame) -> u64 {
    decode(frame, |segment| segment.domain).unwrap()
}

#[test]
fn every_tunnel_gives_the_inner_segment() {
    for outer in [data(), data_v6()] {
        for inner in [data(), data_v6()] {
            for tunnel in TUNNELS {
                assert_holds(
                    Frame::tcp(&inner)
                        .tunnel_between(tunnel, [outer.src.address, outer.dst.address]),
                    &inner,
                );
            }
        }
    }
}

#[test]
fn gtp_extension_headers_are_stepped_over() {
    let gtp = patched(frame().tunnel(Tunnel::GtpU(1)), 42, &[0x34]);
    let extended = patched(gtp, 16, &[0, 0]).splice(50, 0, &[0, 0, 0, 0x85, 1, 0x10, 9, 0]);
    assert_holds(extended, &data());
}

#[test]
fn networks_that_may_reuse_addresses_have_their_own_domains() {
    let elsewhere = [data().src.address, data().dst.address];
    let domains = [
        frame(),
        frame().vlan(1),
        frame().vlan(2),
        frame().vlan(1).vlan(2),
        frame().vlan(2).vlan(1),
        frame().tunnel(Tunnel::Vxlan(1)),
        frame().tunnel(Tunnel::Vxlan(2)),
        frame().tunnel(Tunnel::Geneve(3)),
        frame().tunnel(Tunnel::Gre),
        frame().tunnel_between(Tunnel::Gre, elsewhere),
    ]
    .map(domain);
    assert_eq!(HashSet::from(domains).len(), domains.len());
}

#[test]
fn what_differs_between_directions_is_not_in_the_domain() {
    let [a, b] = [data().src.address, data().dst.address];
    for (there, back) in [
        (
            frame().tunnel_between(Tunnel::GtpU(1), [a, b]),
            frame().tunnel_between(Tunnel::GtpU(2), [b, a]),
        ),
        (
            frame().vlan(11).tunnel(Tunnel::Erspan(1)),
            frame().tunnel(Tunnel::Erspan(2)),
        ),
        (frame().vlan(0xa005), frame().vlan(5)),
        (frame().vlan(0xa000), frame()),
        (frame().mpls(16), frame()),
        (frame().mpls(16).vlan(5), frame().vlan(5)),
    ] {
        assert_eq!(domain(there), domain(back));
    }
    assert_eq!(domain(frame()), 0);
}

#[test]
fn a_congestion_mark_on_the_tunnel_reaches_the_segment() {
    let tunnelled = Frame::tcp(&Segment {
        ecn: Ecn::Capable,
        ..data()
    })
    .tunnel(Tunnel::Vxlan(1));
    assert_eq!(
        decode(patched(tunnelled, 15, &[3]), |segment| segment.ecn),
        Ok(Ecn::Congested)
    );
}

#[test]
fn tunnels_nest_up_to_the_limit() {
    let deepest = (0..MAX_TUNNEL_DEPTH).fold(frame(), |inner, _| inner.tunnel(Tunnel::Vxlan(1)));
    assert_holds(deepest.clone(), &data());
    assert_eq!(
        payload(deepest.tunnel(Tunnel::Gre)),
        Err(Skip::TunnelTooDeep)
    );
}

/// Where the UDP header, and what it carries, start in a tunnel over IPv4.
const UDP: usize = 34;
const UDP_PAYLOAD: usize = UDP + 8;

#[test]
fn vxlan_is_recognised_on_any_port() {
    let moved = patched(frame().tunnel(Tunnel::Vxlan(1)), UDP + 2, &[0x12, 0xc0]);
    assert_eq!(
        domain(moved.clone()),
        domain(frame().tunnel(Tunnel::Vxlan(1)))
    );
    assert_eq!(
        payload(patched(moved, UDP_PAYLOAD + 7, &[1])),
        Err(Skip::Udp)
    );
}

#[test]
fn a_packet_that_a_mirror_cut_keeps_its_length() {
    for tunnel in TUNNELS {
        let cut = Frame {
            wire_len: 100,
            ..frame().with_payload().snap(100)
        };
        assert_holds(cut.tunnel(tunnel), &data());
    }
}

#[test]
fn tzsp_tags_are_stepped_over() {
    let tags = [0, 41, 2, 5, 0xea, 60, 6, 1, 1, 1, 1, 1, 1];
    assert_holds(
        frame()
            .tunnel(Tunnel::Tzsp)
            .splice(UDP_PAYLOAD + 4, 0, &tags),
        &data(),
    );
}

#[test]
fn capwap_may_hold_a_wifi_frame_in_either_byte_order() {
    for control in [[0x08, 1], [1, 0x08]] {
        let wifi = [&control[..], &[0; 22], &links::SNAP].concat();
        let capwap = frame().splice(0, 14, &wifi).tunnel(Tunnel::Capwap);
        assert_holds(patched(capwap, UDP_PAYLOAD + 2, &[3]), &data());
    }
}

#[test]
fn of_capwap_fragments_only_the_first_is_a_segment() {
    let fragment = |offset| {
        patched(
            frame().tunnel(Tunnel::Capwap),
            UDP_PAYLOAD + 3,
            &[0x80, 0, 1, offset, 0],
        )
    };
    assert_holds(fragment(0), &data());
    assert_eq!(payload(fragment(5)), Err(Skip::Udp));
    let dtls = patched(fragment(0), UDP_PAYLOAD, &[1]);
    assert_eq!(payload(dtls), Err(Skip::Encrypted));
}
