//! `whichcca probe --list`.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use whichcca_identify::capture::is_stdin;
use whichcca_identify::units::rate;
use whichcca_probe::{FailureKind, ProbeSettings, Prober, Resumed, SiteRow, read_list};

use super::view;
use crate::commands::quantity;
use crate::interrupt;
use crate::outcome::{Outcome, Usage, warn};
use crate::output::units::count;
use crate::output::{Format, OutputArgs};

#[derive(clap::Args)]
#[command(next_help_heading = "A census")]
pub struct CensusArgs {
    /// Probe each site in this file: one a line, or a ranked CSV. Rows reach -o as they come, and a
    /// rerun skips the sites that it has
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// Probe this many sites at once
    #[arg(short, long, value_name = "N", default_value = "32", value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: u16,
    /// Probe only so many at once that their bottlenecks together stay below this
    #[arg(long, value_name = "MBPS", default_value = "100", conflicts_with = "direct", value_parser = quantity::between(0.05, 100_000.0))]
    max_rate: f64,
}

/// The rows of one run, by their outcome.
#[derive(Default)]
struct Tally {
    named: u64,
    unnamed: u64,
    failed: u64,
    has_bad_lines: bool,
}

impl Tally {
    fn add(&mut self, row: &SiteRow) {
        match &row.failure {
            Some(_) => self.failed += 1,
            None if row.sender.decision.confidence.is_some() => self.named += 1,
            None => self.unnamed += 1,
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (named, unnamed, failed) = (self.named, self.unnamed, self.failed);
        write!(
            f,
            "{named} named, {unnamed} without a name, {failed} failed"
        )
    }
}

impl CensusArgs {
    pub fn run(&self, settings: ProbeSettings, output: &OutputArgs) -> anyhow::Result<Outcome> {
        let mut entries = read_list(self.list.as_ref().context("no --list")?)?;
        let at_once = self.at_once(&settings)?;
        let prober = Prober::new(settings, at_once)?;
        let file = output.output.as_deref().filter(|path| !is_stdin(path));
        let default = file.map_or(Format::Table, |_| Format::Json);
        let resumed = file.map(|path| resume(path, output.format(default)));
        let resumed = resumed.transpose()?.flatten();
        let listed = entries.len() as u64;
        entries.retain(|entry| !resumed.as_ref().is_some_and(|it| it.has(&entry.text)));
        let earlier = listed - entries.len() as u64;
        if earlier > 0 {
            warn(format_args!(
                "going on after {earlier} of {}",
                count(listed, "site")
            ));
        }

        let interrupted = interrupt::flag()?;
        let mut output = output.open_stream(default, &SiteRow::columns(), view::sites)?;
        let style = ProgressStyle::with_template("{wide_bar} {pos} of {len}: {msg}; {eta} left")?;
        let bar = ProgressBar::new(entries.len() as u64).with_style(style);
        let bar = bar.with_finish(ProgressFinish::AndClear);
        let mut tally = Tally::default();
        bar.set_message(tally.to_string());
        let ended = prober.census(entries, &interrupted, |row| {
            if (row.failure.as_ref()).is_some_and(|it| it.kind == FailureKind::Invalid) {
                tally.has_bad_lines = true;
                bar.suspend(|| warn(&row.sender.reason));
            }
            bar.suspend(|| output.write(&row).and_then(|()| output.flush_all()))?;
            tally.add(&row);
            bar.set_message(tally.to_string());
            bar.inc(1);
            Ok(())
        });
        let left = listed - earlier - bar.position();
        drop(bar);
        ended.and(output.finish(&[]).map_err(Into::into))?;
        warn(&tally);
        if interrupted.load(Ordering::Relaxed) && left > 0 {
            let advice = resumed.map_or("", |_| "; run the same command to go on");
            warn(format_args!(
                "stopped with {} left{advice}",
                count(left, "site")
            ));
        }
        Ok(match left > 0 || tally.has_bad_lines {
            true => Outcome::Partial,
            false => Outcome::Complete,
        })
    }

    /// How many sites may be connected at a time.
    fn at_once(&self, settings: &ProbeSettings) -> Result<usize, Usage> {
        let Some(each) = settings.peak_rate() else {
            return Ok(self.jobs.into());
        };
        match (self.max_rate * 1e6 / each) as usize {
            0 => Err(Usage(format!(
                "one site takes up to {}, which is over --max-rate; raise that, or lower --rate",
                rate(each)
            ))),
            fitting => Ok(fitting.min(self.jobs.into())),
        }
    }
}

/// What an earlier run left at `path`, if that is a file that can be resumed.
fn resume(path: &Path, format: Format) -> anyhow::Result<Option<Resumed>> {
    if path.exists() && !path.is_file() {
        return Ok(None);
    }
    let Some(format) = format.as_data().filter(|_| format != Format::Parquet) else {
        let is_new = !path.metadata().is_ok_and(|file| file.len() > 0);
        let problem = "exists, and a census can only go on with JSON or CSV";
        ensure!(is_new, Usage(format!("{} {problem}", path.display())));
        return Ok(None);
    };
    Resumed::open(path, format).map(Some)
}
