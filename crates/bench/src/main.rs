//! Times the whichcca binary beside its peers. `scripts/benchmark` runs every part in order.

mod inputs;
mod peers;
mod scale;
mod timing;
mod watch;

use std::path::Path;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        // A process of its own, as a child's peak memory starts from its parent's.
        ["inputs", folder] => inputs::make(Path::new(folder)),
        ["peers", whichcca, folder] => peers::run(whichcca, Path::new(folder)),
        ["scale", whichcca] => scale::run(whichcca),
        ["busy", whichcca, rows] => scale::busy_link(whichcca, rows),
        ["watch", whichcca, ref captures @ ..] => watch::run(whichcca, captures),
        _ => bail!(
            "usage: whichcca-bench inputs FOLDER | peers WHICHCCA FOLDER | scale WHICHCCA | busy WHICHCCA ROWS | watch WHICHCCA CAPTURE..."
        ),
    }
}
