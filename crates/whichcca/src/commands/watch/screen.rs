//! The table that is redrawn in place on a terminal.

use std::io::{self, Write};

use whichcca_identify::live::Watch;

use crate::output::labels::Extras;
use crate::output::table::Table;
use crate::output::view::View;
use crate::output::{Destination, views};

pub struct LiveTable {
    extras: Extras,
    /// Lines on the screen now.
    lines: usize,
}

impl LiveTable {
    pub fn new(extras: Extras) -> Self {
        Self { extras, lines: 0 }
    }

    /// Shows the open senders and then the recent ones, as many as fit.
    pub fn draw(&mut self, watch: &Watch, counts: &str) -> io::Result<()> {
        let screen = Destination::stdout().screen();
        let height =
            terminal_size::terminal_size_of(io::stdout()).map_or(24, |(_, height)| height.0.into());
        let view = View {
            notes: |_| Vec::new(),
            ..views::labelled_senders(screen, self.extras)
        };
        let mut table = Table::new(Vec::new(), view, screen);
        let open = watch.open();
        let mut status = format!("{} open; {counts}", open.len());
        status.truncate(screen.width.min(status.len()));
        for row in open.into_iter().chain(watch.recent()).take(height) {
            table.push(row)?;
        }
        let table = table.finish(&[])?;
        let table = String::from_utf8_lossy(&table);
        let lines: Vec<_> = table
            .lines()
            .take(height.saturating_sub(2))
            .chain([status.as_str()])
            .collect();
        self.replace(&lines)
    }

    pub fn erase(&mut self) -> io::Result<()> {
        self.replace(&[])
    }

    /// One write, so that nothing flickers. The codes move the cursor up, and clear what is below.
    fn replace(&mut self, lines: &[&str]) -> io::Result<()> {
        let mut text = "\x1b[A".repeat(self.lines) + "\r\x1b[J";
        text.extend(lines.iter().flat_map(|line| [line, "\n"]));
        self.lines = lines.len();
        let mut out = Destination::stdout();
        out.write_all(text.as_bytes())?;
        out.flush()
    }
}
