//! The addresses of a connection.

use std::io;
use std::net::{SocketAddr, UdpSocket};

use socket2::{Domain, Socket, Type};
use whichcca_capture::Endpoint;

/// The two ends of a connection, as the client sees them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ends {
    /// This host.
    pub client: SocketAddr,
    /// The web server.
    pub server: SocketAddr,
}

impl Ends {
    /// A socket that does not block, bound to where its packets to `server` will come from.
    pub(super) fn bind(server: SocketAddr, kind: Type) -> io::Result<(Socket, Self)> {
        let domain = Domain::for_address(server);
        // Connecting a UDP socket looks up the route, and sends nothing.
        let route = UdpSocket::from(Socket::new(domain, Type::DGRAM, None)?);
        route.connect(server)?;
        let (mut client, server) = (route.local_addr()?, route.peer_addr()?);
        client.set_port(0);
        let socket = Socket::new(domain, kind.nonblocking(), None)?;
        socket.bind(&client.into())?;
        let client = socket.local_addr()?.as_socket().unwrap_or(client);
        Ok((socket, Self { client, server }))
    }
}

pub(super) fn endpoint(address: SocketAddr) -> Endpoint {
    Endpoint {
        address: address.ip().into(),
        port: address.port(),
    }
}
