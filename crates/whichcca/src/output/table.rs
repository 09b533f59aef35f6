//! A table for people: it fits the terminal, and is written a page at a time.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::outcome::printable;

/// Rows that are held back to set the columns' widths.
const PAGE_ROWS: usize = 4096;
const GAP: usize = 2;
/// The longest IPv4 address with its port.
const SHORT_CELL: usize = 21;
/// Fields up to this rank are worth a broken line.
const MAIN_RANK: u8 = 2;
const HEADER: Style = Style::new().bold();
const GROUP: Style = Style::new().underline();
/// The style of what matters less.
pub const FAINT: Style = Style::new().dimmed();

/// What a table is shown on.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    /// In characters; `usize::MAX` for no limit.
    pub width: usize,
    pub colour: bool,
}

/// Text and its style.
#[derive(Default)]
pub struct Cell(pub String, pub Style);

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self(text, Style::new())
    }
}

impl From<Option<String>> for Cell {
    fn from(text: Option<String>) -> Self {
        text.map_or_else(|| Self("-".into(), FAINT), Self::from)
    }
}

/// A column as people see it.
pub struct Field<R> {
    title: Cow<'static, str>,
    right: bool,
    rank: u8,
    cell: Box<dyn Fn(&R) -> Cell>,
}

impl<R> Field<R> {
    /// Text, aligned left. On a narrow screen the highest `rank` goes first. A field of rank 0 is
    /// never lost: its line breaks instead.
    pub fn text<C: Into<Cell>>(
        title: impl Into<Cow<'static, str>>,
        rank: u8,
        cell: impl Fn(&R) -> C + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            right: false,
            rank,
            cell: Box::new(move |row| cell(row).into()),
        }
    }

    /// The same, aligned right.
    pub fn number<C: Into<Cell>>(
        title: impl Into<Cow<'static, str>>,
        rank: u8,
        cell: impl Fn(&R) -> C + 'static,
    ) -> Self {
        Self {
            right: true,
            ..Self::text(title, rank, cell)
        }
    }
}

/// How rows of `R` are shown.
pub struct View<R> {
    pub fields: Vec<Field<R>>,
    /// A heading for consecutive rows, such as their file. It is shown if there are several.
    pub group: fn(&R) -> &str,
    /// Sentences under a row.
    pub notes: fn(&R) -> Vec<String>,
}

impl<R> View<R> {
    pub fn new(fields: Vec<Field<R>>) -> Self {
        Self {
            fields,
            group: |_| "",
            notes: |_| Vec::new(),
        }
    }
}

struct Line {
    /// Set on the first row of a group.
    group: Option<String>,
    cells: Vec<Cell>,
    notes: Vec<String>,
}

pub struct Table<R, W> {
    out: W,
    view: View<R>,
    page: Vec<Line>,
    group: Option<String>,
    grouped: bool,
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
            widths: view.fields.iter().map(|it| it.title.width()).collect(),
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
        let group = (self.group.as_deref() != Some(name)).then(|| name.to_owned());
        if group.is_some() {
            self.grouped |= self.group.is_some();
            self.group.clone_from(&group);
        }
        let fields = self.view.fields.iter().zip(&mut self.widths);
        let cells = fields.map(|(field, widest)| {
            let mut cell = (field.cell)(row);
            if let Cow::Owned(safe) = printable(&cell.0) {
                cell.0 = safe;
            }
            *widest = width(&cell.0).max(*widest);
            cell
        });
        self.page.push(Line {
            group,
            cells: cells.collect(),
            notes: (self.view.notes)(row),
        });
        if self.page.len() == PAGE_ROWS {
            self.write_page()?;
        }
        Ok(())
    }

    /// Writes the rows so far, without waiting for their page to fill.
    pub fn flush(&mut self) -> io::Result<()> {
        self.write_page()?;
        self.out.flush()
    }

    /// Ends the table with the lines of `footer`, and returns the output.
    pub fn finish(mut self, footer: &[String]) -> io::Result<W> {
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

fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

/// Text on its way to a screen.
struct Canvas {
    text: String,
    screen: Screen,
}

impl Canvas {
    fn put(&mut self, spaces: usize, text: &str, style: Style) {
        self.text.extend(std::iter::repeat_n(' ', spaces));
        if self.screen.colour {
            let _ = write!(self.text, "{style}{text}{style:#}");
        } else {
            self.text.push_str(text);
        }
    }

    fn row<R>(&mut self, fields: &[Field<R>], layout: &[Option<usize>], cells: &[Cell]) {
        // Where the next field starts, and where the text of this line ends.
        let (mut start, mut end) = (0, 0);
        for ((field, room), Cell(text, style)) in fields.iter().zip(layout).zip(cells) {
            let Some(room) = room else { continue };
            let width = width(text);
            let spare = if field.right {
                room.saturating_sub(width)
            } else {
                0
            };
            let at = (start + spare).min(self.screen.width.saturating_sub(width));
            if end > 0 && at < end + GAP {
                self.text.push('\n');
                end = 0;
            }
            if width > 0 {
                self.put(at - end, text, *style);
                end = at + width;
            }
            start += room + GAP;
        }
        self.text.push('\n');
    }

    /// Wraps `text` at spaces. `indents` are for its first line and the others.
    fn paragraph(&mut self, text: &str, indents: [usize; 2], style: Style) {
        let text = printable(text);
        let (mut rest, mut indent) = (&*text, indents[0]);
        while !rest.is_empty() {
            let room = self.screen.width.saturating_sub(indent);
            let mut end = rest.len();
            if width(rest) > room {
                let mut spaces = rest.match_indices(' ').map(|(at, _)| at);
                let first = spaces.next().unwrap_or(end);
                let fitting = spaces.take_while(|&at| width(&rest[..at]) <= room);
                end = fitting.last().unwrap_or(first);
            }
            self.put(indent, &rest[..end], style);
            self.text.push('\n');
            (rest, indent) = (rest[end..].trim_start(), indents[1]);
        }
    }
}
