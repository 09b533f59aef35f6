//! The headers of a frame, peeled one layer at a time.
//!
//! Bytes are reached only through checked accessors that return arrays, so parsing cannot panic.
//! Checksums are never verified: with offload, a capture at the sender has none.

pub(crate) mod fast;
mod ip;
mod link;
mod metadata;
mod tags;
pub(crate) mod tcp;
mod tunnel;
pub(crate) mod udp;
mod udp_tunnel;
pub(crate) mod wifi;

use crate::{Address, Datagram, Ecn, LinkType, Nanos, Repairs, Segment, Skip};

/// The most tunnels that a packet may be inside.
pub const MAX_TUNNEL_DEPTH: u8 = 8;
/// Bounds the work on a frame made of nothing but tags or extension headers.
const MAX_LAYERS: u8 = 128;
/// TCP's default MSS (RFC 9293, section 3.7.1). A packet that offload has yet to split is longer.
const SMALLEST_MSS: u32 = 536;

pub(crate) mod ether_type {
    pub const IPV4: u16 = 0x0800;
    pub const IPV6: u16 = 0x86dd;
    pub const VLAN: u16 = 0x8100;
    pub const QINQ: u16 = 0x88a8;
    pub const MPLS: u16 = 0x8847;
    pub const PPPOE: u16 = 0x8864;
    /// An Ethernet frame, inside a tunnel.
    pub const BRIDGED: u16 = 0x6558;
    pub const ERSPAN: u16 = 0x88be;
    pub const ERSPAN_3: u16 = 0x22eb;
    pub const NSH: u16 = 0x894f;
}

pub(crate) mod protocol {
    pub const HOP_BY_HOP: u8 = 0;
    pub const IPV4: u8 = 4;
    pub const TCP: u8 = 6;
    pub const UDP: u8 = 17;
    pub const IPV6: u8 = 41;
    pub const ROUTING: u8 = 43;
    pub const FRAGMENT: u8 = 44;
    pub const GRE: u8 = 47;
    pub const ESP: u8 = 50;
    pub const AUTHENTICATION: u8 = 51;
    pub const DESTINATION: u8 = 60;
    pub const MPLS: u8 = 137;
    pub const ETHERNET: u8 = 143;
}

/// What the next bytes of a packet are. It is kept small enough to be returned in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layer {
    Link(LinkType),
    EtherType(u16),
    /// Either version, as its first four bits say.
    Ip,
    Protocol(u8),
    /// A UDP header that starts no tunnel.
    Datagram,
    /// Part of an IP datagram, which [`Packet::fragment`] describes.
    Fragment,
    /// Several packets, which [`wifi::next_subframe`] takes apart.
    WifiAggregate,
}

impl Layer {
    const ETHERNET: Self = Self::Link(LinkType::ETHERNET);
}

/// Where peeling ends.
pub(crate) enum Found {
    Tcp,
    Udp,
    Fragment(Fragment),
    WifiAggregate,
}

/// A fragment's place in its datagram.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fragment {
    /// With the addresses, this names the datagram.
    pub id: u64,
    /// In bytes.
    pub offset: usize,
    pub more: bool,
    pub protocol: u8,
}

/// The fields of the innermost IP header so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IpFields {
    pub src: Address,
    pub dst: Address,
    pub id: Option<u16>,
    pub hop_limit: u8,
    pub ecn: Ecn,
}

/// A TCP or UDP packet, and what the layers around it said. Both decoders end in one.
struct IpPayload<'a, Ip> {
    bytes: &'a [u8],
    /// Its length on the wire, as IP gives it.
    len: usize,
    /// Gives the [`IpFields`]. It is called last, so that they take up no registers during the checks.
    ip: Ip,
    domain: u64,
    time: Nanos,
}

/// The part of a frame that is still to be read, and what its outer layers said.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Packet<'a> {
    /// What was captured from here on. It may run past `len`, into padding.
    pub bytes: &'a [u8],
    /// The length on the wire from here on.
    pub len: usize,
    /// Whether `len` comes from a header. The record's own figure is only a fallback, because
    /// some writers set it to the cut length.
    len_is_declared: bool,
    pub time: Nanos,
    pub ip: IpFields,
    pub domain: u64,
    fragment: Fragment,
    /// The port, EtherType or IP protocol that is the reason for skipping it.
    pub skipped_number: Option<u16>,
    /// Inside ERSPAN or TZSP, where switches tag only the direction that came in on a trunk.
    is_mirrored: bool,
    tunnels: u8,
    layers: u8,
}

/// The layer after a header, or why the packet is skipped.
type Next = Result<Layer, Skip>;

impl<'a> Packet<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], len: usize, time: Nanos) -> Self {
        Self {
            bytes,
            len,
            len_is_declared: false,
            time,
            ip: IpFields::default(),
            domain: 0,
            fragment: Fragment::default(),
            skipped_number: None,
            is_mirrored: false,
            tunnels: 0,
            layers: 0,
        }
    }

    /// The same outer layers around other bytes.
    pub fn with_payload<'b>(&self, bytes: &'b [u8], len: usize) -> Packet<'b> {
        Packet {
            bytes,
            len,
            len_is_declared: true,
            ..*self
        }
    }

    /// Peels layers, starting with `layer`, down to a TCP or UDP header, a fragment or an aggregate.
    #[inline(always)]
    pub fn descend(&mut self, mut layer: Layer) -> Result<Found, Skip> {
        while self.layers < MAX_LAYERS {
            self.layers += 1;
            layer = match layer {
                Layer::Link(link) => link::link(self, link),
                Layer::EtherType(ether_type) => tags::ether_type(self, ether_type),
                Layer::Ip => ip::header(self),
                Layer::Protocol(protocol::TCP) => return Ok(Found::Tcp),
                Layer::Protocol(protocol) => ip::payload(self, protocol),
                Layer::Datagram => return Ok(Found::Udp),
                Layer::Fragment => return Ok(Found::Fragment(self.fragment)),
                Layer::WifiAggregate => return Ok(Found::WifiAggregate),
            }?;
        }
        Err(Skip::Malformed)
    }

    /// The segment whose header starts here.
    #[inline(always)]
    pub fn segment(&self) -> Result<Segment<'a>, Skip> {
        self.peek::<20>()?;
        let mut segment = self.ip_payload().segment().ok_or(Skip::Malformed)?;
        // IP gave no length, and the record's is only that of what was captured.
        if !self.len_is_declared && self.len <= self.bytes.len() && segment.payload < SMALLEST_MSS {
            segment.repairs = Repairs::LENGTH_UNKNOWN;
        }
        Ok(segment)
    }

    /// What was captured of the payload of `segment`, whose header starts here.
    pub fn payload_of(&self, segment: &Segment<'_>) -> &'a [u8] {
        let header_len = 20 + usize::from(segment.options_len);
        let rest = self.bytes.get(header_len..).unwrap_or_default();
        &rest[..rest.len().min(segment.payload as usize)]
    }

    /// The datagram whose header starts here, in a frame of `frame_len` bytes.
    pub fn datagram(&self, frame_len: u64) -> Result<Datagram<'a>, Skip> {
        self.ip_payload().datagram(frame_len).ok_or(Skip::Malformed)
    }

    #[inline(always)]
    fn ip_payload(&self) -> IpPayload<'a, impl Fn() -> IpFields> {
        IpPayload {
            bytes: self.bytes,
            len: self.len,
            ip: || self.ip,
            domain: self.domain,
            time: self.time,
        }
    }

    /// Gives `reason`, and notes the port, EtherType or IP protocol behind it.
    pub fn skip_as(&mut self, reason: Skip, number: u16) -> Skip {
        self.skipped_number = Some(number);
        reason
    }

    #[inline]
    fn peek<const N: usize>(&self) -> Result<&'a [u8; N], Skip> {
        self.bytes.first_chunk().ok_or(Skip::HeaderCut)
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Result<&'a [u8; N], Skip> {
        let header = self.peek()?;
        self.advance(N)?;
        Ok(header)
    }

    #[inline]
    fn advance(&mut self, count: usize) -> Result<(), Skip> {
        self.bytes = self.bytes.get(count..).ok_or(Skip::HeaderCut)?;
        self.len = self.len.saturating_sub(count);
        Ok(())
    }

    /// Sets the length from here on to a header's figure, unless an outer header allows less.
    #[inline]
    fn declare_len(&mut self, len: usize) {
        self.len = if self.len_is_declared {
            self.len.min(len)
        } else {
            len
        };
        self.len_is_declared = true;
    }

    /// Adds a VLAN, a virtual network or a tunnel to the domain. `id` must be the same in both
    /// directions of a connection.
    #[inline(always)]
    fn enter_network(&mut self, id: u64) {
        self.domain = mix_domain(self.domain, id);
    }
}

/// One step of SplitMix64.
#[inline(always)]
fn mix_domain(domain: u64, id: u64) -> u64 {
    let mut x = (domain ^ id).wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// The `N` bytes at `at`. Callers pass constants, so the bounds check is compiled away.
#[inline(always)]
fn field<const N: usize, const HEADER: usize>(header: &[u8; HEADER], at: usize) -> [u8; N] {
    *header[at..]
        .first_chunk()
        .expect("a field lies within its header")
}

#[inline(always)]
fn be16<const HEADER: usize>(header: &[u8; HEADER], at: usize) -> u16 {
    u16::from_be_bytes(field(header, at))
}

#[inline(always)]
fn be32<const HEADER: usize>(header: &[u8; HEADER], at: usize) -> u32 {
    u32::from_be_bytes(field(header, at))
}
