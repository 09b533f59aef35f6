//! Reads a table as a person, a spreadsheet or pandas saved it.

mod header;
mod number;
mod row;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use self::header::{Header, same_name};
use self::number::Parsed;
pub use self::row::Row;
use crate::write::csv::looks_like_formula;

/// The largest file that is read. All of it is kept in memory.
pub const MAX_SHEET_BYTES: usize = 1 << 30;
/// The most lines above the header.
pub const MAX_TITLE_LINES: usize = 100;
/// The most columns, as in Excel.
pub const MAX_COLUMNS: usize = 1 << 14;

/// Why a table or a cell could not be read.
#[derive(Debug, thiserror::Error)]
pub struct ReadError {
    /// The file's name.
    pub file: String,
    /// The line, counted from 1, if the fault has one.
    pub line: Option<usize>,
    /// What is wrong.
    pub problem: String,
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.file, self.problem),
            None => write!(f, "{}: {}", self.file, self.problem),
        }
    }
}

/// A column of the [`Sheet`] that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field(usize);

#[derive(Debug)]
struct RowSpan {
    line: u32,
    /// Indices into `Sheet::cell_ends`.
    cells: Range<u32>,
}

/// Which decimal marks some cell of a table shows beyond doubt.
#[derive(Clone, Copy, Debug)]
struct DecimalMarks {
    point: bool,
    comma: bool,
}

/// A table of text cells under a header.
///
/// Titles above the header, empty rows, comment lines and repeats of the header are left out.
#[derive(Debug, Default)]
pub struct Sheet {
    file: String,
    header_line: usize,
    names: Vec<String>,
    /// Every cell's text, end to end.
    text: String,
    cell_ends: Vec<u32>,
    rows: Vec<RowSpan>,
    decimal_marks: OnceLock<DecimalMarks>,
}

impl Sheet {
    /// Reads a file. Its header is the first row that has all the `required` names.
    pub fn open(path: impl AsRef<Path>, required: &[&str]) -> Result<Self, ReadError> {
        let sheet = Self {
            file: path.as_ref().display().to_string(),
            ..Self::default()
        };
        let unreadable = |cause: std::io::Error| sheet.error(None, cause.to_string());
        let file = File::open(path).map_err(unreadable)?;
        sheet.check_size(file.metadata().map_err(unreadable)?.len())?;
        let mut bytes = Vec::new();
        file.take(MAX_SHEET_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        Self::parse(&sheet.file, &bytes, required)
    }

    /// Reads UTF-8, or UTF-16 with a byte-order mark. Errors call it `name`.
    pub fn parse(name: &str, bytes: &[u8], required: &[&str]) -> Result<Self, ReadError> {
        let mut sheet = Self {
            file: name.into(),
            ..Self::default()
        };
        sheet.check_size(bytes.len() as u64)?;
        let (mut text, _, _) = encoding_rs::UTF_8.decode(bytes);
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let header = header::find(&text, required)
            .ok_or_else(|| sheet.error(None, "the table is empty".into()))?;
        sheet.header_line = 1 + count_lines(&text.as_bytes()[..header.offset]);
        sheet.check_header(&header, text.contains('\0'))?;
        sheet.names = header.names;
        for name in required {
            sheet.field(name)?;
        }
        sheet.read_rows(&text.as_bytes()[header.offset..], header.separator)?;
        Ok(sheet)
    }

    /// The column `name`, whatever its letter case, spacing and punctuation.
    pub fn field(&self, name: &str) -> Result<Field, ReadError> {
        let missing = || self.error(Some(self.header_line), format!("no column `{name}`"));
        self.optional_field(name)?.ok_or_else(missing)
    }

    /// The column `name`, if there is one. Two are an error.
    pub fn optional_field(&self, name: &str) -> Result<Option<Field>, ReadError> {
        let mut found = self.fields().filter(|(_, it)| same_name(it, name));
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(self.error(
                Some(self.header_line),
                format!("two columns are named `{name}`"),
            )),
            (first, None) => Ok(first.map(|(field, _)| field)),
        }
    }

    /// The columns and their names as written, but for nameless ones such as pandas' index.
    pub fn fields(&self) -> impl Iterator<Item = (Field, &str)> {
        let all = self
            .names
            .iter()
            .enumerate()
            .map(|(index, name)| (Field(index), name.as_str()));
        all.filter(|(_, name)| !name.is_empty() && !name.starts_with("Unnamed: "))
    }

    /// The rows under the header.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.rows.len()).map(|index| Row { sheet: self, index })
    }

    fn check_size(&self, len: u64) -> Result<(), ReadError> {
        if len > MAX_SHEET_BYTES as u64 {
            return Err(self.error(
                None,
                format!("a table may have at most {} MiB", MAX_SHEET_BYTES >> 20),
            ));
        }
        Ok(())
    }

    fn check_header(&self, header: &Header, is_binary: bool) -> Result<(), ReadError> {
        let problem = if header.names.len() > MAX_COLUMNS {
            format!("a table may have at most {MAX_COLUMNS} columns")
        } else if header.missing.is_empty() {
            return Ok(());
        } else if is_binary {
            return Err(self.error(None, "not a text table; save it as CSV in UTF-8".into()));
        } else {
            let (missing, found) = (
                header.missing.join("`, `"),
                excerpt(&header.names.join(", ")),
            );
            format!("no header row has the column `{missing}`; the closest is {found}")
        };
        Err(self.error(Some(self.header_line), problem))
    }

    /// Reads `text`, which starts with the header.
    fn read_rows(&mut self, text: &[u8], separator: u8) -> Result<(), ReadError> {
        let mut records = header::records(text, separator);
        let mut record = csv::StringRecord::new();
        let (mut line, mut counted) = (self.header_line, 0);
        while records
            .read_record(&mut record)
            .map_err(|error| self.error(Some(line), error.to_string()))?
        {
            // A record's position is that of the empty lines before it.
            let position = record
                .position()
                .map_or(0, |position| position.byte() as usize);
            let start = position
                + text[position..]
                    .iter()
                    .take_while(|&&byte| byte == b'\n')
                    .count();
            line += count_lines(&text[counted..start]);
            counted = start;
            let raw = &text[start..records.position().byte() as usize];
            if record.as_slice().contains('\n')
                && raw.iter().filter(|&&byte| byte == b'"').count() % 2 == 1
            {
                return Err(self.error(Some(line), "a quote is opened and never closed".into()));
            }
            self.add_row(&record, line)?;
        }
        Ok(())
    }

    fn add_row(&mut self, record: &csv::StringRecord, line: usize) -> Result<(), ReadError> {
        let cells = || record.iter().map(clean);
        let width = record.len() - cells().rev().take_while(|cell| cell.is_empty()).count();
        let is_comment = width == 1 && (record[0].starts_with('#') || record[0].starts_with("```"));
        let is_header = cells()
            .chain(std::iter::repeat(""))
            .zip(&self.names)
            .all(|(cell, name)| cell == name);
        if width == 0 || is_comment || is_header {
            return Ok(());
        }
        if width > self.names.len() {
            let problem = format!(
                "{width} cells under a header of {}; put quotes around a cell that holds the separator",
                self.names.len()
            );
            return Err(self.error(Some(line), problem));
        }
        let start = self.cell_ends.len() as u32;
        for cell in cells().take(width) {
            self.text.push_str(cell);
            self.cell_ends.push(self.text.len() as u32);
        }
        self.rows.push(RowSpan {
            line: line as u32,
            cells: start..start + width as u32,
        });
        Ok(())
    }

    fn cell(&self, index: usize) -> &str {
        let start = index
            .checked_sub(1)
            .map_or(0, |before| self.cell_ends[before]);
        &self.text[start as usize..self.cell_ends[index] as usize]
    }

    fn decimal_marks(&self) -> DecimalMarks {
        let is_shown = |mark: char| {
            let cells = (0..self.cell_ends.len()).map(|index| self.cell(index));
            let mut numbers = cells.filter(|cell| cell.contains(mark)).map(number::parse);
            numbers.any(|number| matches!(number, Parsed::Plain(_, shown) if shown == Some(mark)))
        };
        *self.decimal_marks.get_or_init(|| DecimalMarks {
            point: is_shown('.'),
            comma: is_shown(','),
        })
    }

    fn error(&self, line: Option<usize>, problem: String) -> ReadError {
        ReadError {
            file: self.file.clone(),
            line,
            problem,
        }
    }
}

fn count_lines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

/// A cell without padding, quotes that followed a space, or the guard against formulas.
fn clean(cell: &str) -> &str {
    let trimmed = cell.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}')
    });
    let unquoted = trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let cell = unquoted
        .filter(|_| cell.starts_with(' '))
        .unwrap_or(trimmed);
    cell.strip_prefix('\'')
        .filter(|rest| looks_like_formula(rest.as_bytes()))
        .unwrap_or(cell)
}

/// Users' text for a message: quoted, escaped and of bounded length.
fn excerpt(text: &str) -> String {
    let end = text.floor_char_boundary(120);
    format!(
        "{:?}{}",
        &text[..end],
        if end < text.len() { "..." } else { "" }
    )
}

/// Whether `path` is named like a table that [`Sheet`] reads.
pub fn is_table(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        ["csv", "tsv"]
            .iter()
            .any(|table| ending.eq_ignore_ascii_case(table))
    })
}
