//! The examples of RFC 9001 and 9369, appendix A, and handshakes that come in pieces.

use whichcca_quic::{
    Cipher, ClientHello, Frame, Frames, Keylog, KeylogLines, Keys, LongHeader, MAX_CRYPTO_BYTES,
    Plaintext, Protected, Role, Secret, Version, short_packets,
};

const FIRST_ID: &[u8] = b"\x83\x94\xc8\xf0\x3e\x51\x57\x08";

fn hex(text: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}

fn describe(frames: Frames<'_>) -> Vec<String> {
    let words = |frame| match frame {
        Frame::Ack(ack) => format!("{:?} {:?}", Vec::from_iter(ack.ranges()), ack.marked),
        Frame::Crypto { offset, data } => format!("Crypto {offset} {:02x?}", &data[..4]),
        other => format!("{other:?}"),
    };
    frames.map(words).collect()
}

#[test]
fn the_start_of_the_rfcs_server_initials_opens_in_both_versions() {
    for start in [
        "cf000000010008f067a5502a4262b5004075c0d95a482cd0991cd25b0aac406a5816b6394100f37a1c69",
        "dc6b3343cf0008f067a5502a4262b5004075d92faaf16f05d8a4398c47089698baeea26b91eb761d9b89",
    ] {
        let (captured, mut buffer) = (hex(start), Plaintext::default());
        let header = LongHeader::parse(&captured, 135).unwrap();
        let keys = Keys::initial(header.version, FIRST_ID, Role::Server).unwrap();
        let packet = header.protected.unwrap();
        let unmasked = keys.unmask(&packet, 0).unwrap();
        let frames = keys.open(&packet, unmasked, &mut buffer).unwrap();
        assert_eq!(unmasked.number, 1);
        assert_eq!(
            describe(frames),
            ["[0..=0] None", "Crypto 0 [02, 00, 00, 56]"]
        );
    }
}

#[test]
fn the_rfcs_chacha20_packet_opens_unless_it_is_changed() {
    let secret = hex("9ac312a7f877468ebe69422748ad00a15443f18203a07d6060f688f30f21632b");
    let keys = |secret| {
        Keys::new(
            Version::V1,
            Cipher::ChaCha20Poly1305,
            Secret::new(secret).unwrap(),
        )
    };
    let open = |keys: &Keys, bytes: &[u8]| {
        let packet = Protected::short(bytes, bytes.len(), 0);
        let (unmasked, mut buffer) = (keys.unmask(&packet, 654_360_000)?, Plaintext::default());
        let frames = describe(keys.open(&packet, unmasked, &mut buffer)?);
        Some((unmasked.number, frames))
    };
    let mut bytes = hex("4cfe4189655e5cd55c41f69080575d7999c25a5bfb");
    let ping = Some((654_360_564, vec!["Other".to_string()]));
    assert_eq!(open(&keys(&secret), &bytes), ping);
    assert_eq!(keys(&secret).seal(&[0x42], 654_360_564, &[1]), bytes);
    bytes[4] ^= 1;
    assert_eq!(open(&keys(&secret), &bytes), None);

    // Past the header, a packet depends on the updated secret alone.
    let next = hex("1223504755036d556342ee9361d253421a826c9ecdf3c7148684b36b714881f9");
    let body = |keys: Keys| keys.seal(&[0x42], 7, &[1])[4..].to_vec();
    assert_eq!(body(keys(&secret).updated()), body(keys(&next)));
}

#[test]
fn frames_are_read_as_far_as_they_were_captured() {
    // An ACK of 20, 19 and 15 to 10 with 3 marks, then a stream's data to the end of the packet.
    let bytes = hex("031400010102050000030d044100");
    let ack = "[19..=20, 10..=15] Some(3)";
    let stream = "Stream { id: 4, offset: 256, len: 986, fin: true }";
    assert_eq!(describe(Frames::new(&bytes, 1000)), [ack, stream]);
    assert_eq!(describe(Frames::new(&bytes[..5], 1000)), ["[19..=20] None"]);
    assert_eq!(describe(Frames::new(&bytes[..5], 5)), ["Unreadable"]);
}

/// A client's Initial packet with a CRYPTO frame for each of `pieces`.
fn initial(version: Version, keyed_by: &[u8], to: &[u8], pieces: &[(u16, &[u8])]) -> Vec<u8> {
    let varint = |value: usize| (0x4000 | value as u16).to_be_bytes();
    let frame = |&(offset, data): &(u16, &[u8])| {
        let offset = (0x8000_0000 | u32::from(offset)).to_be_bytes();
        [&[1, 0, 6][..], &offset, &varint(data.len()), data].concat()
    };
    let frames: Vec<_> = pieces.iter().flat_map(frame).collect();
    let first = if version == Version::V2 { 0xd0 } else { 0xc0 };
    let (version_bytes, len) = (version.0.to_be_bytes(), varint(frames.len() + 17));
    let header = [
        &[first][..],
        &version_bytes,
        &[to.len() as u8],
        to,
        &[0, 0],
        &len,
    ]
    .concat();
    let keys = Keys::initial(version, keyed_by, Role::Client).unwrap();
    keys.seal(&header, 0, &frames)
}

#[test]
fn zeros_after_a_long_header_are_padding_and_no_packet() {
    let first = initial(Version::V1, FIRST_ID, FIRST_ID, &[(0, &message())]);
    for (rest, is_packet) in [([0x40; 100], true), ([0; 100], false)] {
        let datagram = [&first[..], &rest].concat();
        let expected = is_packet.then_some((&rest[..], rest.len()));
        assert_eq!(short_packets(&datagram, datagram.len()), expected);
    }
}

fn message() -> Vec<u8> {
    [1, 0, 0, 200].into_iter().chain(0..200).collect()
}

#[test]
fn a_hello_in_pieces_out_of_order_is_put_together_across_a_new_id() {
    let message = message();
    for version in [Version::V1, Version::V2] {
        // The server's first answer changes the destination, and a Retry the keys too.
        for keyed_by in [FIRST_ID, b"servers"] {
            let pieces = [(150, &message[150..]), (0, &message[..50])];
            let mut hello = ClientHello::default();
            let first = initial(version, FIRST_ID, FIRST_ID, &pieces);
            hello.push(&first, first.len());
            assert_eq!((hello.whole(), hello.prefix()), (None, &message[..50]));
            let second = initial(version, keyed_by, b"servers", &[(40, &message[40..160])]);
            hello.push(&second, second.len());
            assert_eq!(hello.whole(), Some(&message[..]));
        }
    }
}

#[test]
fn a_cut_initial_gives_the_random_and_a_forged_one_takes_bounded_memory() {
    let (message, mut hello) = (message(), ClientHello::default());
    let packet = initial(Version::V1, FIRST_ID, FIRST_ID, &[(0, &message)]);
    hello.push(&packet[..80], packet.len());
    assert_eq!(hello.random().unwrap(), message[6..38]);
    for offset in (300..u16::MAX).step_by(4_000) {
        let forged = initial(Version::V1, FIRST_ID, FIRST_ID, &[(offset, &message)]);
        hello.push(&forged, forged.len());
    }
    assert!(hello.heap_bytes() <= 4 * MAX_CRYPTO_BYTES);
}

#[test]
fn a_key_log_is_read_as_users_save_it() {
    let (random, secret) = ("ab".repeat(32), "CD".repeat(48));
    let lines = [
        "# SSL/TLS secrets log file".to_string(),
        format!("CLIENT_RANDOM {random} {secret}"),
        String::new(),
        format!(" SERVER_TRAFFIC_SECRET_0\t{random}  {secret} "),
        format!("CLIENT_TRAFFIC_SECRET_0 {random} abc"),
    ];
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts: [Vec<u8>; 4] = [
        lines.join("\n").into(),
        lines.join("\r").into(),
        format!("\u{feff}{}\r\n", lines.join("\r\n")).into(),
        utf16(format!("\u{feff}{}", lines.join("\r\n"))),
    ];
    for text in texts {
        let keylog = Keylog::default();
        let expected = KeylogLines {
            used: 1,
            unused: 1,
            first_malformed: Some(5),
        };
        assert_eq!(keylog.add(&text), expected);
        let secrets = keylog.get(&[0xab; 32]).unwrap();
        assert_eq!(secrets.application, [None, Secret::new(&[0xcd; 48])]);
        assert!(!format!("{secrets:?}").contains("205"));
    }
}
