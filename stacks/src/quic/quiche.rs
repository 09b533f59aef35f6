//! Cloudflare's quiche.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use quiche::{Config, Connection, ConnectionId, Error, RecvInfo};
use whichcca_lab::sim::{Datagram, Ecn, MILLISECOND, Nanos, QuicState};

use super::acks::AckPolicy;
use super::clock;
use super::stack::{MAX_DATAGRAM_BYTES, Outgoing, QuicStack, STREAM_ID, Setup};
use super::tls::{ALPN, SERVER_NAME};

/// More bytes than any transfer has.
const ENDLESS_CREDIT: u64 = 1 << 40;
/// A transfer fails if a packet's send time lies this far in the past. While the window is below
/// the initial one, quiche's pacer can give every packet the same old time. The measured RTT then
/// grows without end, and the window never grows again.
const MAX_PACER_LAG: Duration = Duration::from_secs(1);

pub struct Quiche {
    connection: Connection,
    local: SocketAddr,
    peer: SocketAddr,
    acks: Option<AckPolicy>,
    /// How far ahead of their time the application hands paced packets to the kernel, if it
    /// limits that.
    lookahead: Option<Nanos>,
    /// When the application next hands packets over.
    resume_at: Option<Nanos>,
    buffer: Vec<u8>,
}

fn config(setup: &mut Setup<'_>) -> Result<Config> {
    let mut config = Config::new(quiche::PROTOCOL_VERSION)?;
    if setup.is_server() {
        config.load_cert_chain_from_pem_file(&setup.tls.pem_path())?;
        config.load_priv_key_from_pem_file(&setup.tls.pem_path())?;
        config.log_keys();
    }
    config.verify_peer(false);
    config.set_application_protos(&[ALPN])?;
    config.set_initial_max_streams_bidi(1);
    // Once its first credit is spent, quiche's window starts small and holds the server back.
    let credit = if setup.c.receive_window().is_some() {
        setup.window_bytes
    } else {
        ENDLESS_CREDIT
    };
    config.set_initial_max_data(credit);
    config.set_initial_max_stream_data_bidi_local(credit);
    config.set_initial_max_stream_data_bidi_remote(credit);
    config.set_max_connection_window(setup.window_bytes);
    config.set_max_stream_window(setup.window_bytes);
    config.set_max_ack_delay(setup.c.ack_delay_ms.into());
    config.set_max_send_udp_payload_size(setup.c.mss as usize);
    config.discover_pmtu(setup.discovers_mtu && setup.is_server());
    config.set_cc_algorithm_name(&setup.algorithm.replace('-', "_"))?;
    config.set_initial_congestion_window_packets(setup.c.initcwnd as usize);
    config.enable_hystart(setup.rng.f64() < 0.75);
    // Reno and Cubic pace only on a path that keeps them clear of the fault at `MAX_PACER_LAG`.
    let c = setup.c;
    let share_packets = (c.bdp_segments + f64::from(c.buffer_packets())) / f64::from(c.rivals + 1);
    let may_pace = setup.is_bbr() || share_packets > 3.0 * f64::from(c.initcwnd);
    if !(setup.is_server() && may_pace && setup.draw_pacing()) {
        // `enable_pacing(false)` would leave the pacer stamping packets with old times.
        config.set_max_pacing_rate(0);
    }
    Ok(config)
}

impl Quiche {
    pub fn new(setup: &mut Setup<'_>) -> Result<Self> {
        let (mut config, (local, peer)) = (config(setup)?, setup.role.addresses());
        let id = ConnectionId::from_vec((0..setup.cid_bytes).map(|_| setup.rng.u8(..)).collect());
        let mut connection = if setup.is_server() {
            quiche::accept(&id, None, local, peer, &mut config)?
        } else {
            quiche::connect(Some(SERVER_NAME), &id, local, peer, &mut config)?
        };
        if setup.is_server() {
            connection.set_keylog(Box::new(setup.tls.keylog.clone()));
        }
        // The BBR that comes from Google's QUIC expects a limit on the lookahead. quiche's older
        // server has none.
        let limits_lookahead = setup.algorithm == "bbr2-gcongestion" || setup.rng.bool();
        Ok(Self {
            connection,
            local,
            peer,
            acks: AckPolicy::new(setup),
            lookahead: limits_lookahead.then_some(MILLISECOND),
            resume_at: None,
            buffer: vec![0; 1 << 16],
        })
    }

    /// Until when nothing is sent: for an ACK that is held back, or for pacing.
    fn quiet_until(&self) -> Option<Nanos> {
        let ack_at = self.acks.as_ref().and_then(AckPolicy::due);
        ack_at
            .or(self.resume_at)
            .filter(|&time| time > clock::now())
    }

    fn stop_holding_acks(&mut self) {
        self.acks.iter_mut().for_each(AckPolicy::on_send);
    }
}

impl QuicStack for Quiche {
    fn input(&mut self, datagram: &Datagram) -> Result<()> {
        let (to, from) = (self.local, self.peer);
        match self
            .connection
            .recv(&mut datagram.payload().to_vec(), RecvInfo { from, to })
        {
            Ok(_) | Err(Error::Done) => {}
            Err(error) => return Err(error.into()),
        }
        if let Some(acks) = &mut self.acks
            && !datagram.has_long_header()
        {
            let min_rtt = self.connection.path_stats().find_map(|it| it.min_rtt);
            let min_rtt = min_rtt.unwrap_or_default().as_nanos() as Nanos;
            acks.on_packet(clock::now(), datagram.ip_id, min_rtt);
        } else {
            self.stop_holding_acks();
        }
        Ok(())
    }

    fn output(&mut self, out: &mut Vec<Outgoing>) -> Result<()> {
        self.connection.on_timeout();
        if self.quiet_until().is_some() {
            return Ok(());
        }
        self.stop_holding_acks();
        while self.quiet_until().is_none() {
            let (length, info) = match self.connection.send(&mut self.buffer[..MAX_DATAGRAM_BYTES])
            {
                Ok(sent) => sent,
                Err(Error::Done) => break,
                Err(error) => return Err(error.into()),
            };
            ensure!(
                info.at.elapsed() < MAX_PACER_LAG,
                "quiche's pacer has stopped its clock"
            );
            let at = clock::time_of(info.at);
            self.resume_at = self.lookahead.map(|lookahead| at - lookahead);
            out.push(Outgoing {
                at,
                ecn: Ecn::NotEct,
                payload: self.buffer[..length].into(),
            });
        }
        Ok(())
    }

    fn next_timer(&mut self) -> Option<Nanos> {
        let timer = self.connection.timeout_instant().map(clock::time_of);
        timer.into_iter().chain(self.quiet_until()).min()
    }

    fn read(&mut self) -> usize {
        let read = || {
            self.connection
                .stream_recv(STREAM_ID, &mut self.buffer)
                .ok()
        };
        std::iter::from_fn(read).map(|(bytes, _)| bytes).sum()
    }

    fn write(&mut self, data: &'static [u8]) -> usize {
        if !self.connection.is_established() {
            return 0;
        }
        self.stop_holding_acks();
        self.connection
            .stream_send(STREAM_ID, data, false)
            .unwrap_or(0)
    }

    fn close(&mut self) {
        self.stop_holding_acks();
        // It fails only if the connection is closed already.
        self.connection.close(true, 0, b"").ok();
    }

    fn state(&mut self) -> Option<QuicState> {
        let (path, totals) = (
            self.connection.path_stats().next()?,
            self.connection.stats(),
        );
        (!self.connection.is_draining()).then_some(QuicState {
            cwnd_bytes: path.cwnd as u64,
            in_flight_bytes: totals
                .sent_bytes
                .saturating_sub(totals.acked_bytes + totals.lost_bytes),
            lost_packets: totals.lost as u64,
            srtt: path.rtt.as_nanos() as Nanos,
            min_rtt: path.min_rtt?.as_nanos() as Nanos,
        })
    }
}
