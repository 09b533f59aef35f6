//! Lengths and options of IP and TCP.

use whichcca_capture::{Ecn, MAX_TIME, SackBlocks, SynOptions};

use super::*;

const IP_LEN: usize = 16;
const IP_PROTOCOL: usize = 23;
const TCP: usize = 34;

#[test]
fn every_field_is_decoded_though_the_checksum_is_unfilled() {
    for segment in [
        data(),
        data_v6(),
        Segment {
            ecn: Ecn::Congested,
            ..data_v6()
        },
        Segment {
            ecn: Ecn::Capable,
            ..data()
        },
    ] {
        assert_holds(Frame::tcp(&segment), &segment);
    }
}

#[test]
fn an_offloaded_segment_with_ip_length_0_takes_the_wire_length() {
    assert_eq!(
        payload(patched(Frame::tcp(&data()), IP_LEN, &[0, 0])),
        Ok(1448)
    );
}

#[test]
fn big_tcp_takes_the_jumbo_option_or_else_the_wire_length() {
    let big = |segment| {
        Frame::tcp(&Segment {
            payload: 100_000,
            ..segment
        })
    };
    assert_eq!(payload(big(data())), Ok(100_000));
    assert_eq!(payload(big(data_v6())), Ok(100_000));
    let jumbo = [[6, 0, 0xc2, 4], 100_040u32.to_be_bytes()];
    let frame = patched(big(data_v6()), 20, &[0]).splice(54, 0, jumbo.as_flattened());
    assert_eq!(
        payload(Frame {
            wire_len: 0,
            ..frame
        }),
        Ok(100_000)
    );
}

#[test]
fn padding_is_not_payload() {
    let frame = Frame::tcp(&Segment {
        payload: 0,
        ..data()
    });
    assert_eq!(payload(frame.splice(66, 0, &[0; 6])), Ok(0));
}

#[test]
fn an_ip_length_shorter_than_the_tcp_header_keeps_the_ack() {
    for len in [10, 30] {
        assert_holds(
            patched(Frame::tcp(&data()), IP_LEN, &[0, len]),
            &Segment {
                payload: 0,
                ..data()
            },
        );
    }
}

#[test]
fn the_ip_length_is_believed_over_a_wire_length_set_to_the_cut() {
    for frame in [Frame::tcp(&data()), Frame::tcp(&data()).vlan(1)] {
        assert_eq!(
            payload(Frame {
                wire_len: frame.bytes.len() as u32,
                ..frame
            }),
            Ok(1448)
        );
    }
}

#[test]
fn cut_options_are_unknown_and_the_fixed_header_is_enough() {
    let cut = Segment {
        options: &[1, 1, 8],
        timestamps: None,
        ..data()
    };
    assert_holds(Frame::tcp(&data()).snap(57), &cut);
    assert_eq!(payload(Frame::tcp(&data()).snap(54)), Ok(1448));
    assert_eq!(payload(Frame::tcp(&data()).snap(53)), Err(Skip::HeaderCut));
}

#[test]
fn whole_sack_blocks_survive_a_cut() {
    let edges = [10u32, 20, 30, 40].map(u32::to_be_bytes);
    let frame = Frame::tcp(&Segment {
        sack: SackBlocks(edges.as_flattened()),
        options: &[],
        options_len: 0,
        ..data()
    });
    let blocks = |frame| decode(frame, |segment| segment.sack.iter().collect::<Vec<_>>()).unwrap();
    assert_eq!(blocks(frame.clone()), [(10, 20), (30, 40)]);
    assert_eq!(blocks(frame.snap(85)), [(10, 20)]);
}

#[test]
fn a_syn_gives_its_options_and_their_order() {
    let options = &[
        2, 4, 5, 180, 4, 2, 8, 10, 0, 0, 0, 3, 0, 0, 0, 0, 1, 3, 3, 200,
    ];
    let frame = Frame::tcp(&Segment {
        flags: Flags::SYN,
        options,
        ..data()
    });
    let syn = decode(frame.clone(), SynOptions::parse).unwrap();
    assert_eq!(
        (syn.mss, syn.window_scale, syn.sack_permitted, syn.cut),
        (Some(1460), Some(14), true, false)
    );
    assert_eq!(syn.order.to_string(), "mss,sack,ts,nop,ws");
    let cut = decode(frame.snap(68), SynOptions::parse).unwrap();
    assert_eq!(
        (cut.mss, cut.window_scale, cut.cut),
        (Some(1460), None, true)
    );
}

#[test]
fn ip_options_and_extension_headers_are_stepped_over() {
    let v4 = patched(
        Frame::tcp(&Segment {
            payload: 1452,
            ..data()
        }),
        14,
        &[0x46],
    );
    assert_holds(v4.splice(TCP, 0, &[1; 4]), &data());
    // Hop-by-hop, routing, an atomic fragment, authentication, destination.
    let chain = [43, 44, 51, 60, 6].map(|next| [next, 0, 0, 0, 0, 0, 0, 0]);
    let v6 = patched(
        Frame::tcp(&Segment {
            payload: 1488,
            ..data_v6()
        }),
        20,
        &[0],
    );
    assert_holds(v6.splice(54, 0, chain.as_flattened()), &data_v6());
}

#[test]
fn a_tcp_header_quoted_in_an_icmp_error_is_not_tcp() {
    let quoted = Frame::tcp(&data()).tunnel(whichcca_capture::build::Tunnel::IpInIp);
    let icmp = patched(quoted, IP_PROTOCOL, &[1]).splice(TCP, 0, &[3, 1, 0, 0, 0, 0, 0, 0]);
    assert_eq!(payload(icmp), Err(Skip::OtherProtocol));
}

#[test]
fn other_packets_are_counted_by_reason() {
    let with = |at, bytes: &[u8]| patched(Frame::tcp(&data()), at, bytes);
    assert_eq!(payload(with(IP_PROTOCOL, &[17])), Err(Skip::Udp));
    assert_eq!(payload(with(IP_PROTOCOL, &[50])), Err(Skip::Encrypted));
    assert_eq!(payload(with(12, &[8, 6])), Err(Skip::NotIp));
    assert_eq!(payload(with(14, &[0x44])), Err(Skip::Malformed));
    assert_eq!(payload(with(TCP + 12, &[0x40])), Err(Skip::Malformed));
    let summary = decode_all(&[with(12, &[8, 6]), Frame::tcp(&data_v6())], |_| ()).1;
    assert_eq!((summary.not_tcp().bytes, summary.tcp.bytes), (1514, 1534));
}

#[test]
fn times_are_clamped() {
    let frames = [Nanos::MIN, Nanos::MAX].map(|time| Frame::tcp(&Segment { time, ..data() }));
    assert_eq!(decode_all(&frames, |segment| segment.time).0, [0, MAX_TIME]);
}
