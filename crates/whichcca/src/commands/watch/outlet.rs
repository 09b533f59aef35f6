//! Where updates go.

use std::io;

use whichcca_identify::rows::SenderRow;

use super::board::{Board, Event, Update};
use super::screen::LiveTable;
use crate::output::table::View;
use crate::output::{Format, Output, OutputArgs, views};

pub enum Outlet {
    /// The final rows as `identify` shows them, and on a terminal a live table until then.
    People(Output<SenderRow>, Option<LiveTable>),
    /// Every update.
    Programs(Output<Update>),
}

impl Outlet {
    pub fn open(args: &OutputArgs, on_terminal: bool) -> anyhow::Result<Self> {
        let default = if on_terminal {
            Format::Table
        } else {
            Format::Json
        };
        Ok(if args.format(default) == Format::Table {
            let output = args.open_stream(default, &[], views::senders)?;
            Self::People(output, on_terminal.then(LiveTable::default))
        } else {
            Self::Programs(
                args.open_stream(default, &Update::columns(), |_| View::new(Vec::new()))?,
            )
        })
    }

    pub fn publish(&mut self, updates: &[Update]) -> io::Result<()> {
        match self {
            Self::People(output, live) => {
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
            Self::Programs(output) => {
                updates.iter().try_for_each(|update| output.write(update))?;
                output.flush()
            }
        }
    }

    pub fn redraw(&mut self, board: &Board, counts: &str) -> io::Result<()> {
        match self {
            Self::People(_, Some(live)) => live.draw(board, counts),
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::People(output, mut live) => {
                live.iter_mut().try_for_each(LiveTable::erase)?;
                output.finish(&[])
            }
            Self::Programs(output) => output.finish(&[]),
        }
    }
}
