//! Wall time and peak memory of a command.

use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// A command is repeated until this many seconds or runs are spent.
const BUDGET: (f64, usize) = (1.5, 31);

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub peak_mb: f64,
}

/// Starts a command with its output thrown away.
pub fn start(words: &[&str], stdin: Stdio) -> Result<(Child, Instant)> {
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .stdin(stdin)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let began = Instant::now();
    Ok((
        command
            .spawn()
            .with_context(|| format!("cannot run {}", words[0]))?,
        began,
    ))
}

pub fn finish(child: Child, began: Instant, words: &[&str]) -> Result<Cost> {
    let usage = child.wait4()?;
    ensure!(
        usage.status.success(),
        "`{}` failed: {}",
        words.join(" "),
        usage.status
    );
    Ok(Cost {
        seconds: began.elapsed().as_secs_f64(),
        peak_mb: usage.rusage.maxrss as f64 / 1e6,
    })
}

/// The run with the median time.
pub fn median(words: &[&str]) -> Result<Cost> {
    let mut costs: Vec<Cost> = Vec::new();
    while costs.len() < BUDGET.1 && costs.iter().map(|cost| cost.seconds).sum::<f64>() < BUDGET.0 {
        let (child, began) = start(words, Stdio::null())?;
        costs.push(finish(child, began, words)?);
    }
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(costs[(costs.len() - 1) / 2])
}
