//! `whichcca report`: one self-contained page of senders and their plots.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;

use whichcca_identify::Prior;
use whichcca_identify::rows::{Event, Senders};
use whichcca_report::{Overview, Plotted};

use crate::capture_args::{CaptureArgs, LookupArgs};
use crate::model_args::ModelArgs;
use crate::outcome::Outcome;
use crate::output::Destination;
use crate::output::units::count;
use crate::progress::{Progress, conclude};

#[derive(clap::Args)]
pub struct Report {
    /// The page to write, or `-` for standard output
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,
    /// List smaller senders too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    input: CaptureArgs,
    #[command(flatten)]
    lookups: LookupArgs,
}

impl Report {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let classifier = self.model.classifier()?;
        let batch = self.input.batch(self.lookups.lookups()?)?;
        let mut output = Destination::open(Some(&self.output), batch.paths())?;
        let (mut overview, mut warnings) = (Overview::default(), Vec::new());
        match &self.model.among {
            Some(Prior::Among(names)) => overview.remark(format!(
                "Only {} were considered, with equal weights (--among).",
                names.join(", ")
            )),
            Some(Prior::All) => overview.remark("All algorithms had equal weights (--among all)."),
            _ => {}
        }
        if self.model.model.is_some() {
            overview.remark("The verdicts are not those of the built-in model (--model).");
        }
        if batch.anonymizer.is_some() {
            overview.remark("The addresses are not the real ones (--anonymize).");
        }
        let mut progress = Progress::new(&batch);
        let analysis = Plotted(Senders {
            classifier,
            all: self.all,
        });
        let totals = batch.run(&analysis, &mut |event| {
            progress.observe(&event);
            match event {
                Event::Rows(senders) => senders.into_iter().for_each(|sender| overview.add(sender)),
                // These name their file as it is, which may hold an address.
                Event::Done(account) if batch.anonymizer.is_none() => {
                    warnings.extend(account.errors.iter().map(ToString::to_string));
                    warnings.extend(account.warning());
                }
                Event::Done(_) | Event::Tick => (),
            }
            ControlFlow::Continue(())
        });
        drop(progress);
        let totals = totals.unwrap_or_default();
        if totals.failures > 0 {
            warnings.insert(
                0,
                format!(
                    "{} could not be read in full",
                    count(totals.failures, "capture")
                ),
            );
        }
        warnings.extend(totals.warnings());
        // If nothing could be read, an earlier page is worth more than an empty one.
        if !overview.is_empty() || totals.failures < totals.captures {
            let subject = format!(
                "{} in {}",
                count(totals.connections, "connection"),
                count(totals.captures, "capture")
            );
            let notes = match totals.left_out {
                0 => String::new(),
                small => format!(
                    "Left out: {}, which --all lists.",
                    count(small, "smaller sender")
                ),
            };
            output.write_all(overview.page(&subject, &notes, &warnings).as_bytes())?;
            output.commit()?;
        }
        Ok(conclude(&totals))
    }
}
