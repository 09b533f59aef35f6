//! Tunnels, and the domain that keeps their connections apart.

use std::collections::HashSet;

use whichcca_capture::build::Tunnel;
use whichcca_capture::{Ecn, MAX_TUNNEL_DEPTH};

use super::*;

pub const TUNNELS: [Tunnel; 6] = [
    Tunnel::IpInIp,
    Tunnel::Gre,
    Tunnel::Erspan(1),
    Tunnel::Vxlan(1),
    Tunnel::Geneve(1),
    Tunnel::GtpU(1),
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
