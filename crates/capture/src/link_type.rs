//! The numbers by which captures name their link layer.

use std::fmt;

/// A `LINKTYPE_` value from tcpdump.org's registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkType(pub u16);

impl LinkType {
    /// BSD loopback, with the address family in the capturing host's byte order.
    pub const NULL: Self = Self(0);
    /// Ethernet.
    pub const ETHERNET: Self = Self(1);
    /// PPP, with or without HDLC framing.
    pub const PPP: Self = Self(9);
    /// Raw IP, under the number that most systems use in memory and some write to files.
    pub const RAW_DLT: Self = Self(12);
    /// Raw IP, under OpenBSD's number.
    pub const RAW_OPENBSD: Self = Self(14);
    /// PPP in HDLC framing.
    pub const PPP_HDLC: Self = Self(50);
    /// PPPoE with no Ethernet header.
    pub const PPP_ETHER: Self = Self(51);
    /// IPv4 or IPv6 with no link header.
    pub const RAW: Self = Self(101);
    /// Cisco HDLC.
    pub const C_HDLC: Self = Self(104);
    /// 802.11.
    pub const IEEE802_11: Self = Self(105);
    /// OpenBSD loopback, with the address family in network byte order.
    pub const LOOP: Self = Self(108);
    /// Linux cooked capture (`tcpdump -i any`).
    pub const LINUX_SLL: Self = Self(113);
    /// The log of pf, the firewall of OpenBSD, FreeBSD and pfSense.
    pub const PFLOG: Self = Self(117);
    /// 802.11 after a Prism header.
    pub const PRISM: Self = Self(119);
    /// 802.11 after a radiotap header.
    pub const RADIOTAP: Self = Self(127);
    /// [`Self::PKTAP`] under the number that macOS writes, which elsewhere is for private use.
    pub const PKTAP_APPLE: Self = Self(149);
    /// 802.11 after an AVS header.
    pub const AVS: Self = Self(163);
    /// Ethernet after the header that Junos adds.
    pub const JUNIPER_ETHERNET: Self = Self(178);
    /// Any link type after a Per-Packet Information header.
    pub const PPI: Self = Self(192);
    /// The records of Endace's capture cards.
    pub const ERF: Self = Self(197);
    /// IPv4 with no link header.
    pub const IPV4: Self = Self(228);
    /// IPv6 with no link header.
    pub const IPV6: Self = Self(229);
    /// Linux netfilter log messages.
    pub const NFLOG: Self = Self(239);
    /// Any link type after the header that macOS adds for `tcpdump -i any` or `-i pktap`.
    pub const PKTAP: Self = Self(258);
    /// Linux cooked capture, version 2.
    pub const LINUX_SLL2: Self = Self(276);

    /// The registry's name, for the types that are met in practice but not decoded.
    fn foreign_name(self) -> Option<&'static str> {
        Some(match self.0 {
            6 => "IEEE802_5",
            8 => "SLIP",
            10 => "FDDI",
            100 => "ATM_RFC1483",
            107 => "FRELAY",
            123 => "SUNATM",
            143 => "DOCSIS",
            147..=162 => "USER",
            187 | 201 => "BLUETOOTH_HCI_H4",
            189 | 220 => "USB_LINUX",
            195 | 230 => "IEEE802_15_4",
            227 => "CAN_SOCKETCAN",
            249 => "USBPCAP",
            252 => "WIRESHARK_UPPER_PDU",
            253 => "NETLINK",
            _ => return None,
        })
    }
}

impl fmt::Display for LinkType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.foreign_name() {
            Some(name) => write!(f, "{} ({name})", self.0),
            None => self.0.fmt(f),
        }
    }
}
