//! Frames with ClientHellos and DNS answers in them.

use simple_dns::rdata::{CNAME, RData};
use simple_dns::{CLASS, Name, Packet, Question, ResourceRecord, TYPE};

use super::*;

/// A TLS vector: its length in `width` bytes, and then its contents.
fn vector(width: usize, contents: &[u8]) -> Vec<u8> {
    [
        &contents.len().to_be_bytes()[size_of::<usize>() - width..],
        contents,
    ]
    .concat()
}

/// A ClientHello in records of at most `record_bytes`. A post-quantum key share of 1,216 bytes
/// comes before the name, and 300 bytes of padding after it.
pub fn client_hello(name: &[u8], record_bytes: usize) -> Vec<u8> {
    let extension = |kind: u8, contents: &[u8]| [vec![0, kind], vector(2, contents)].concat();
    let names = vector(2, &[vec![0], vector(2, name)].concat());
    let extensions = [
        extension(51, &[7; 1216]),
        extension(0, &names),
        extension(21, &[0; 300]),
    ];
    let (version, random, session) = (vec![3, 3], vec![9; 32], vector(1, &[8; 32]));
    let (ciphers, compression) = (vector(2, &[0x13, 1]), vector(1, &[0]));
    let body = [
        version,
        random,
        session,
        ciphers,
        compression,
        vector(2, &extensions.concat()),
    ];
    let message = [vec![1], vector(3, &body.concat())].concat();
    let record = |fragment| [vec![22, 3, 1], vector(2, fragment)].concat();
    message.chunks(record_bytes).flat_map(record).collect()
}

/// A segment with its payload.
pub fn carrying(segment: Segment<'_>, payload: &[u8]) -> Frame {
    let mut frame = Frame::tcp(&Segment {
        payload: payload.len() as u32,
        ..segment
    });
    frame.bytes.extend(payload);
    frame
}

/// The example download from `server`, whose client first asks for `name` in two segments.
pub fn download_named(server: &str, name: &[u8]) -> Vec<Frame> {
    let hello = client_hello(name, usize::MAX);
    let (mut number, mut parts) = (0, Vec::new());
    let mut frames = download_with(|segment| {
        let ends = [&mut segment.src, &mut segment.dst].into_iter();
        ends.filter(|end| is_server(**end))
            .for_each(|it| *it = end(server));
        // The handshake moves back, to make room for the ClientHello before the request.
        number += 1;
        match number {
            1 | 3 => segment.seq -= hello.len() as u32,
            2 => segment.ack -= hello.len() as u32,
            _ => {}
        }
        if number == 3 {
            let (first, second) = hello.split_at(1000);
            let later = Segment {
                seq: segment.seq + 1000,
                ..*segment
            };
            parts = vec![carrying(*segment, first), carrying(later, second)];
        }
        true
    });
    frames.splice(3..3, parts);
    frames
}

/// A response in which each of `names` is an alias of the next, and the last has the `address`.
pub fn dns_response(names: &[&str], address: &str) -> Vec<u8> {
    let name = Name::new_unchecked;
    let mut response = Packet::new_reply(1);
    let question = Question::new(name(names[0]), TYPE::A.into(), CLASS::IN.into(), false);
    response.questions.push(question);
    let aliases = names[1..].iter().map(|it| RData::CNAME(CNAME(name(it))));
    let address = match address.parse().unwrap() {
        IpAddr::V4(address) => RData::A(address.into()),
        IpAddr::V6(address) => RData::AAAA(address.into()),
    };
    for (owner, data) in names.iter().zip(aliases.chain([address])) {
        // Nothing says that a chain's records are in order.
        response
            .answers
            .insert(0, ResourceRecord::new(name(owner), CLASS::IN, 60, data));
    }
    response.build_bytes_vec_compressed().unwrap()
}
