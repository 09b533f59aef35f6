//! Captures the headers of one connection, into memory.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use whichcca_capture::{Decoder, Endpoint};
use whichcca_live::filter::Filter;
use whichcca_live::{Options, PcapWriter, Ring};

use crate::ends::Ends;
use crate::packet::{RELAYED, hop_limit_offset};
use crate::worker::Worker;

/// Holds the longest IP and TCP headers.
const SNAP_LENGTH: u32 = 160;
/// The header that a capture on all interfaces puts before each IP packet.
const COOKED_BYTES: usize = 20;
const LATENCY: Duration = Duration::from_millis(20);

/// A pcap file that grows.
pub(crate) type Pcap = Arc<Mutex<PcapWriter<Vec<u8>>>>;

/// Starts capturing. The worker's result is the number of packets that the kernel dropped.
///
/// The capture has the server's packets as they reached the host, before any bottleneck.
pub(crate) fn start(ends: Ends) -> io::Result<(Pcap, Worker<io::Result<u64>>)> {
    let options = Options {
        snap_length: SNAP_LENGTH,
        filter: Filter::TcpPort(ends.client.port()),
        latency: LATENCY,
        ..Options::default()
    };
    let mut ring = Ring::open("any", options)?;
    let link_type = ring.link_type();
    let pcap = PcapWriter::new(Vec::new(), link_type, SNAP_LENGTH + COOKED_BYTES as u32)?;
    let pcap = Arc::new(Mutex::new(pcap));
    let (client, server) = (endpoint(ends.client), endpoint(ends.server));
    let mark = COOKED_BYTES + hop_limit_offset(ends.client.ip());
    let growing = pcap.clone();
    let mut decoder = Decoder::new();
    let mut drain = move |ring: &mut Ring| {
        let mut pcap = growing.lock().unwrap();
        ring.drain(|packet| {
            packet.decode(link_type, &mut decoder, |segment, headers| {
                // On a VLAN, each packet is also seen with its tag, on the parent interface.
                let is_ours = segment.domain == 0
                    && [(client, server), (server, client)].contains(&(segment.src, segment.dst));
                if let Some(headers) = headers.filter(|it| is_ours && it.data[mark] != RELAYED) {
                    pcap.write(&headers).expect("a vector takes any write");
                }
            });
        });
    };
    let worker = Worker::start(move |stop| {
        while !stop.is_due() {
            ring.wait(LATENCY)?;
            drain(&mut ring);
        }
        thread::sleep(LATENCY * 3);
        drain(&mut ring);
        Ok(ring.counts()?.dropped)
    })?;
    Ok((pcap, worker))
}

fn endpoint(address: SocketAddr) -> Endpoint {
    Endpoint {
        address: address.ip().into(),
        port: address.port(),
    }
}
