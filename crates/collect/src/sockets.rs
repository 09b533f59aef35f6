//! The server's connections, as `ss -Htin` lists them.

use std::net::{IpAddr, SocketAddr};

/// One connection of the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Socket {
    /// The client, as the server sees it.
    pub peer: SocketAddr,
    /// Its flags, its algorithm, and measures such as `bytes_acked:1448`.
    details: Vec<String>,
}

impl Socket {
    /// Which of `known` it uses. `ss` shows none for a closed socket, as in TIME-WAIT.
    pub fn algorithm<'a>(&self, known: &'a [String]) -> Option<&'a str> {
        let found = known.iter().find(|name| self.details.contains(name));
        found.map(String::as_str)
    }
}

/// Each socket is a line that ends with its peer, then an indented line of details.
pub(crate) fn parse(listing: &str) -> Vec<Socket> {
    let socket = |entry: &str| {
        let mut words = entry.split_whitespace();
        let (address, port) = words.nth(4)?.rsplit_once(':')?;
        let address: IpAddr = address.trim_matches(['[', ']']).parse().ok()?;
        Some(Socket {
            peer: SocketAddr::new(address.to_canonical(), port.parse().ok()?),
            details: words.map(String::from).collect(),
        })
    };
    listing
        .replace("\n\t", " ")
        .lines()
        .filter_map(socket)
        .collect()
}

/// Picks our connection among those from the client's address.
///
/// That is the one from `port`. Behind a NAT that rewrites ports, `port` is `None`, and the
/// connection must be the only one that was not there `before`.
pub(crate) fn ours<'a>(
    now: &'a [Socket],
    before: &[Socket],
    port: Option<u16>,
) -> Option<&'a Socket> {
    let mut candidates = now.iter().filter(|socket| match port {
        Some(port) => socket.peer.port() == port,
        None => before.iter().all(|old| old.peer != socket.peer),
    });
    candidates.next().filter(|_| candidates.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "ESTAB 0 0 10.0.1.2:22 10.0.2.2:40000\n\
        \t bbr wscale:10,10 rto:204 bbr:(bw:1bps,mrtt:0.01)\n\
        ESTAB 0 99 [::ffff:10.0.1.2]:80 [::ffff:10.0.2.2]:40002\n\
        \t ts sack cubic wscale:10,10 rto:204\n\
        FIN-WAIT-2 0 0 10.0.1.2:80 10.0.2.2:40004\n";

    #[test]
    fn each_socket_has_its_own_algorithm_as_a_whole_word() {
        let known = ["bic", "cubic", "bbr"].map(String::from);
        let sockets = parse(LISTING);
        let algorithms: Vec<_> = sockets.iter().map(|it| it.algorithm(&known)).collect();
        assert_eq!(algorithms, [Some("bbr"), Some("cubic"), None]);
        assert_eq!(sockets[1].peer.to_string(), "10.0.2.2:40002");
    }

    #[test]
    fn behind_a_nat_only_a_sole_new_connection_is_taken_for_ours() {
        let sockets = parse(LISTING);
        assert_eq!(ours(&sockets, &[], Some(40002)), Some(&sockets[1]));
        assert_eq!(ours(&sockets, &sockets[..2], Some(1)), None);
        assert_eq!(ours(&sockets, &sockets[..2], None), Some(&sockets[2]));
        assert_eq!(ours(&sockets, &sockets[..1], None), None);
    }
}
