//! What a command that reads captures says on standard error: progress, warnings and errors.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use whichcca_identify::rows::{Batch, Event, Totals};

use crate::outcome::{Outcome, warn};

/// A shorter run shows no progress.
const DELAY: Duration = Duration::from_millis(500);

/// Watches the events of a run. The bar appears on a terminal only.
pub struct Progress<'a> {
    batch: &'a Batch<'a>,
    /// When to show the bar, if ever.
    due: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl<'a> Progress<'a> {
    pub fn new(batch: &'a Batch<'a>) -> Self {
        let due = (std::io::stderr().is_terminal()).then(|| Instant::now() + DELAY);
        Self {
            batch,
            due,
            bar: None,
        }
    }

    /// Moves the bar, and reports a finished capture's errors and warning.
    pub fn observe<R>(&mut self, event: &Event<R>) {
        if self.due.take_if(|due| *due <= Instant::now()).is_some() {
            self.bar = Some(bar(self.batch.size()));
        }
        if let Some(bar) = &self.bar {
            bar.set_position(self.batch.progress.bytes());
        }
        if let Event::Done(account) = event {
            let errors = account.errors.iter().map(ToString::to_string);
            for line in errors.chain(account.warning()) {
                self.aside(|| warn(line));
            }
        }
    }

    /// Takes the bar away while `write` writes to the terminal.
    pub fn aside<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// Reports what a run passed over, and gives its exit status.
pub fn conclude(totals: &Totals) -> Outcome {
    totals.warnings().into_iter().for_each(warn);
    match totals.failures {
        0 => Outcome::Complete,
        _ => Outcome::Partial,
    }
}

fn bar(size: Option<u64>) -> ProgressBar {
    let (bar, template) = match size {
        Some(size) => (
            ProgressBar::new(size),
            "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
        ),
        None => (
            ProgressBar::no_length(),
            "{decimal_bytes} read in {elapsed}",
        ),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}
