//! The addresses of a connection.

use std::net::SocketAddr;

/// The two ends of a connection, as the client sees them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ends {
    /// This host.
    pub client: SocketAddr,
    /// The web server.
    pub server: SocketAddr,
}
