//! Opens a TCP connection that is shaped and captured from its first packet.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use nix::sys::socket::{setsockopt, sockopt};
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::spawn_blocking;

use super::link::Link;
use super::relay::{self, Relay};
use super::{Ends, Wire, WireOptions, tap};

/// The least receive buffer behind a bottleneck. The kernel charges a small segment several times
/// its payload, and the receive window must never be the limit.
const RECEIVE_BUFFER_BYTES: f64 = 2e6;

/// Says how to get the capabilities that an error shows to be missing.
fn explain(cause: io::Error, is_shaped: bool) -> io::Error {
    // Recent kernels let only an administrator put a filter on a TCP socket.
    let needs = match is_shaped {
        true => "cap_net_raw,cap_net_admin",
        false => "cap_net_raw",
    };
    whichcca_live::explain_denial(cause, needs)
}

/// Fails unless this process may capture, and shape if it is to. It sends nothing.
pub(crate) fn check_capabilities(is_shaped: bool) -> io::Result<()> {
    let check = || {
        Socket::new(Domain::PACKET, Type::DGRAM, None)?;
        if is_shaped {
            let tcp = Socket::new(Domain::IPV4, Type::STREAM, None)?;
            relay::ignore_server(&tcp, Ipv4Addr::UNSPECIFIED.into())?;
        }
        Ok(())
    };
    check().map_err(|cause| explain(cause, is_shaped))
}

pub(crate) async fn connect(
    server: SocketAddr,
    wire_options: WireOptions,
) -> io::Result<(TcpStream, Wire)> {
    let (socket, ends) = Ends::bind(server, Type::STREAM)?;
    // Closing resets the connection, which stops the server at once and needs no relay.
    socket.set_linger(Some(Duration::ZERO))?;
    socket.set_tcp_nodelay(true)?;
    let is_shaped = wire_options.path.is_some();
    let mut wire = Wire::new(ends);
    if let Some(max_bytes) = wire_options.capture_bytes {
        let (recording, tap) =
            spawn_blocking(move || tap::start(ends, is_shaped, max_bytes)).await??;
        (wire.recording, wire.tap) = (Some(recording), Some(tap));
    }
    if let Some(path) = wire_options.path {
        socket.set_tcp_mss(path.mss)?;
        let buffer = RECEIVE_BUFFER_BYTES.max(4.0 * path.capacity()) as usize;
        // Without CAP_NET_ADMIN over the whole host, the kernel's own tuning has to do.
        let _ = setsockopt(&socket, sockopt::RcvBufForce, &buffer);
        let relay = Relay::attach(&socket, ends, path.mss)?;
        let link = Link::new(path, Instant::now());
        wire.report = Some(link.report());
        wire.relay.spawn(relay.run(link));
    }
    let stream = TcpSocket::from_std_stream(socket.into()).connect(ends.server);
    Ok((stream.await?, wire))
}
