//! Which name belongs to which connection.

use std::sync::{Mutex, MutexGuard, PoisonError};

use whichcca_capture::{Address, Datagram, Endpoint, Flags, Nanos, Payload, Segment};
use whichcca_flow::Connection;

use crate::history::History;
use crate::quic_hellos::QuicHellos;
use crate::tcp_hellos::TcpHellos;
use crate::{Name, dns};

/// Memory for the names of open connections, and as much again for DNS answers.
const HISTORY_BYTES: usize = 48 << 20;
const DNS_PORT: u16 = 53;

/// The name of one end of a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerName {
    /// The end that has the name. If the capture lacks the TCP handshake, the tracker may have
    /// taken this end for the `client`.
    pub server: Endpoint,
    /// The name by which the other end asked for it.
    pub name: Name,
}

/// How many finished connections got a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NameCounts {
    /// Connections with a name.
    pub named: u64,
    /// Connections without one.
    pub unnamed: u64,
}

struct State {
    tcp_hellos: TcpHellos,
    quic_hellos: QuicHellos,
    /// The names in ClientHellos, by client and server.
    hellos: History<[Endpoint; 2]>,
    /// The names that led to an address, by that address and who asked. `None` stands for anyone.
    answers: History<(Address, Option<Address>)>,
    counts: NameCounts,
}

impl State {
    fn add_segment(&mut self, segment: &Segment<'_>, payload: &[u8]) {
        let ends = [segment.src, segment.dst];
        let is_syn = segment.flags.any(Flags::SYN);
        // A SYN takes a sequence number, and with Fast Open has data after it.
        let seq = segment.seq.wrapping_add(is_syn.into());
        if is_syn && !segment.flags.any(Flags::ACK) {
            self.tcp_hellos.expect(ends, seq);
        }
        if payload.is_empty() {
            return;
        }
        if let Some(name) = self.tcp_hellos.add(ends, seq, payload) {
            self.hellos.add(ends, segment.time, name);
        } else if segment.src.port == DNS_PORT {
            // Over TCP, a message follows its length (RFC 1035, section 4.2.2). Some servers send
            // the length in a segment of its own.
            let message = match payload.split_first_chunk() {
                Some((&length, rest)) if usize::from(u16::from_be_bytes(length)) <= rest.len() => {
                    rest
                }
                _ => payload,
            };
            self.add_answer(segment.time, segment.dst.address, message);
        }
    }

    fn add_datagram(&mut self, datagram: &Datagram<'_>) {
        if datagram.src.port == DNS_PORT {
            self.add_answer(datagram.time, datagram.dst.address, datagram.captured);
        } else if let Some(name) = self.quic_hellos.add(datagram) {
            self.hellos
                .add([datagram.src, datagram.dst], datagram.time, name);
        }
    }

    fn add_answer(&mut self, time: Nanos, client: Address, message: &[u8]) {
        let Some((name, addresses)) = dns::answer(message) else {
            return;
        };
        for address in addresses {
            for asker in [Some(client), None] {
                self.answers.renew((address.into(), asker), time, &name);
            }
        }
    }

    fn name(&self, connection: &Connection) -> Option<ServerName> {
        let named = |server, name: Option<&Name>| {
            Some(ServerName {
                server,
                name: name?.clone(),
            })
        };
        let from_hello = |ends: [Endpoint; 2]| {
            let mut names = self.hellos.within(ends, connection.start..=connection.end);
            named(ends[1], names.next())
        };
        let (client, server) = (connection.client, connection.server);
        let from_answer = |asker| {
            let mut names = self
                .answers
                .within((server.address, asker), ..=connection.start);
            named(server, names.next_back())
        };
        from_hello([client, server])
            .or_else(|| from_hello([server, client]))
            .or_else(|| from_answer(Some(client.address)))
            // A client may ask from another address: over IPv4 for IPv6, or through a stub resolver.
            .or_else(|| from_answer(None))
    }
}

/// The names in one capture. The thread that reads packets may run ahead of the one that asks,
/// so every name is kept with its time.
pub struct Directory(Mutex<State>);

impl Default for Directory {
    fn default() -> Self {
        Self(Mutex::new(State {
            tcp_hellos: TcpHellos::default(),
            quic_hellos: QuicHellos::default(),
            hellos: History::new(HISTORY_BYTES),
            answers: History::new(HISTORY_BYTES),
            counts: NameCounts::default(),
        }))
    }
}

impl Directory {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks for a name in one packet.
    pub fn observe(&self, payload: Payload<'_>) {
        match payload {
            Payload::Tcp(segment, bytes) => self.state().add_segment(segment, bytes),
            Payload::Udp(datagram) => self.state().add_datagram(datagram),
        }
    }

    /// The name in a connection's ClientHello, or else in the last DNS answer before it began.
    pub fn name(&self, connection: &Connection) -> Option<ServerName> {
        self.state().name(connection)
    }

    /// [`Self::name`] for a connection that has ended, whose ClientHello is then forgotten.
    pub fn finish(&self, connection: &Connection) -> Option<ServerName> {
        let mut state = self.state();
        let name = state.name(connection);
        for (src, dst, _) in connection.directions() {
            state
                .hellos
                .forget([src, dst], connection.start..=connection.end);
        }
        state.counts.named += u64::from(name.is_some());
        state.counts.unnamed += u64::from(name.is_none());
        name
    }

    /// The outcomes of [`Self::finish`] so far.
    pub fn counts(&self) -> NameCounts {
        self.state().counts
    }
}
