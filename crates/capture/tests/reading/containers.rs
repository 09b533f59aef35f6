//! pcap and pcapng.

use whichcca_capture::build::{Format, capture};
use whichcca_capture::{ErrorKind, LinkType, MAX_INTERFACES};

use super::*;

pub const FORMATS: [Format; 3] = [Format::Pcap, Format::PcapNanos, Format::Pcapng];

/// Writes pcapng by hand, in either byte order.
#[derive(Default)]
struct Blocks {
    big: bool,
    bytes: Vec<u8>,
}

impl Blocks {
    fn number(&self, value: u64, len: usize) -> Vec<u8> {
        if self.big {
            value.to_be_bytes()[8 - len..].to_vec()
        } else {
            value.to_le_bytes()[..len].to_vec()
        }
    }

    fn block(mut self, kind: u64, fields: &[(u64, usize)], data: &[u8]) -> Self {
        let mut body: Vec<u8> = fields
            .iter()
            .flat_map(|&(value, len)| self.number(value, len))
            .collect();
        body.extend(data);
        body.resize(body.len().next_multiple_of(4), 0);
        let len = self.number(body.len() as u64 + 12, 4);
        self.bytes
            .extend([self.number(kind, 4), len.clone(), body, len].concat());
        self
    }

    fn section(self, big: bool) -> Self {
        Self { big, ..self }.block(
            0x0a0d_0d0a,
            &[(0x1a2b_3c4d, 4), (1, 2), (0, 2), (u64::MAX, 8)],
            &[],
        )
    }

    fn interface(self, link: LinkType, resolution: u64, offset: u64) -> Self {
        let start = [(link.0.into(), 2), (0, 2), (0, 4)];
        let options = [
            (9, 2),
            (1, 2),
            (resolution, 1),
            (0, 3),
            (14, 2),
            (8, 2),
            (offset, 8),
        ];
        self.block(1, &[&start[..], &options].concat(), &[])
    }

    fn packet(self, interface: u64, ticks: u64, frame: &Frame) -> Self {
        let fields = [
            interface,
            ticks >> 32,
            ticks,
            frame.bytes.len() as u64,
            frame.wire_len.into(),
        ];
        self.block(6, &fields.map(|value| (value, 4)), &frame.bytes)
    }
}

#[test]
fn every_format_gives_the_packets_and_their_times() {
    let frames = transfer(3);
    for format in FORMATS {
        let outcome = read(&capture(format, &frames));
        assert_eq!(outcome.times, times(&frames));
        assert!(outcome.error.is_none() && !outcome.summary.cut_short);
    }
}

#[test]
fn big_endian_and_patched_pcap_are_read() {
    let header =
        [0xa1b2_cd34, 2 << 16 | 4, 0, 0, 96, 1, 5, 6, 66, 1514, 0, 0].map(u32::to_be_bytes);
    assert_eq!(
        read(&[header.as_flattened(), &Frame::tcp(&data()).bytes].concat()).times,
        [5_000_006_000]
    );
}

#[test]
fn a_file_cut_anywhere_gives_every_whole_record() {
    let frames = transfer(3);
    for format in FORMATS {
        let ends = [0, 1, 2, 3].map(|count| capture(format, &frames[..count]).len());
        let file = capture(format, &frames);
        for len in ends[0]..file.len() {
            let outcome = read(&file[..len]);
            assert!(outcome.error.is_none());
            assert_eq!(
                outcome.times.len(),
                ends[1..].iter().filter(|&&end| end <= len).count()
            );
            assert_eq!(outcome.summary.cut_short, !ends.contains(&len));
        }
    }
}

#[test]
fn a_packet_longer_than_the_declared_snap_length_is_read() {
    let frames =
        [300_000, 1].map(|payload| Frame::tcp(&Segment { payload, ..data() }).with_payload());
    for format in FORMATS {
        assert_eq!(read(&capture(format, &frames)).times.len(), 2);
    }
}

#[test]
fn files_joined_by_cat_are_read_through() {
    for format in FORMATS {
        assert_eq!(read(&capture(format, transfer(2)).repeat(2)).times.len(), 4);
    }
}

#[test]
fn each_interface_has_its_own_link_and_clock_until_the_next_section() {
    let (ethernet, raw) = (
        Frame::tcp(&data()),
        Frame::tcp(&data()).relink(LinkType::RAW, &[]),
    );
    let file = Blocks::default()
        .section(false)
        .interface(LinkType::ETHERNET, 3, 0)
        .interface(LinkType::RAW, 0x80 | 20, 100)
        .packet(1, 3 << 19, &raw)
        .block(0xbad, &[], b"custom")
        .packet(0, 7, &ethernet)
        .section(true)
        .interface(LinkType::RAW, 12, 1)
        .packet(0, 5 << 40, &raw)
        .block(3, &[(raw.wire_len.into(), 4)], &raw.bytes);
    let outcome = read(&file.bytes);
    assert_eq!(
        outcome.times,
        [101_500_000_000, 7_000_000, 6_497_558_138, 6_497_558_138]
    );
    assert_eq!(outcome.summary.untimed_packets, 1);
    let stale = read(&file.packet(1, 0, &raw).bytes);
    assert!(
        stale
            .error
            .unwrap()
            .to_string()
            .contains("undeclared interface")
    );
}

#[test]
fn a_damaged_record_is_placed_and_the_counts_before_it_survive() {
    for (format, length_at) in [(Format::Pcap, 8), (Format::Pcapng, 4)] {
        let (mut file, start) = (
            capture(format, transfer(3)),
            capture(format, transfer(2)).len(),
        );
        file[start + length_at + 3] = 0x7f;
        let outcome = read(&file);
        let message = outcome.error.unwrap().to_string();
        assert!(
            message.starts_with(&format!("at byte {start}, packet 3: damaged")),
            "{message}"
        );
        assert_eq!(outcome.summary.tcp.packets, 2);
    }
}

#[test]
fn interfaces_are_limited() {
    let start = Blocks::default().section(false);
    let file = (0..=MAX_INTERFACES).fold(start, |file, _| file.block(1, &[(1, 8)], &[]));
    assert!(matches!(
        read(&file.bytes).error.unwrap().kind,
        ErrorKind::TooManyInterfaces
    ));
}

#[test]
fn other_files_are_refused() {
    assert!(matches!(
        read(b"file,cca\n").error.unwrap().kind,
        ErrorKind::NotACapture
    ));
    assert!(matches!(read(b"").error.unwrap().kind, ErrorKind::TooShort));
}
