//! A table for people: it fits the terminal, and is written a page at a time.

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::Style;

use super::canvas::{Canvas, GAP, width};
use super::view::{Cell, FAINT, Screen, View};
use crate::outcome::printable;

/// Rows that are held back to set the columns' widths.
const PAGE_ROWS: usize = 4096;
/// Up to this many minor rows of a group are always listed.
const FEW_MINOR: usize = 5;
/// On a narrow screen, a longer cell breaks its line. The longest IPv4 address and port fit.
const SHORT_CELL: usize = 21;
/// Fields up to this rank are worth a broken line.
const MAIN_RANK: u8 = 2;
const HEADER: Style = Style::new().bold();
const GROUP: Style = Style::new().underline();

struct Line {
    /// Set on the first row of a group.
    group: Option<String>,
    /// Empty on a line that sums up rows.
    cells: Vec<Cell>,
    notes: Vec<String>,
}

pub struct Table<R, W> {
    out: W,
    view: View<R>,
    page: Vec<Line>,
    group: Option<String>,
    grouped: bool,
    /// The group's name, until a line of the group is on the page.
    heading: Option<String>,
    /// The group's minor rows, which wait until its other rows have been added.
    minor_lines: Vec<Line>,
    /// The number of the group's minor rows, including those that were only counted.
    minor_count: usize,
    /// The widest cell of each field so far.
    widths: Vec<usize>,
    /// The width of each field under the last header, or `None` where it did not fit.
    layout: Vec<Option<usize>>,
    canvas: Canvas,
}

impl<R, W: Write> Table<R, W> {
    pub fn new(out: W, view: View<R>, screen: Screen) -> Self {
        Self {
            out,
            page: Vec::new(),
            group: None,
            grouped: false,
            heading: None,
            minor_lines: Vec::new(),
            minor_count: 0,
            widths: view.fields.iter().map(|it| width(&it.title)).collect(),
            layout: Vec::new(),
            view,
            canvas: Canvas {
                text: String::new(),
                screen,
            },
        }
    }

    /// Shows the groups' headings even if there is only one.
    pub fn show_groups(&mut self) {
        self.grouped = true;
    }

    pub fn push(&mut self, row: &R) -> io::Result<()> {
        let name = (self.view.group)(row);
        if self.group.as_deref() != Some(name) {
            self.release_minor()?;
            self.grouped |= self.group.is_some();
            self.group = Some(name.to_owned());
            self.heading.clone_from(&self.group);
        }
        let Some(minor) = self.view.minor.as_ref().filter(|it| (it.is_minor)(row)) else {
            return self.add(self.line(row));
        };
        self.minor_count += 1;
        if minor.summary.is_none() || self.minor_count <= FEW_MINOR {
            self.minor_lines.push(self.line(row));
        }
        if self.minor_lines.len() == PAGE_ROWS {
            self.release_minor()?;
        }
        Ok(())
    }

    fn line(&self, row: &R) -> Line {
        let cells = self.view.fields.iter().map(|field| {
            let mut cell = (field.cell)(row);
            if let Cow::Owned(safe) = printable(&cell.0) {
                cell.0 = safe;
            }
            cell
        });
        Line {
            group: None,
            cells: cells.collect(),
            notes: (self.view.notes)(row),
        }
    }

    fn add(&mut self, line: Line) -> io::Result<()> {
        for (cell, widest) in line.cells.iter().zip(&mut self.widths) {
            *widest = width(&cell.0).max(*widest);
        }
        self.page.push(Line {
            group: self.heading.take(),
            ..line
        });
        if self.page.len() == PAGE_ROWS {
            self.write_page()?;
        }
        Ok(())
    }

    /// Adds the minor rows that wait, or the line that stands for them.
    fn release_minor(&mut self) -> io::Result<()> {
        let lines = std::mem::take(&mut self.minor_lines);
        let count = std::mem::take(&mut self.minor_count);
        match self.view.minor.as_ref().and_then(|it| it.summary) {
            Some(summary) if count > FEW_MINOR => self.add(Line {
                group: None,
                cells: Vec::new(),
                notes: vec![summary(count)],
            }),
            _ => lines.into_iter().try_for_each(|line| self.add(line)),
        }
    }

    /// Writes the rows so far, without waiting for their page to fill.
    pub fn flush(&mut self) -> io::Result<()> {
        self.release_minor()?;
        self.write_page()?;
        self.out.flush()
    }

    /// Ends the table with the lines of `footer`, and returns the output.
    pub fn finish(mut self, footer: &[String]) -> io::Result<W> {
        self.release_minor()?;
        self.write_page()?;
        if !self.layout.is_empty() && !footer.is_empty() {
            self.canvas.text.push('\n');
        }
        for line in footer {
            self.canvas.paragraph(line, [0, 0], Style::new());
        }
        self.out.write_all(self.canvas.text.as_bytes())?;
        Ok(self.out)
    }

    /// Long cells break their lines if they would otherwise crowd out a main field.
    fn layout(&self) -> Vec<Option<usize>> {
        let whole = self.fit(usize::MAX);
        let mut fields = self.view.fields.iter().zip(&whole);
        match fields.all(|(field, room)| room.is_some() || field.rank > MAIN_RANK) {
            true => whole,
            false => self.fit(SHORT_CELL),
        }
    }

    fn fit(&self, widest: usize) -> Vec<Option<usize>> {
        let mut by_rank: Vec<_> = (0..self.widths.len()).collect();
        by_rank.sort_by_key(|&field| self.view.fields[field].rank);
        let mut layout = vec![None; by_rank.len()];
        let mut room = self.canvas.screen.width.saturating_add(GAP);
        for field in by_rank {
            let (width, is_kept) = (self.widths[field], self.view.fields[field].rank == 0);
            let width = if is_kept { width.min(widest) } else { width };
            if is_kept || width + GAP <= room {
                room = room.saturating_sub(width + GAP);
                layout[field] = Some(width);
            }
        }
        layout
    }

    fn write_page(&mut self) -> io::Result<()> {
        if self.page.is_empty() {
            return Ok(());
        }
        let (layout, fields) = (self.layout(), &self.view.fields);
        if layout != self.layout {
            let titles = fields.iter().map(|it| Cell(it.title.to_string(), HEADER));
            self.canvas
                .row(fields, &layout, &titles.collect::<Vec<_>>());
            self.layout = layout;
        }
        for line in self.page.drain(..) {
            if let Some(group) = line.group.filter(|name| self.grouped && !name.is_empty()) {
                self.canvas.text.push('\n');
                self.canvas.paragraph(&group, [0, 0], GROUP);
            }
            if line.cells.is_empty() {
                line.notes
                    .iter()
                    .for_each(|note| self.canvas.paragraph(note, [0, 0], FAINT));
                continue;
            }
            self.canvas.row(fields, &self.layout, &line.cells);
            for note in &line.notes {
                self.canvas.paragraph(note, [2, 4], FAINT);
            }
        }
        self.out.write_all(self.canvas.text.as_bytes())?;
        self.canvas.text.clear();
        Ok(())
    }
}
