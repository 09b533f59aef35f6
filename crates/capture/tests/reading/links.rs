//! Link layers.

use whichcca_capture::LinkType;

use super::*;

const SNAP: [u8; 8] = [0xaa, 0xaa, 3, 0, 0, 0, 8, 0];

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
