//! Quinn's protocol core, quinn-proto.

mod config;
mod flight;

use std::time::Instant;

use anyhow::{Result, bail};
use bytes::Bytes;
use quinn_proto::{
    ClientConfig, Connection, ConnectionError, ConnectionHandle, DatagramEvent, Dir, EcnCodepoint,
    Endpoint, Event, StreamId,
};
use whichcca_lab::sim::{Datagram, Ecn, Nanos, QuicState};

use self::flight::Flight;
use super::clock;
use super::stack::{Outgoing, QuicStack, Role, Setup};
use super::tls::SERVER_NAME;

/// The most datagrams that the `quinn` crate asks for at once when it has GSO.
const GSO_SEGMENTS: usize = 10;

pub struct Quinn {
    endpoint: Endpoint,
    role: Role,
    /// A client's settings, until it connects.
    client: Option<ClientConfig>,
    connection: Option<(ConnectionHandle, Connection)>,
    stream: Option<StreamId>,
    max_segments: usize,
    flight: Flight,
    buffer: Vec<u8>,
}

impl Quinn {
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let flight = Flight::default();
        let transport = config::transport(setup, &flight)?;
        let (server, client) = match setup.role {
            Role::Server => (Some(config::server(setup.tls, transport)?.into()), None),
            Role::Client => (None, Some(config::client(setup.tls, transport)?)),
        };
        Ok(Self {
            endpoint: Endpoint::new(config::endpoint(setup).into(), server, true, None),
            role: setup.role,
            client,
            connection: None,
            stream: None,
            max_segments: if setup.c.offload { GSO_SEGMENTS } else { 1 },
            flight,
            buffer: Vec::new(),
        })
    }

    /// The connection and its stream, which is opened or accepted as soon as it can be.
    fn stream(&mut self) -> Option<(&mut Connection, StreamId)> {
        let (_, connection) = self.connection.as_mut()?;
        self.stream = self.stream.or_else(|| match self.role {
            _ if connection.is_handshaking() => None,
            Role::Server => connection.streams().accept(Dir::Bi),
            Role::Client => connection.streams().open(Dir::Bi),
        });
        Some((connection, self.stream?))
    }
}

impl QuicStack for Quinn {
    fn input(&mut self, datagram: &Datagram) -> Result<()> {
        let (now, (_, peer)) = (Instant::now(), self.role.addresses());
        let (ecn, payload) = (
            EcnCodepoint::from_bits(datagram.ecn as u8),
            datagram.payload(),
        );
        let buffer = &mut Vec::new();
        let event = self
            .endpoint
            .handle(now, peer, None, ecn, payload.into(), buffer);
        match (event, &mut self.connection) {
            (Some(DatagramEvent::ConnectionEvent(_, event)), Some((_, connection))) => {
                connection.handle_event(event);
            }
            (Some(DatagramEvent::NewConnection(incoming)), None) => {
                let accepted = self.endpoint.accept(incoming, now, buffer, None);
                self.connection = Some(accepted.map_err(|error| error.cause)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn output(&mut self, out: &mut Vec<Outgoing>) -> Result<()> {
        let (now, (_, peer)) = (Instant::now(), self.role.addresses());
        if let Some(config) = self.client.take() {
            self.connection = Some(self.endpoint.connect(now, config, peer, SERVER_NAME)?);
        }
        let Some((handle, connection)) = &mut self.connection else {
            return Ok(());
        };
        connection.handle_timeout(now);
        while let Some(event) = connection.poll_endpoint_events() {
            if let Some(answer) = self.endpoint.handle_event(*handle, event) {
                connection.handle_event(answer);
            }
        }
        while let Some(event) = connection.poll() {
            if let Event::ConnectionLost { reason } = event
                && !matches!(reason, ConnectionError::ApplicationClosed(_))
            {
                bail!(reason);
            }
        }
        while let Some(sent) = connection.poll_transmit(now, self.max_segments, &mut self.buffer) {
            let payloads = self.buffer[..sent.size].chunks(sent.segment_size.unwrap_or(sent.size));
            out.extend(payloads.map(|payload| Outgoing {
                at: clock::now(),
                ecn: sent.ecn.map_or(Ecn::NotEct, |_| Ecn::Ect0),
                payload: payload.into(),
            }));
            self.buffer.clear();
        }
        Ok(())
    }

    fn next_timer(&mut self) -> Option<Nanos> {
        self.connection
            .as_mut()?
            .1
            .poll_timeout()
            .map(clock::time_of)
    }

    fn read(&mut self) -> usize {
        let Some((connection, id)) = self.stream() else {
            return 0;
        };
        let mut stream = connection.recv_stream(id);
        let Ok(mut chunks) = stream.read(true) else {
            return 0;
        };
        let read = || chunks.next(usize::MAX).ok().flatten();
        std::iter::from_fn(read).map(|it| it.bytes.len()).sum()
    }

    fn write(&mut self, data: &'static [u8]) -> usize {
        let Some((connection, id)) = self.stream() else {
            return 0;
        };
        let written = connection
            .send_stream(id)
            .write_chunks(&mut [Bytes::from_static(data)]);
        written.map_or(0, |it| it.bytes)
    }

    fn close(&mut self) {
        if let Some((_, connection)) = &mut self.connection {
            connection.close(Instant::now(), 0u8.into(), Bytes::new());
        }
    }

    fn state(&mut self) -> Option<QuicState> {
        let (_, connection) = self.connection.as_ref().filter(|it| !it.1.is_closed())?;
        let path = connection.stats().path;
        Some(QuicState {
            cwnd_bytes: path.cwnd,
            in_flight_bytes: self.flight.bytes(),
            lost_packets: path.lost_packets,
            srtt: path.rtt.as_nanos() as Nanos,
            min_rtt: path.min_rtt.as_nanos() as Nanos,
        })
    }
}
