//! A small titled table, for both a terminal and a page.

use std::fmt;
use std::ops::Range;

use comfy_table::{CellAlignment, Table, presets};

use crate::colour::Colour;
use crate::page::{card, text};

/// A titled table. It displays as aligned text.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    title: String,
    header: Vec<String>,
    /// The columns that are aligned to the right.
    figures: Range<usize>,
    rows: Vec<Vec<Cell>>,
    note: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Cell {
    text: String,
    /// On a page, a background and its strength from 0 to 1.
    tint: Option<(Colour, f64)>,
}

impl Cell {
    pub fn new(text: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            tint: None,
        }
    }

    pub fn tinted(self, colour: Colour, strength: f64) -> Self {
        Self {
            tint: Some((colour, strength)),
            ..self
        }
    }
}

/// A row of cells from anything that displays.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($crate::listing::Cell::new($cell)),*] };
}
pub(crate) use cells;

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1} %", share * 100.0)
}

impl Listing {
    pub(crate) fn new(
        title: impl ToString,
        header: &[&str],
        figures: Range<usize>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        Self {
            title: title.to_string(),
            header: header.iter().map(|&name| name.to_owned()).collect(),
            figures,
            rows: rows.into_iter().collect(),
            note: String::new(),
        }
    }

    pub(crate) fn note(self, note: impl ToString) -> Self {
        Self {
            note: note.to_string(),
            ..self
        }
    }

    pub(crate) fn html(&self) -> String {
        const MAX_ROWS: usize = 2_000;
        let class = |column| {
            if self.figures.contains(&column) {
                r#" class="figure""#
            } else {
                ""
            }
        };
        // On paper, a table of many columns gets upright headings.
        const MANY_COLUMNS: usize = 9;
        let width = if self.header.len() >= MANY_COLUMNS {
            "wide"
        } else {
            ""
        };
        let mut html =
            format!(r#"<div class="scroll" tabindex="0"><table class="{width}"><thead><tr>"#);
        for (column, name) in self.header.iter().enumerate() {
            html += &format!("<th{}>{}</th>", class(column), text(name));
        }
        html += "</tr></thead><tbody>";
        for row in self.rows.iter().take(MAX_ROWS) {
            html += "<tr>";
            for (column, cell) in row.iter().enumerate() {
                let style = cell.tint.map_or_else(String::new, |(colour, strength)| {
                    let alpha = (20.0 + 110.0 * strength) as u8;
                    format!(r#" style="background:{colour}{alpha:02x}""#)
                });
                html += &format!("<td{}{style}>{}</td>", class(column), text(&cell.text));
            }
            html += "</tr>";
        }
        html += "</tbody></table></div>";
        if self.rows.len() > MAX_ROWS {
            html += &format!(
                "<p>These are the first {MAX_ROWS} of {} rows.</p>",
                self.rows.len()
            );
        }
        card(&self.title, &html, &self.note)
    }
}

/// Keeps text from a file's name or a table from sending escape sequences to the terminal.
fn without_controls(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        table.set_header(self.header.iter().map(|name| without_controls(name)));
        table.add_rows(
            self.rows
                .iter()
                .map(|row| row.iter().map(|cell| without_controls(&cell.text))),
        );
        for (position, column) in table.column_iter_mut().enumerate() {
            column.set_padding((2, 0));
            if self.figures.contains(&position) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        writeln!(f, "{}\n{}", without_controls(&self.title), table.trim_fmt())?;
        self.note
            .lines()
            .try_for_each(|line| writeln!(f, "  {}", without_controls(line)))
    }
}
