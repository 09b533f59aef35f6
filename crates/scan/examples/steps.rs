//! Prints the steps of the busiest sender in a capture as CSV, and its measures to standard error.
//!
//! ```sh
//! cargo run --release -p whichcca-scan --example steps -- trace.pcap [secrets.keys]
//! ```

use std::error::Error;
use std::io::Write;
use std::ops::ControlFlow;

use whichcca_scan::{Keylog, Scanner, Secrets, Source};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let path = arguments.next().ok_or("name a capture")?;
    let mut scanner = Scanner::default();
    if let Some(file) = arguments.next() {
        let keylog = Keylog::default();
        keylog.add(&std::fs::read(file)?);
        scanner.secrets = Secrets::Keylog(keylog);
    }
    let mut senders = Vec::new();
    let scan = scanner.scan(Source::Path(path.as_ref()), |connection| {
        senders.extend([connection.c2s, connection.s2c]);
        ControlFlow::Continue(())
    });
    scan.errors.into_iter().try_for_each(Err)?;

    let busiest = senders.iter().max_by_key(|sender| sender.payload_bytes);
    let sender = busiest.ok_or("the capture holds no TCP or QUIC")?;
    eprintln!("{:?}", sender.without_steps());
    eprintln!("{:?}", whichcca_cause::diagnose(sender).finding.cause);
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    writeln!(
        out,
        "start,duration,flight,sent,resent,rtt,loss,limit,basis"
    )?;
    for step in &sender.steps {
        writeln!(
            out,
            "{},{},{},{},{},{},{},{},{:?}",
            step.start,
            step.duration,
            step.flight,
            step.sent,
            step.resent,
            step.rtt,
            step.loss,
            step.limit.name(),
            step.basis
        )?;
    }
    Ok(out.flush()?)
}
