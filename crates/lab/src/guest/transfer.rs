//! One transfer from start to end: set up, run, watch, record.

use std::fmt::Write;
use std::fs;
use std::sync::OnceLock;
use std::thread::{self, sleep};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use super::applications::{Connection, Zeros, confirm_algorithm, seconds, set_algorithm};
use super::cause::CauseTally;
use super::network::{Host, Network};
use super::sockets::TcpInfo;
use super::taps::{self, Capture, Probe};
use super::{Job, queues};
use crate::Transfer;
use crate::dataset::{Outcome, Tap};
use crate::scenario::{Conditions, RIVAL_ALGORITHMS};

/// Each transfer of a boot has the next port, so that no late packet reaches another's capture.
const FIRST_PORT: u16 = 5000;
const TRUTH_HEADER: &str = "time,cwnd,ssthresh,in_flight,mss,srtt_ms,ca_state\n";

/// All that lasts from one transfer to the next.
pub(super) struct Bench<'a> {
    job: &'a Job,
    network: Network,
    zeros: Zeros,
    /// Each tap, with the value of `tap_after_bottleneck` that it serves if that matters.
    probes: Vec<(Tap, Option<bool>, Probe)>,
}

impl<'a> Bench<'a> {
    pub(super) fn new(job: &'a Job) -> Result<Self> {
        let network = Network::build()?;
        let mut probes = Vec::new();
        for (tap, after, host, device) in [
            (Tap::Sender, None, Host::Sender, "down"),
            (Tap::Middle, Some(false), Host::Narrow, "up"),
            (Tap::Middle, Some(true), Host::Narrow, "down"),
            (Tap::Receiver, None, Host::Receiver, "up"),
        ] {
            if job.recording.taps.contains(&tap) {
                probes.push((tap, after, Probe::open(&network, host, device)?));
            }
        }
        Ok(Self {
            job,
            network,
            zeros: Zeros::new()?,
            probes,
        })
    }

    pub(super) fn run(&mut self, transfer: &Transfer, index: usize) -> Result<Outcome> {
        let c = &transfer.conditions;
        let port = FIRST_PORT + index as u16;
        self.network.configure(c)?;
        let mut usual = Vec::new();
        for (name, value) in &transfer.parameters {
            let file = format!("/sys/module/{}", name.replace('.', "/parameters/"));
            usual.push((
                file.clone(),
                fs::read(&file).with_context(|| format!("no parameter {name}"))?,
            ));
            fs::write(file, value.to_string()).with_context(|| format!("cannot set {name}"))?;
        }
        let mut captures = Vec::new();
        for (tap, after, probe) in &mut self.probes {
            if after.is_none_or(|after| after == c.tap_after_bottleneck) {
                captures
                    .push(probe.start(port, &self.job.folder.join(transfer.capture_file(*tap)))?);
            }
        }
        let mut watch = Watch {
            transfer,
            network: &mut self.network,
            captures,
            truth: self.job.recording.truth.then(|| TRUTH_HEADER.into()),
            rng: Rng::with_seed(transfer.seed),
        };
        let outcome = watch.run(port, &self.zeros)?;
        sleep(taps::SETTLING);
        watch.captures.into_iter().try_for_each(Capture::finish)?;
        if let Some(truth) = watch.truth {
            fs::write(self.job.folder.join(transfer.truth_file()), truth)?;
        }
        usual
            .into_iter()
            .try_for_each(|(file, value)| fs::write(file, value))?;
        Ok(outcome)
    }
}

/// The main thread's part in a transfer.
struct Watch<'a> {
    transfer: &'a Transfer,
    network: &'a mut Network,
    captures: Vec<Capture<'a>>,
    truth: Option<String>,
    rng: Rng,
}

impl Watch<'_> {
    fn run(&mut self, port: u16, zeros: &Zeros) -> Result<Outcome> {
        let Transfer {
            conditions: c,
            algorithm,
            ..
        } = self.transfer;
        let plain = Conditions {
            ipv6: c.ipv6,
            mss: c.mss,
            ..Conditions::default()
        };
        let mut rivals = Vec::new();
        for _ in 0..c.rivals {
            let algorithm = RIVAL_ALGORITHMS[self.rng.usize(..RIVAL_ALGORITHMS.len())];
            let start_s = c.rival_spread_s * (2.0 * self.rng.f64() - 1.0);
            rivals.push((
                Connection::open(self.network, &plain, algorithm, 0)?,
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
            // Not the start of a tick, to which the end of the last transfer may be tied.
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
                    self.follow(connection, start, read)
                });
            measured
                .get()
                .into_iter()
                .chain(rivals.iter().map(|(rival, _)| rival))
                .for_each(Connection::abort);
            outcome
        })
    }

    /// Does all that is due at set times, until the reader finishes or the time is up.
    fn follow(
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
        // The rate is `rate_swing` to this power.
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
                let info = TcpInfo::of(&connection.sender)?;
                let time = SystemTime::now().duration_since(UNIX_EPOCH)?;
                let srtt_ms = f64::from(info.rtt_us) / 1e3;
                let TcpInfo {
                    snd_cwnd,
                    snd_ssthresh,
                    snd_mss,
                    ca_state,
                    ..
                } = info;
                let (time, in_flight) = (time.as_secs_f64(), info.in_flight());
                writeln!(
                    truth,
                    "{time:.6},{snd_cwnd},{snd_ssthresh},{in_flight},{snd_mss},{srtt_ms},{ca_state}"
                )?;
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
