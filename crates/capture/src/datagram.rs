//! What is kept of a UDP packet, and the payload that an observer may look at.

use crate::{Ecn, Endpoint, Nanos, Repairs, Segment};

/// One UDP record. With offload, it stands for many datagrams on the wire, end to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Datagram<'a> {
    /// When it was captured, as for a [`Segment`].
    pub time: Nanos,
    /// Its sender.
    pub src: Endpoint,
    /// Its receiver.
    pub dst: Endpoint,
    /// A digest of the VLANs and virtual networks around it, as for a [`Segment`].
    pub domain: u64,
    /// Bytes of payload on the wire, however few were captured.
    pub payload: u32,
    /// The start of the payload, as far as it was captured.
    pub captured: &'a [u8],
    /// The length of its frame on the wire, with every header.
    pub frame_len: u32,
    /// The IP header's ECN field.
    pub ecn: Ecn,
    /// What was wrong with its record. Nearly always nothing.
    pub repairs: Repairs,
}

/// A packet with its captured payload, for [`crate::Sink::observe`].
#[derive(Clone, Copy, Debug)]
pub enum Payload<'a> {
    /// Any TCP segment, and the start of its payload, which may be empty.
    Tcp(&'a Segment<'a>, &'a [u8]),
    /// Any UDP datagram that is no tunnel, QUIC or not.
    Udp(&'a Datagram<'a>),
}
