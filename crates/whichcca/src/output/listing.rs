//! Runs a query over captures into an output, with progress and a last word.

use std::ops::ControlFlow;

use whichcca_identify::rows::{Batch, Event, Filter, Query, Sorted, Totals};

use super::units::count;
use super::view::{Screen, View};
use super::{Destination, Format, Output, OutputArgs};
use crate::outcome::{Outcome, Usage, warn};
use crate::progress::{Progress, conclude};

// The flags of a command that lists what it finds in captures. A doc comment would replace the
// command's own description.
#[derive(clap::Args, Debug)]
pub struct ListingArgs {
    #[command(flatten)]
    output: OutputArgs,
    /// Sort by a heading of the table or a field of the JSON output, or from the largest down by -FIELD, such as -bytes
    #[arg(
        long,
        value_name = "FIELD",
        allow_hyphen_values = true,
        help_heading = "Output"
    )]
    sort: Option<String>,
}

impl ListingArgs {
    /// Runs `query` into the output. `footer` ends a table, given the totals and the rows' number.
    pub fn list<Q: Query>(
        &self,
        batch: &Batch<'_>,
        query: Q,
        default: Format,
        view: impl Fn(Screen) -> View<Q::Row>,
        footer: impl FnOnce(&Totals, usize) -> Vec<String>,
    ) -> anyhow::Result<Outcome> {
        let heading = self.sort.as_deref().and_then(|name| {
            let view = view(Destination::stdout().screen());
            view.sort_column(name.trim_start_matches('-'), &query.columns())
        });
        let query =
            Sorted::with_more_columns(query, self.sort.as_deref(), heading).map_err(Usage::of)?;
        let view = |screen| {
            let mut view = view(screen);
            view.minor.take_if(|_| self.sort.is_some());
            view
        };
        let mut output = (self.output).open(default, batch.paths(), &query.columns(), view)?;
        if let Output::Table(table) = &mut output
            && batch.len() > 1
        {
            table.show_groups();
        }
        let on_terminal = self.output.output.is_none() && Destination::stdout().is_terminal();
        let mut progress = Progress::new(batch);
        let (mut written, mut listed) = (Ok(()), 0);
        let totals = query.run(batch, &mut |event| {
            progress.observe(&event);
            if let Event::Rows(rows) = &event {
                listed += rows.len();
            }
            let mut write = || output.take(&event, on_terminal);
            written = if on_terminal {
                progress.aside(write)
            } else {
                write()
            };
            written
                .as_ref()
                .map_or(ControlFlow::Break(()), |()| ControlFlow::Continue(()))
        });
        drop(progress);
        written?;
        let totals = totals.unwrap_or_default();
        // If nothing could be read, an earlier result is worth more than an empty one.
        if listed > 0 || totals.failures < totals.captures {
            output.finish(&footer(&totals, listed))?;
            if listed == 0 {
                warn(why_empty(&totals, &batch.filter));
            }
        }
        Ok(conclude(&totals))
    }
}

/// Why captures that could be read gave no row, and what to try.
fn why_empty(totals: &Totals, filter: &Filter) -> String {
    let advice = if totals.summary.tcp.packets + totals.summary.quic.packets == 0
        && totals.connections == 0
    {
        "there is no TCP or QUIC traffic; check the capture's interface and filter".into()
    } else if totals.left_out > 0 {
        format!(
            "{} sent too little to judge; --all lists them, and a transfer of some megabytes would show its algorithm",
            count(totals.left_out, "sender")
        )
    } else if *filter != Filter::default() {
        "nothing passed the selection; `whichcca flows` without it shows the addresses, ports, sizes and times".into()
    } else {
        "no connection carried data; `whichcca flows` lists them, and a capture that spans a transfer would have some".to_owned()
    };
    format!("no rows: {advice}")
}
