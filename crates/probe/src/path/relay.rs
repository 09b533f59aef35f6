//! Leads the packets that one TCP socket receives through a bottleneck in this process.
//!
//! A socket filter makes the TCP socket ignore what the server sends. A raw socket gets a copy of
//! it, and what survives the bottleneck is sent to this host again, with a mark that the filter
//! accepts. ACKs leave as usual. No route, device or firewall rule is involved.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use libc::{BPF_ABS, BPF_B, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, SKF_NET_OFF};
use socket2::{Domain, Protocol, SockAddr, SockFilter, Socket, Type};
use whichcca_live::filter::Filter;

use super::Ends;
use super::link::Link;
use super::packet::{self, RELAYED_HOP_LIMIT};
use super::stamped::StampedSocket;

pub(super) struct Relay {
    ends: Ends,
    /// The lower of the two ends' MSS options.
    mss: usize,
    /// A raw socket that gets a copy of the server's packets.
    copies: StampedSocket,
    /// A raw socket that sends them to this host again.
    reinject: Socket,
}

/// Makes a TCP socket with this address take only relayed packets.
pub(super) fn ignore_server(tcp: &Socket, address: IpAddr) -> io::Result<()> {
    tcp.attach_filter(&by_mark(address, true, Filter::All))
}

impl Relay {
    /// Takes over the packets for a bound socket that is about to connect.
    pub fn attach(tcp: &Socket, ends: Ends, mss: u32) -> io::Result<Self> {
        let domain = Domain::for_address(ends.server);
        let address = ends.client.ip();
        ignore_server(tcp, address)?;

        let copies = Socket::new(domain, Type::RAW.nonblocking(), Some(Protocol::TCP))?;
        let our_port = Filter::TcpPort(ends.client.port());
        copies.attach_filter(&by_mark(address, false, our_port))?;
        copies.bind(&without_port(ends.client))?;
        copies.connect(&without_port(ends.server))?;
        // Until the filter was attached, the socket queued a copy of every TCP packet.
        let mut copies = StampedSocket::new(copies)?;
        while copies.read()?.is_some() {}

        // This protocol means that we write the IP header (raw(7)).
        let own_header = Protocol::from(libc::IPPROTO_RAW);
        Ok(Self {
            ends,
            mss: mss as usize,
            copies,
            reinject: Socket::new(domain, Type::RAW, Some(own_header))?,
        })
    }

    /// Relays until the future is dropped or a socket fails.
    pub async fn run(mut self, mut link: Link) -> io::Result<()> {
        let host = without_port(self.ends.client);
        loop {
            self.copies.wait(Some(&link)).await?;
            self.admit_arrivals(&mut link);
            while let Some(packet) = link.take_due(Instant::now()) {
                self.reinject.send_to(&packet, &host)?;
            }
        }
    }

    fn admit_arrivals(&mut self, link: &mut Link) {
        let (from, to) = (self.ends.server.ip(), self.ends.client.ip());
        while let Some(arrival) = self.copies.read().transpose() {
            // The TCP socket is told of an ICMP error too.
            let Ok((packet, time)) = arrival else {
                continue;
            };
            // Only IPv4 raw sockets are given the IP header.
            let skip = match packet.first() {
                Some(first) if from.is_ipv4() => usize::from(first & 0xf) * 4,
                _ => 0,
            };
            let segment = packet.get(skip..).unwrap_or_default();
            self.mss = self
                .mss
                .min(packet::mss_of_syn(segment).unwrap_or(usize::MAX));
            for piece in packet::split(segment, from, to, self.mss).unwrap_or_default() {
                let bytes = piece.len();
                link.admit(piece, bytes, time);
            }
        }
    }
}

/// Takes only the marked packets that pass `filter`, or only the unmarked ones.
fn by_mark(address: IpAddr, marked: bool, filter: Filter) -> Vec<SockFilter> {
    let hop_limit = SKF_NET_OFF + packet::hop_limit_offset(address) as i32;
    let (skip_if_marked, skip_if_not) = (marked.into(), (!marked).into());
    let mark = [
        SockFilter::new((BPF_LD | BPF_B | BPF_ABS) as u16, 0, 0, hop_limit as u32),
        SockFilter::new(
            (BPF_JMP | BPF_JEQ) as u16,
            skip_if_marked,
            skip_if_not,
            RELAYED_HOP_LIMIT.into(),
        ),
        SockFilter::new(BPF_RET as u16, 0, 0, 0),
    ];
    mark.into_iter().chain(filter.program(u32::MAX)).collect()
}

/// A raw IPv6 socket would take the port for a protocol number.
fn without_port(mut address: SocketAddr) -> SockAddr {
    address.set_port(0);
    address.into()
}
