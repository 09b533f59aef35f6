//! Prints what the tracker made of the busiest sender in a capture: its measures, its steps, and
//! what it took each packet for.
//!
//! ```sh
//! cargo run --release -p whichcca-flow --example trace -- trace.pcap
//! ```

use std::error::Error;
use std::io::Write;
use std::ops::ControlFlow;

use whichcca_capture::Reader;
use whichcca_flow::{Connection, Settings, Tracker};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a capture")?;
    let mut settings = Settings::default();
    settings.trace = true;
    let mut tracker = Tracker::new(settings);
    let mut senders = Vec::new();
    let mut done = |connection: Connection| senders.extend([connection.c2s, connection.s2c]);
    Reader::new().read_path(path.as_ref(), |segment| {
        tracker.push(segment, &mut done);
        ControlFlow::Continue(())
    })?;
    tracker.finish(&mut done);

    let busiest = senders.iter().max_by_key(|sender| sender.payload_bytes);
    let sender = busiest.ok_or("the capture holds no TCP")?;
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    writeln!(out, "{} connections", senders.len() / 2)?;
    writeln!(out, "{:?}", sender.without_steps())?;
    for step in &sender.steps {
        writeln!(out, "{step:?}")?;
    }
    for entry in &sender.trace {
        writeln!(out, "{} {} {:?}", entry.time, entry.offset, entry.kind)?;
    }
    Ok(out.flush()?)
}
