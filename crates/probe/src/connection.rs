//! A TCP connection that is captured from its first packet.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::bottleneck::Bottleneck;
use crate::ends::Ends;
use crate::relay;
use crate::tap::{self, Pcap};
use crate::worker::Worker;

/// Ethernet's, so that loopback and jumbo frames give the bottleneck as many packets as any path.
const MSS: u32 = 1460;

struct Workers {
    tap: Worker<io::Result<u64>>,
    relay: Option<Worker<io::Result<()>>>,
}

pub(crate) struct Connection {
    pub socket: Arc<Socket>,
    pub ends: Ends,
    pcap: Pcap,
    workers: Mutex<Option<Workers>>,
}

impl Connection {
    pub fn open(
        server: SocketAddr,
        bottleneck: Option<Bottleneck>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let (mut client, server) = route_to(server)?;
        let socket = Arc::new(Socket::new(
            Domain::for_address(server),
            Type::STREAM,
            None,
        )?);
        client.set_port(0);
        socket.bind(&client.into())?;
        let client = socket.local_addr()?.as_socket().unwrap_or(client);
        let ends = Ends { client, server };
        // Closing resets the connection, which stops the server at once and needs no relay.
        socket.set_linger(Some(Duration::ZERO))?;
        socket.set_tcp_nodelay(true)?;
        // Recent kernels let only an administrator put a filter on a TCP socket.
        let needs = bottleneck.map_or("cap_net_raw", |_| "cap_net_raw,cap_net_admin");
        let explain = |cause| whichcca_live::explain_denial(cause, needs);
        let (pcap, tap) = tap::start(ends).map_err(explain)?;
        let relay = bottleneck.map(|wanted| {
            socket.set_tcp_mss(MSS)?;
            relay::start(socket.clone(), ends, wanted)
        });
        let relay = relay.transpose().map_err(explain)?;
        socket.connect_timeout(&server.into(), timeout)?;
        Ok(Self {
            socket,
            ends,
            pcap,
            workers: Mutex::new(Some(Workers { tap, relay })),
        })
    }

    /// The pcap file so far.
    pub fn capture(&self) -> Vec<u8> {
        self.pcap.lock().unwrap().get_ref().clone()
    }

    /// Completes the capture, and tells how many packets it lacks.
    pub fn finish(&self) -> io::Result<u64> {
        let Some(Workers { tap, relay }) = self.workers.lock().unwrap().take() else {
            return Ok(0);
        };
        let dropped = tap.finish()?;
        relay.map_or(Ok(()), Worker::finish)?;
        Ok(dropped)
    }
}

/// The source and the destination that the kernel would use. Connecting a UDP socket sends nothing.
fn route_to(mut server: SocketAddr) -> io::Result<(SocketAddr, SocketAddr)> {
    server.set_ip(server.ip().to_canonical());
    let socket = UdpSocket::from(Socket::new(Domain::for_address(server), Type::DGRAM, None)?);
    socket.connect(server)?;
    Ok((socket.local_addr()?, socket.peer_addr()?))
}
