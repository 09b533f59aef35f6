//! One transfer from start to end: its connections, its timed events and its outcome.

use std::fmt::Write;
use std::sync::OnceLock;
use std::thread::{self, sleep};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use super::applications::{Connection, Zeros, confirm_algorithm, seconds, set_algorithm};
use super::cause::CauseTally;
use super::network::{Host, Network};
use super::queues;
use super::sockets::TcpInfo;
use super::taps::{self, Capture};
use crate::Transfer;
use crate::dataset::Outcome;
use crate::scenario::{Conditions, RIVAL_ALGORITHMS};

const TRUTH_HEADER: &str = "time,cwnd,ssthresh,in_flight,mss,srtt_ms,ca_state\n";

/// Appends the sender's state as a row under [`TRUTH_HEADER`], and returns its smoothed RTT in ms.
fn write_truth(truth: &mut String, info: &TcpInfo) -> Result<f64> {
    let time = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
    let srtt_ms = f64::from(info.rtt_us) / 1e3;
    writeln!(
        truth,
        "{time:.6},{},{},{},{},{srtt_ms},{}",
        info.snd_cwnd,
        info.snd_ssthresh,
        info.in_flight(),
        info.snd_mss,
        info.ca_state
    )?;
    Ok(srtt_ms)
}

/// The main thread's part in a transfer. Each end of each connection has a thread of its own.
pub(super) struct Runner<'a> {
    transfer: &'a Transfer,
    network: &'a mut Network,
    pub captures: Vec<Capture<'a>>,
    /// The text of the truth file, if one is recorded.
    pub truth: Option<String>,
    rng: Rng,
}

impl<'a> Runner<'a> {
    pub(super) fn new(
        transfer: &'a Transfer,
        network: &'a mut Network,
        captures: Vec<Capture<'a>>,
        records_truth: bool,
    ) -> Self {
        Self {
            transfer,
            network,
            captures,
            truth: records_truth.then(|| TRUTH_HEADER.into()),
            rng: Rng::with_seed(transfer.seed),
        }
    }

    /// Runs the rivals, and the measured connection on `port`.
    pub(super) fn run(&mut self, port: u16, zeros: &Zeros) -> Result<Outcome> {
        let Transfer {
            conditions: c,
            algorithm,
            ..
        } = self.transfer;
        let rival_conditions = Conditions {
            ipv6: c.ipv6,
            mss: c.mss,
            ..Conditions::default()
        };
        let mut rivals = Vec::new();
        for _ in 0..c.rivals {
            let algorithm = RIVAL_ALGORITHMS[self.rng.usize(..RIVAL_ALGORITHMS.len())];
            let start_s = c.rival_spread_s * (2.0 * self.rng.f64() - 1.0);
            rivals.push((
                Connection::open(self.network, &rival_conditions, algorithm, 0)?,
                start_s,
            ));
        }
        let lead_s = rivals
            .iter()
            .map(|(_, start_s)| -start_s)
            .fold(0.0, f64::max);
        let (measured, read) = (OnceLock::new(), OnceLock::new());

        thread::scope(|scope| {
            for (rival, start_s) in &rivals {
                let rng = self.rng.fork();
                scope.spawn(|| rival.read_as_rival());
                scope.spawn(move || {
                    sleep(seconds(lead_s + start_s));
                    rival.write_as_rival(c, zeros, rng)
                });
            }
            // Start at a random phase of the kernel's tick, whenever the last transfer ended.
            sleep(seconds(lead_s + 0.004 * self.rng.f64()));
            let start = Instant::now();
            let outcome =
                Connection::open(self.network, c, algorithm, port).and_then(|connection| {
                    let connection = measured.get_or_init(|| connection);
                    let (rng, main, read) = (self.rng.fork(), thread::current(), &read);
                    let writer_rng = rng.clone().fork();
                    scope.spawn(|| connection.write(c, zeros, writer_rng));
                    scope.spawn(move || {
                        read.get_or_init(|| connection.read(c, rng));
                        main.unpark();
                    });
                    self.supervise(connection, start, read)
                });
            measured
                .get()
                .into_iter()
                .chain(rivals.iter().map(|(rival, _)| rival))
                .for_each(Connection::abort);
            outcome
        })
    }

    /// Switches the algorithm, varies the rate, samples the sender and drains the captures, each
    /// when it is due, until the reader finishes or the time is up.
    fn supervise(
        &mut self,
        connection: &Connection,
        start: Instant,
        read: &OnceLock<std::io::Result<()>>,
    ) -> Result<Outcome> {
        const NEVER: f64 = f64::INFINITY;
        let c = &self.transfer.conditions;
        let mut algorithm = &self.transfer.algorithm;
        let drain_s = (taps::PACKETS_PER_DRAIN / (c.packets_per_second() * c.rate_swing)).min(10.0);
        let mut switch_at = if c.switch_to.is_empty() {
            NEVER
        } else {
            c.switch_at_s
        };
        let mut sample_at = if self.truth.is_some() { 0.0 } else { NEVER };
        let mut wander_at = if c.rate_swing > 1.0 { 0.0 } else { NEVER };
        // The rate is multiplied by `rate_swing` to this power.
        let mut level = 0.0_f64;
        let mut causes = CauseTally::new(c);

        let mut now = start.elapsed().as_secs_f64();
        while now < c.duration_s && read.get().is_none() {
            if now >= switch_at {
                (algorithm, switch_at) = (&c.switch_to, NEVER);
                set_algorithm(&connection.sender, algorithm)?;
            }
            if now >= wander_at {
                level = Conditions::wander(level, &mut self.rng);
                let change = queues::change_rate(c, c.rate_mbps * c.rate_swing.powf(level));
                self.network.command(Host::Narrow, "tc", &change)?;
                wander_at = now + c.rate_step_ms / 1e3;
            }
            if let Some(truth) = self.truth.as_mut().filter(|_| now >= sample_at) {
                let srtt_ms = write_truth(truth, &TcpInfo::of(&connection.sender)?)?;
                sample_at = now + (srtt_ms / 4e3).max(1e-3);
            }
            if now >= causes.due_s() {
                causes.sample(now, TcpInfo::of(&connection.sender)?, level);
            }
            self.captures.iter_mut().try_for_each(Capture::drain)?;
            let due = [
                switch_at,
                wander_at,
                sample_at,
                causes.due_s(),
                now + drain_s,
            ]
            .into_iter()
            .fold(c.duration_s, f64::min);
            thread::park_timeout(seconds(due - now));
            now = start.elapsed().as_secs_f64();
        }
        causes.sample(now, TcpInfo::of(&connection.sender)?, level);
        if let Some(result) = read.get() {
            result
                .as_ref()
                .map_err(|error| anyhow::anyhow!("the connection failed: {error}"))?;
            // Time for the last ACKs and the closing handshake.
            sleep(seconds(
                0.01 + 3.0 * f64::from(TcpInfo::of(&connection.sender)?.rtt_us) / 1e6,
            ));
        }
        self.captures.iter().try_for_each(Capture::stop)?;
        ensure!(
            switch_at == NEVER,
            "the transfer ended before its switch of algorithm"
        );
        confirm_algorithm(&connection.sender, algorithm)?;

        let info = TcpInfo::of(&connection.sender)?;
        Ok(Outcome {
            median_srtt_ms: None,
            sender_port: connection
                .sender
                .local_addr()?
                .as_socket()
                .context("no port")?
                .port(),
            elapsed_s: (now * 1e3).round() / 1e3,
            kernel_min_rtt_ms: f64::from(info.min_rtt_us) / 1e3,
            kernel_retransmits: info.total_retrans,
            kernel_bytes_acked: info.bytes_acked,
            kernel_busy_ms: info.busy_us / 1000,
            kernel_rwnd_limited_ms: info.rwnd_limited_us / 1000,
            kernel_sndbuf_limited_ms: info.sndbuf_limited_us / 1000,
            cause: causes.longest().into(),
        })
    }
}
