//! A packet-level simulator of the lab's path, for senders that run outside the guest kernel.
//!
//! It has the path, the rivals, the receiver and the taps. The sender is any [`Endpoint`]: a real
//! TCP that sends packets, hears the ACKs and keeps its own timers.

mod application;
pub(crate) mod packet;
mod path;
mod queue;
mod receiver;
mod tap;
mod world;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
pub use application::Application;
use fastrand::Rng;
pub use packet::{
    Ecn, MICROSECOND, MILLISECOND, Nanos, Packet, RECEIVER, REQUEST_BYTES, SECOND, SENDER, flags,
};

use self::packet::{from_ms, from_seconds, to_seconds};
use self::receiver::Receiver;
use self::tap::Capture;
use self::world::{Connection, World};
use crate::dataset::{Outcome, Recording};
use crate::scenario::{Conditions, RIVAL_ALGORITHMS};
use crate::stack::{Job, Report};
use crate::{Transfer, own};

/// One end of a TCP connection. It has no clock: the simulator passes the time in.
pub trait Endpoint {
    /// Takes a packet from the other end. [`Self::transmit`] is called next.
    fn receive(&mut self, now: Nanos, packet: &Packet);
    /// Runs the timers that are due, and appends the packets that may be sent now.
    fn transmit(&mut self, now: Nanos, out: &mut Vec<Packet>);
    /// When [`Self::transmit`] is to be called if no packet comes first.
    fn next_wake(&self) -> Option<Nanos>;
    /// Called when the transfer is over. An error leaves it out of the dataset.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// The conditions that only the guest kernel can make.
fn check_supported(c: &Conditions, recording: &Recording) -> Result<()> {
    let linux_only = [
        ("ipv6", c.ipv6),
        ("upload", c.upload),
        ("credit_bdp", c.credit_bdp > 0.0),
        ("nagle", c.nagle),
        ("write_spread", c.write_spread > 1.0),
        ("--truth", recording.truth),
    ];
    for (name, asked) in linux_only {
        ensure!(!asked, "{name} needs the stack linux");
    }
    Ok(())
}

fn rival(c: &Conditions, start: Nanos, rng: &mut Rng) -> Result<Connection> {
    let turn_kb = c.rival_turn_s * c.payload_per_second() / f64::from(c.rivals + 1) / 1e3;
    let plain = Conditions {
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
    let sender = Box::new(own::Sender::new(algorithm, &plain, rng.fork())?);
    let receiver = Receiver::new(&plain, start, false, rng.fork());
    Ok(Connection::new(sender, receiver, plain.rtt_ms, c))
}

/// Runs one transfer from `sender`, and writes its captures into the dataset's `folder`.
pub fn run(
    transfer: &Transfer,
    sender: Box<dyn Endpoint>,
    folder: &Path,
    recording: &Recording,
) -> Result<Outcome> {
    let c = &transfer.conditions;
    check_supported(c, recording)?;
    // The sender may draw from the transfer's seed too, and must not get the same numbers.
    let mut rng = Rng::with_seed(!transfer.seed);
    let spread = if c.rivals > 0 {
        from_seconds(c.rival_spread_s)
    } else {
        0
    };
    let start = spread + rng.i64(0..100 * MILLISECOND);
    let exact_echo = matches!(transfer.algorithm.as_str(), "dctcp" | "prague");
    let receiver = Receiver::new(c, start, exact_echo, rng.fork());
    let mut connections = vec![Connection::new(sender, receiver, c.rtt_ms, c)];
    for _ in 0..c.rivals {
        connections.push(rival(c, rng.i64(0..=2 * spread), &mut rng)?);
    }
    let capture = |&tap| {
        Ok((
            tap,
            Capture::create(&folder.join(transfer.capture_file(tap)))?,
        ))
    };
    let captures = recording.taps.iter().map(capture).collect::<Result<_>>()?;

    let mut world = World::new(c, connections, captures, rng)?;
    let end = start + from_seconds(c.duration_s);
    world.run(end, c.total_bytes())?;
    let elapsed = world.now - start;
    // Time for the last ACKs and the closing handshake.
    world.run(end.min(world.now + from_ms(3.0 * c.rtt_ms)), u64::MAX)?;
    for (_, capture) in world.captures {
        capture.finish(world.now)?;
    }
    let measured = &world.connections[0];
    measured.sender.check()?;
    ensure!(measured.receiver.received() > 0, "no data arrived");
    Ok(Outcome {
        sender_port: SENDER.1,
        elapsed_s: (to_seconds(elapsed) * 1e3).round() / 1e3,
        kernel_bytes_acked: measured.receiver.received(),
        ..Outcome::default()
    })
}

/// Runs each transfer of `job` from the sender that `make_sender` gives it.
pub(crate) fn run_job(
    job: &Job,
    make_sender: impl Fn(&Transfer) -> Result<Box<dyn Endpoint>>,
    mut each: impl FnMut(&Transfer, Report) -> Result<()>,
) -> Result<()> {
    job.transfers.iter().try_for_each(|transfer| {
        let outcome = make_sender(transfer)
            .and_then(|sender| run(transfer, sender, &job.folder, &job.recording));
        each(transfer, outcome.map_err(|error| format!("{error:#}")))
    })
}

/// The main loop of a program that holds more stacks: it reads a job from standard input, and
/// prints one line for each transfer. Each sender is dropped before the next is made.
pub fn serve(make_sender: impl Fn(&Transfer) -> Result<Box<dyn Endpoint>>) -> Result<()> {
    let job: Job = serde_json::from_reader(io::stdin().lock())?;
    run_job(&job, make_sender, |_, report| {
        Ok(writeln!(
            io::stdout(),
            "{}",
            serde_json::to_string(&report)?
        )?)
    })
}
