//! One frame, built from a segment or a datagram.

use std::net::IpAddr;

use crate::wire::tcp::{TIMESTAMPS_PREFIX, kind};
use crate::wire::{IpFields, ether_type, protocol};
use crate::{Address, Datagram, Ecn, LinkType, Nanos, Record, Segment};

pub(super) const ETHERNET_LEN: usize = 14;

/// A frame as captured. Methods that add or change headers expect Ethernet, and may panic otherwise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Its link layer.
    pub link: LinkType,
    /// When it was captured.
    pub time: Nanos,
    /// Its length on the wire.
    pub wire_len: u32,
    /// The bytes that were captured.
    pub bytes: Vec<u8>,
}

impl Frame {
    /// The Ethernet frame that decodes to `segment`, but for its domain, cut after the headers.
    ///
    /// The options are `segment.options` if `options_len` or they are set, and are otherwise made
    /// from `timestamps` and `sack`.
    pub fn tcp(segment: &Segment) -> Self {
        let (options, options_len) = options(segment);
        let header_len = 20 + options_len;
        let tcp = [
            &segment.src.port.to_be_bytes()[..],
            &segment.dst.port.to_be_bytes(),
            &segment.seq.to_be_bytes(),
            &segment.ack.to_be_bytes(),
            &[
                (header_len as u8 / 4) << 4 | u8::from(segment.ae),
                segment.flags.0,
            ],
            &segment.window.to_be_bytes(),
            &[0; 4],
            &options,
        ];
        let wire_len = header_len as u32 + segment.payload;
        let frame = Self {
            link: LinkType::RAW,
            time: segment.time,
            wire_len,
            bytes: tcp.concat(),
        };
        let ip = IpFields {
            src: segment.src.address,
            dst: segment.dst.address,
            id: segment.ip_id,
            hop_limit: segment.hop_limit,
            ecn: segment.ecn,
        };
        frame.in_ip(ip, protocol::TCP)
    }

    /// The Ethernet frame that decodes to `datagram`, but for its domain and its frame's length.
    pub fn udp(datagram: &Datagram) -> Self {
        let wire_len = 8 + datagram.payload;
        let len = u16::try_from(wire_len).unwrap_or(0);
        let header = [datagram.src.port, datagram.dst.port, len, 0].map(u16::to_be_bytes);
        let frame = Self {
            link: LinkType::RAW,
            time: datagram.time,
            wire_len,
            bytes: [header.as_flattened(), datagram.captured].concat(),
        };
        let ip = IpFields {
            src: datagram.src.address,
            dst: datagram.dst.address,
            id: None,
            hop_limit: 64,
            ecn: datagram.ecn,
        };
        frame.in_ip(ip, protocol::UDP)
    }

    /// With the whole payload, as zeros.
    pub fn with_payload(mut self) -> Self {
        self.bytes.resize(self.wire_len as usize, 0);
        self
    }

    /// Cut to a snap length.
    pub fn snap(mut self, len: usize) -> Self {
        self.bytes.truncate(len);
        self
    }

    /// With an outer 802.1Q tag, whose upper four bits are the priority.
    pub fn vlan(self, tag: u16) -> Self {
        self.splice(
            12,
            0,
            [ether_type::VLAN, tag].map(u16::to_be_bytes).as_flattened(),
        )
    }

    /// With an MPLS label before its IP header.
    pub fn mpls(self, label: u32) -> Self {
        let entry = (label << 12 | 0x140).to_be_bytes();
        self.splice(
            12,
            2,
            &[&ether_type::MPLS.to_be_bytes()[..], &entry].concat(),
        )
    }

    /// With `header`, of type `link`, in place of the Ethernet header.
    pub fn relink(self, link: LinkType, header: &[u8]) -> Self {
        Self {
            link,
            ..self.splice(0, ETHERNET_LEN, header)
        }
    }

    /// Its untagged IP packet in fragments that carry `size` bytes each, a multiple of 8.
    pub fn fragments(self, size: usize) -> Vec<Self> {
        let whole = self.with_payload();
        let is_v4 = whole.is_ipv4();
        let (header, payload) = whole.bytes[ETHERNET_LEN..].split_at(if is_v4 { 20 } else { 40 });
        let fragment = |(index, part): (usize, &[u8])| {
            let offset = (index * size) as u16;
            let more = u16::from((index + 1) * size < payload.len());
            let mut header = header.to_vec();
            if is_v4 {
                header[2..4].copy_from_slice(&(20 + part.len() as u16).to_be_bytes());
                header[6..8].copy_from_slice(&((more << 13) | (offset / 8)).to_be_bytes());
                fill_checksum(&mut header);
            } else {
                let next = std::mem::replace(&mut header[6], protocol::FRAGMENT);
                header[4..6].copy_from_slice(&(8 + part.len() as u16).to_be_bytes());
                header.extend([[next, 0], (offset | more).to_be_bytes()].as_flattened());
                header.extend((whole.time as u32).to_be_bytes());
            }
            let bytes = [&whole.bytes[..ETHERNET_LEN], &header, part].concat();
            Self {
                wire_len: bytes.len() as u32,
                bytes,
                ..whole
            }
        };
        payload.chunks(size).enumerate().map(fragment).collect()
    }

    /// As a decoder takes it.
    pub fn record(&self) -> Record<'_> {
        Record {
            link: self.link,
            time: self.time,
            wire_len: self.wire_len,
            bytes: &self.bytes,
        }
    }

    /// With `header` in place of the `removed` bytes at `at`.
    pub fn splice(mut self, at: usize, removed: usize, header: &[u8]) -> Self {
        self.bytes.splice(at..at + removed, header.iter().copied());
        self.wire_len = self.wire_len + header.len() as u32 - removed as u32;
        self
    }

    pub(super) fn is_ipv4(&self) -> bool {
        self.bytes[12..ETHERNET_LEN] == ether_type::IPV4.to_be_bytes()
    }

    /// These bytes as the payload of an IP packet in an Ethernet frame.
    pub(super) fn in_ip(self, ip: IpFields, protocol: u8) -> Self {
        let (ends, id, hop_limit) = ([ip.src, ip.dst], ip.id.unwrap_or(0), ip.hop_limit);
        let ecn = match ip.ecn {
            Ecn::NotCapable => 0,
            Ecn::Capable => 2,
            Ecn::Congested => 3,
        };
        // A length that does not fit is written as 0, as BIG TCP does.
        let len = |header| {
            u16::try_from(self.wire_len + header)
                .unwrap_or(0)
                .to_be_bytes()
        };
        let (ether_type, ip) = match ends.map(IpAddr::from) {
            [IpAddr::V4(src), IpAddr::V4(dst)] => {
                let start = [
                    [0x45, ecn],
                    len(20),
                    id.to_be_bytes(),
                    [0x40, 0],
                    [hop_limit, protocol],
                    [0, 0],
                ];
                let mut header = [start.as_flattened(), &src.octets(), &dst.octets()].concat();
                fill_checksum(&mut header);
                (ether_type::IPV4, header)
            }
            _ => {
                let start = [[0x60, ecn << 4], [0, 0], len(0), [protocol, hop_limit]];
                (
                    ether_type::IPV6,
                    [start.as_flattened(), &ends[0].0, &ends[1].0].concat(),
                )
            }
        };
        let mac = |end: Address| [2, 0, end.0[12], end.0[13], end.0[14], end.0[15]];
        let header = [
            &mac(ends[1])[..],
            &mac(ends[0]),
            &ether_type.to_be_bytes(),
            &ip,
        ]
        .concat();
        Self {
            link: LinkType::ETHERNET,
            ..self.splice(0, 0, &header)
        }
    }
}

/// The option bytes to capture, and their length on the wire.
fn options(segment: &Segment) -> (Vec<u8>, usize) {
    let mut options = segment.options.to_vec();
    if options.len() < usize::from(segment.options_len) {
        return (options, usize::from(segment.options_len));
    }
    if options.is_empty() {
        if let Some(timestamps) = segment.timestamps {
            options.extend(
                [
                    TIMESTAMPS_PREFIX,
                    timestamps.value.to_be_bytes(),
                    timestamps.echo.to_be_bytes(),
                ]
                .as_flattened(),
            );
        }
        if !segment.sack.is_empty() {
            let blocks = segment.sack.0.len().min(36 - options.len()) / 8 * 8;
            options.extend([kind::NOP, kind::NOP, kind::SACK, 2 + blocks as u8]);
            options.extend(&segment.sack.0[..blocks]);
        }
    }
    let len = options.len().next_multiple_of(4);
    options.resize(len, kind::END);
    (options, len)
}

/// RFC 1071, on an IPv4 header.
fn fill_checksum(header: &mut [u8]) {
    header[10..12].fill(0);
    let words = header.as_chunks::<2>().0.iter();
    let sum: u32 = words.map(|&word| u32::from(u16::from_be_bytes(word))).sum();
    let folded = (sum & 0xffff) + (sum >> 16);
    header[10..12].copy_from_slice(&(!((folded + (folded >> 16)) as u16)).to_be_bytes());
}
