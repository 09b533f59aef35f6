//! Where updates go.

use std::io;

use whichcca_identify::live::{Event, Update, Watch};
use whichcca_identify::rows::SenderRow;

use super::screen::LiveTable;
use crate::outcome::warn;
use crate::output::labels::Extras;
use crate::output::view::View;
use crate::output::{Format, Output, OutputArgs, views};

pub enum WatchOutput {
    /// The final rows as `identify` shows them, and on a terminal a live table until then.
    Table(Output<SenderRow>, Option<LiveTable>),
    /// Every update.
    Data(Output<Update>),
}

impl WatchOutput {
    pub fn open(args: &OutputArgs, extras: Extras, on_terminal: bool) -> anyhow::Result<Self> {
        let default = if on_terminal {
            Format::Table
        } else {
            Format::Json
        };
        Ok(if args.format(default) == Format::Table {
            let view = |screen| views::labelled_senders(screen, extras);
            let output = args.open_stream(default, &[], view)?;
            Self::Table(output, on_terminal.then(|| LiveTable::new(extras)))
        } else {
            Self::Data(args.open_stream(default, &Update::columns(), |_| View::new(Vec::new()))?)
        })
    }

    pub fn publish(&mut self, updates: &[Update]) -> io::Result<()> {
        match self {
            Self::Table(output, live) => {
                for update in updates.iter().filter(|it| it.event == Event::Final) {
                    // This row may complete a page, which must not land amid the live table.
                    live.iter_mut().try_for_each(LiveTable::erase)?;
                    output.write(&update.row)?;
                }
                match live {
                    Some(_) => Ok(()),
                    None => output.flush_all(),
                }
            }
            Self::Data(output) => {
                updates.iter().try_for_each(|update| output.write(update))?;
                output.flush()
            }
        }
    }

    /// Writes a line to standard error, above the live table.
    pub fn notify(&mut self, line: &str) -> io::Result<()> {
        if let Self::Table(_, Some(live)) = self {
            live.erase()?;
        }
        warn(line);
        Ok(())
    }

    pub fn redraw(&mut self, watch: &Watch, counts: &str) -> io::Result<()> {
        match self {
            Self::Table(_, Some(live)) => live.draw(watch, counts),
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Table(output, mut live) => {
                live.iter_mut().try_for_each(LiveTable::erase)?;
                output.finish(&[])
            }
            Self::Data(output) => output.finish(&[]),
        }
    }
}
