//! Leads the packets that one TCP socket receives through a bottleneck in this process.
//!
//! A socket filter makes the TCP socket ignore what the server sends. A raw socket gets a copy of
//! it, and what survives the bottleneck is sent to this host again, with a mark that the filter
//! accepts. ACKs leave as usual. No route, device or firewall rule is involved.

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use libc::{BPF_ABS, BPF_B, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, SKF_NET_OFF};
use socket2::{Domain, Protocol, SockAddr, SockFilter, Socket, Type};
use whichcca_live::filter::Filter;

use crate::bottleneck::{Bottleneck, Link};
use crate::ends::Ends;
use crate::packet::{self, RELAYED};
use crate::worker::{Stop, Worker};

/// How often an idle relay looks whether it should stop.
const POLL: Duration = Duration::from_millis(100);
/// The largest IP packet, with room for BIG TCP's.
const PACKET_BYTES: usize = 1 << 19;

/// Starts relaying for a bound socket that is about to connect.
pub(crate) fn start(
    tcp: Arc<Socket>,
    ends: Ends,
    wanted: Bottleneck,
) -> io::Result<Worker<io::Result<()>>> {
    let raw = |protocol| Socket::new(Domain::for_address(ends.server), Type::RAW, Some(protocol));
    let address = ends.client.ip();
    tcp.attach_filter(&by_mark(address, true, Filter::All))?;

    let copies = raw(Protocol::TCP)?;
    let our_port = Filter::TcpPort(ends.client.port());
    copies.attach_filter(&by_mark(address, false, our_port))?;
    copies.bind(&without_port(ends.client))?;
    copies.connect(&without_port(ends.server))?;
    copies.set_recv_buffer_size(8 << 20)?;
    copies.set_read_timeout(Some(POLL))?;

    // This protocol means that we write the IP header (raw(7)).
    let back = raw(Protocol::from(libc::IPPROTO_RAW))?;
    let (queue, queued) = mpsc::channel();
    let delivery = thread::Builder::new().spawn(move || deliver(&back, ends, queued))?;
    let opened = Instant::now();
    Worker::start(move |stop| {
        let inlet = Inlet {
            tcp,
            copies,
            ends,
            queue,
        };
        let admitted = inlet.admit(wanted, opened, &stop);
        admitted.and(delivery.join().expect("delivery does not panic"))
    })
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
            RELAYED.into(),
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

struct Inlet {
    tcp: Arc<Socket>,
    copies: Socket,
    ends: Ends,
    queue: Sender<(Instant, Vec<u8>)>,
}

impl Inlet {
    fn admit(mut self, wanted: Bottleneck, opened: Instant, stop: &Stop) -> io::Result<()> {
        let (from, to) = (self.ends.server.ip(), self.ends.client.ip());
        let mut buffer = vec![0; PACKET_BYTES];
        let mut link = None;
        while !stop.is_due() {
            let length = match self.copies.read(&mut buffer) {
                Ok(length) => length,
                // The timeout, a signal, or an ICMP error, which the TCP socket is told of too.
                Err(_) => continue,
            };
            let now = Instant::now();
            let link = link.get_or_insert_with(|| Link::new(wanted, now - opened, now));
            // Only IPv4 raw sockets are given the IP header.
            let skip = if from.is_ipv4() {
                usize::from(buffer[0] & 0xf) * 4
            } else {
                0
            };
            let segment = buffer.get(skip..length).unwrap_or_default();
            let mss = self.tcp.tcp_mss()?.max(1) as usize;
            for packet in packet::split(segment, from, to, mss).unwrap_or_default() {
                if let Some(due) = link.admit(packet.len(), now)
                    && self.queue.send((due, packet)).is_err()
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

fn deliver(back: &Socket, ends: Ends, queued: Receiver<(Instant, Vec<u8>)>) -> io::Result<()> {
    let host = without_port(ends.client);
    for (due, packet) in queued {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        back.send_to(&packet, &host)?;
    }
    Ok(())
}
