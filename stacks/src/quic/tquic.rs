//! Tencent's TQUIC.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use bytes::Bytes;
use tquic::{
    Config, Connection, Endpoint, PacketInfo, PacketSendHandler, TlsConfig, TransportHandler,
};
use whichcca_lab::sim::{Datagram, Ecn, MICROSECOND, Nanos, QuicState};

use super::clock;
use super::stack::{Outgoing, QuicStack, Role, STREAM_ID, Setup};
use super::tls::{ALPN, Keylog, SERVER_NAME};

/// The index that an endpoint gives its first connection.
const CONNECTION: u64 = 0;
/// TQUIC buffers all that flow control allows, so the application stays only this far ahead.
const MAX_UNSENT_BYTES: u64 = 1 << 20;

pub struct Tquic {
    endpoint: Endpoint,
    role: Role,
    must_connect: bool,
    /// The bytes that the stream has taken.
    written: u64,
    socket: Rc<Socket>,
    buffer: Vec<u8>,
}

#[derive(Default)]
struct Socket(RefCell<Vec<Outgoing>>);

impl PacketSendHandler for Socket {
    fn on_packets_send(&self, packets: &[(Vec<u8>, PacketInfo)]) -> tquic::Result<usize> {
        let outgoing = packets.iter().map(|(payload, _)| Outgoing {
            at: clock::now(),
            ecn: Ecn::NotEct,
            payload: payload.clone(),
        });
        self.0.borrow_mut().extend(outgoing);
        Ok(packets.len())
    }
}

/// Makes a server log its secrets. The applications poll the stream, and need no other event.
struct Events(Keylog);

impl TransportHandler for Events {
    fn on_conn_created(&mut self, connection: &mut Connection) {
        if connection.is_server() {
            connection.set_keylog(Box::new(self.0.clone()));
        }
    }
    fn on_conn_established(&mut self, _: &mut Connection) {}
    fn on_conn_closed(&mut self, _: &mut Connection) {}
    fn on_stream_created(&mut self, _: &mut Connection, _: u64) {}
    fn on_stream_readable(&mut self, _: &mut Connection, _: u64) {}
    fn on_stream_writable(&mut self, _: &mut Connection, _: u64) {}
    fn on_stream_closed(&mut self, _: &mut Connection, _: u64) {}
    fn on_new_token(&mut self, _: &mut Connection, _: Vec<u8>) {}
}

fn config(setup: &mut Setup<'_>) -> Result<Config> {
    let mut config = Config::new()?;
    let (pem, protocols) = (setup.tls.pem_path(), vec![ALPN.to_vec()]);
    config.set_tls_config(match setup.role {
        Role::Server => TlsConfig::new_server_config(&pem, &pem, protocols, false)?,
        Role::Client => TlsConfig::new_client_config(protocols, false)?,
    });
    config.set_cid_len(setup.cid_bytes);
    config.set_initial_max_data(setup.window_bytes);
    config.set_initial_max_stream_data_bidi_local(setup.window_bytes);
    config.set_max_connection_window(setup.window_bytes);
    config.set_max_stream_window(setup.window_bytes);
    config.set_max_ack_delay(setup.c.ack_delay_ms.into());
    config.set_ack_eliciting_threshold(setup.packets_per_ack().unwrap_or(2).into());
    // Without discovery its datagrams would stay at 1,200 bytes.
    config.set_send_udp_payload_size(setup.c.mss as usize);
    config.enable_dplpmtud(setup.is_server());
    config.set_congestion_control_algorithm(setup.algorithm.parse()?);
    config.set_initial_congestion_window(setup.c.initcwnd.into());
    config.enable_pacing(setup.draw_pacing());
    Ok(config)
}

impl Tquic {
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let (config, socket) = (Box::new(config(setup)?), Rc::new(Socket::default()));
        let events = Box::new(Events(setup.tls.keylog.clone()));
        Ok(Self {
            endpoint: Endpoint::new(config, setup.is_server(), events, socket.clone()),
            role: setup.role,
            must_connect: !setup.is_server(),
            written: 0,
            socket,
            buffer: vec![0; 1 << 16],
        })
    }

    fn established(&mut self) -> Option<&mut Connection> {
        let connection = self.endpoint.conn_get_mut(CONNECTION);
        connection.filter(|it| it.is_established() && !it.is_draining())
    }
}

impl QuicStack for Tquic {
    fn input(&mut self, datagram: &Datagram) -> Result<()> {
        let ((dst, src), time) = (self.role.addresses(), Instant::now());
        let info = PacketInfo { src, dst, time };
        Ok(self
            .endpoint
            .recv(&mut datagram.payload().to_vec(), &info)?)
    }

    fn output(&mut self, out: &mut Vec<Outgoing>) -> Result<()> {
        if std::mem::take(&mut self.must_connect) {
            let (local, peer) = self.role.addresses();
            self.endpoint
                .connect(local, peer, Some(SERVER_NAME), None, None, None)?;
        }
        self.endpoint.on_timeout(Instant::now());
        self.endpoint.process_connections()?;
        out.append(&mut self.socket.0.borrow_mut());
        Ok(())
    }

    fn next_timer(&mut self) -> Option<Nanos> {
        Some(clock::now() + self.endpoint.timeout()?.as_nanos() as Nanos)
    }

    fn read(&mut self) -> usize {
        let Some(connection) = self.endpoint.conn_get_mut(CONNECTION) else {
            return 0;
        };
        let read = || connection.stream_read(STREAM_ID, &mut self.buffer).ok();
        std::iter::from_fn(read).map(|(bytes, _)| bytes).sum()
    }

    fn write(&mut self, data: &'static [u8]) -> usize {
        let written = self.written;
        let has_room = |it: &&mut Connection| written < it.stats().sent_bytes + MAX_UNSENT_BYTES;
        let Some(connection) = self.established().filter(has_room) else {
            return 0;
        };
        let taken = connection
            .stream_write(STREAM_ID, Bytes::from_static(data), false)
            .unwrap_or(0);
        self.written += taken as u64;
        taken
    }

    fn close(&mut self) {
        self.endpoint.close(false);
    }

    fn state(&mut self) -> Option<QuicState> {
        let (local, peer) = self.role.addresses();
        let path = self.established()?.get_path_stats(local, peer).ok()?;
        Some(QuicState {
            cwnd_bytes: path.final_cwnd,
            in_flight_bytes: path
                .sent_bytes
                .saturating_sub(path.acked_bytes + path.lost_bytes),
            lost_packets: path.lost_count,
            srtt: path.srtt as Nanos * MICROSECOND,
            min_rtt: path.min_rtt as Nanos * MICROSECOND,
        })
    }
}
