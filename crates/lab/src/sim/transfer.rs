//! One simulated transfer from start to end, and a job of them.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::ends::{Ends, TcpEnds};
use super::quic::QuicEnds;
use super::receiver::Receiver;
use super::tap::Capture;
use super::time::{MILLISECOND, Nanos, from_ms, from_seconds, to_seconds};
use super::world::{Connection, World};
use super::{Endpoint, Peers, QuicClient, QuicServer, SENDER};
use crate::dataset::{Outcome, Recording};
use crate::scenario::{Conditions, RIVAL_ALGORITHMS};
use crate::stack::{Job, Report};
use crate::{Transfer, own};

/// Refuses the conditions that only the guest kernel supports.
fn check_supported(transfer: &Transfer, recording: &Recording) -> Result<()> {
    let c = &transfer.conditions;
    let linux_only = [
        ("ipv6", c.ipv6),
        ("upload", c.upload),
        ("credit_bdp", c.credit_bdp > 0.0),
        ("nagle", c.nagle),
        ("write_spread", c.write_spread > 1.0),
        ("--truth", recording.truth && !transfer.stack.is_quic()),
    ];
    for (name, asked) in linux_only {
        ensure!(!asked, "{name} needs the stack linux");
    }
    Ok(())
}

/// A rival's ends, and its RTT in milliseconds.
fn rival(c: &Conditions, start: Nanos, rng: &mut Rng) -> Result<(TcpEnds, f64)> {
    let turn_kb = c.rival_turn_s * c.payload_per_second() / f64::from(c.rivals + 1) / 1e3;
    let conditions = Conditions {
        mss: c.mss,
        ecn: c.ecn,
        rate_mbps: c.rate_mbps,
        rtt_ms: c.rtt_ms * (2.0 * rng.f64() - 1.0).exp2(),
        bdp_segments: c.bdp_segments,
        chunk_kb: turn_kb * (0.5 + rng.f64()),
        pause_s: c.rival_turn_s,
        ..Conditions::default()
    };
    let algorithm = RIVAL_ALGORITHMS[rng.usize(..RIVAL_ALGORITHMS.len())];
    let sender = Box::new(own::Sender::new(algorithm, &conditions, rng.fork())?);
    let receiver = Receiver::new(&conditions, start, false, rng.fork());
    Ok((TcpEnds::new(sender, receiver), conditions.rtt_ms))
}

/// The longest time between the starts of a rival and of the measured connection.
fn rival_spread(c: &Conditions) -> Nanos {
    if c.rivals > 0 {
        from_seconds(c.rival_spread_s)
    } else {
        0
    }
}

/// Returns the path's random numbers, and when the measured connection opens.
fn draw_start(transfer: &Transfer) -> (Rng, Nanos) {
    // The sender may draw from the transfer's seed too, and must not get the same numbers.
    let mut rng = Rng::with_seed(!transfer.seed);
    let start = rival_spread(&transfer.conditions) + rng.i64(0..100 * MILLISECOND);
    (rng, start)
}

/// Runs one transfer from a TCP `sender`, and writes its captures into the dataset's `folder`.
pub fn run(
    transfer: &Transfer,
    sender: Box<dyn Endpoint>,
    folder: &Path,
    recording: &Recording,
) -> Result<Outcome> {
    let (mut rng, start) = draw_start(transfer);
    let echoes_each_mark = matches!(transfer.algorithm.as_str(), "dctcp" | "prague");
    let receiver = Receiver::new(&transfer.conditions, start, echoes_each_mark, rng.fork());
    let mut ends = TcpEnds::new(sender, receiver);
    simulate(transfer, &mut ends, start, rng, folder, recording)
}

/// Runs one transfer over QUIC, and writes its captures and secrets into the dataset's `folder`.
fn run_quic(
    transfer: &Transfer,
    server: Box<dyn QuicServer>,
    client: Box<dyn QuicClient>,
    folder: &Path,
    recording: &Recording,
) -> Result<Outcome> {
    let (rng, start) = draw_start(transfer);
    let mut ends = QuicEnds::new(server, client, start, transfer.conditions.rtt_ms);
    let outcome = simulate(transfer, &mut ends, start, rng, folder, recording)?;
    ends.write_files(transfer, folder, recording.truth)?;
    Ok(ends.add_figures(outcome))
}

/// Carries the packets of a connection that opens at `start`, beside its rivals, and captures them.
fn simulate(
    transfer: &Transfer,
    ends: &mut dyn Ends,
    start: Nanos,
    mut rng: Rng,
    folder: &Path,
    recording: &Recording,
) -> Result<Outcome> {
    let c = &transfer.conditions;
    check_supported(transfer, recording)?;
    let mut rivals = (0..c.rivals)
        .map(|_| rival(c, rng.i64(0..=2 * rival_spread(c)), &mut rng))
        .collect::<Result<Vec<_>>>()?;
    let mut connections = vec![Connection::new(ends, c.rtt_ms, c)];
    for (ends, rtt_ms) in &mut rivals {
        connections.push(Connection::new(ends, *rtt_ms, c));
    }
    let capture = |&tap| {
        Ok((
            tap,
            Capture::create(&folder.join(transfer.capture_file(tap)), transfer)?,
        ))
    };
    let captures = recording.taps.iter().map(capture).collect::<Result<_>>()?;

    let mut world = World::new(c, connections, captures, rng)?;
    let end = start + from_seconds(c.duration_s);
    world.run(end, c.total_bytes())?;
    let elapsed = world.now - start;
    // Time for the last ACKs and the closing handshake.
    world.run(end.min(world.now + from_ms(3.0 * c.rtt_ms)), u64::MAX)?;
    world.finish()?;
    ends.check()?;
    ensure!(ends.received() > 0, "no data arrived");
    ensure!(
        elapsed >= from_seconds(c.switch_at_s),
        "the transfer ended before its switch of algorithm"
    );
    Ok(Outcome {
        sender_port: SENDER.1,
        elapsed_s: (to_seconds(elapsed) * 1e3).round() / 1e3,
        kernel_bytes_acked: ends.received(),
        ..Outcome::default()
    })
}

/// Runs each transfer of `job` between the peers that `make_peers` gives it.
pub(crate) fn run_job(
    job: &Job,
    make_peers: impl Fn(&Transfer) -> Result<Peers>,
    mut each: impl FnMut(&Transfer, Report) -> Result<()>,
) -> Result<()> {
    job.transfers.iter().try_for_each(|transfer| {
        let (folder, recording) = (&job.folder, &job.recording);
        let outcome = make_peers(transfer).and_then(|peers| match peers {
            Peers::Tcp(sender) => run(transfer, sender, folder, recording),
            Peers::Quic(server, client) => run_quic(transfer, server, client, folder, recording),
        });
        each(transfer, outcome.map_err(|error| format!("{error:#}")))
    })
}

/// The main loop of a program that holds more stacks: it reads a job from standard input, and
/// prints one line for each transfer. A transfer's peers are dropped before the next are made.
pub fn serve(make_peers: impl Fn(&Transfer) -> Result<Peers>) -> Result<()> {
    let job: Job = serde_json::from_reader(io::stdin().lock())?;
    run_job(&job, make_peers, |_, report| {
        Ok(writeln!(
            io::stdout(),
            "{}",
            serde_json::to_string(&report)?
        )?)
    })
}
