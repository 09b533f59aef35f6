//! Wall time and peak memory of a command.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// The fewest and the most runs of a command. Between them, runs go on while the budget lasts.
const MIN_RUNS: usize = 3;
const MAX_RUNS: usize = 51;
const BUDGET: Duration = Duration::from_secs(8);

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

/// Each command's run with the median time. They take turns, so a busy spell of the machine hits all.
pub fn medians(commands: &[Vec<&str>]) -> Result<Vec<Cost>> {
    let run = |words: &[&str]| {
        let (child, began) = start(words, Stdio::null())?;
        finish(child, began, words)
    };
    let mut costs = vec![Vec::new(); commands.len()];
    let began = Instant::now();
    for turn in 0..MAX_RUNS {
        if turn >= MIN_RUNS && began.elapsed() > BUDGET {
            break;
        }
        for (words, costs) in commands.iter().zip(&mut costs) {
            costs.push(run(words)?);
        }
    }
    let median = |mut costs: Vec<Cost>| {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        costs[(costs.len() - 1) / 2]
    };
    Ok(costs.into_iter().map(median).collect())
}
