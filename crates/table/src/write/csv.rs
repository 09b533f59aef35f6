//! CSV (RFC 4180, with Unix line ends). A null is an empty cell, and a nested cell is its JSON.
//!
//! The `csv` crate's writer cannot be told to quote one cell, as the guard against formulas needs.

use std::io;

use super::json::{push_nested, push_unquoted};
use super::number::time_text;
use super::{Mismatch, mismatch};
use crate::{Column, Kind, Value};

pub(super) struct Csv<T> {
    columns: Vec<Column<T>>,
    scratch: String,
    /// The JSON of a nested cell.
    nested: Vec<u8>,
}

impl<T> Csv<T> {
    /// Writes the header.
    pub fn start(out: &mut Vec<u8>, columns: &[Column<T>]) -> Self {
        for column in columns {
            push_text(out, column.name.as_bytes());
            out.push(b',');
        }
        end_line(out);
        Self {
            columns: columns.to_vec(),
            scratch: String::new(),
            nested: Vec::new(),
        }
    }

    pub fn push_row(&mut self, out: &mut Vec<u8>, row: &T) -> io::Result<()> {
        let start = out.len();
        for column in &self.columns {
            let value = column.get(row);
            push_cell(out, column, &value, &mut self.scratch, &mut self.nested)
                .map_err(|_| mismatch(column))?;
            out.push(b',');
        }
        if out.len() == start + 1 {
            // A lone empty cell is quoted, since readers skip an empty line.
            out.splice(start..start, *b"\"\"");
        }
        end_line(out);
        Ok(())
    }
}

#[inline(always)]
fn push_cell<T>(
    out: &mut Vec<u8>,
    column: &Column<T>,
    value: &Value,
    scratch: &mut String,
    nested: &mut Vec<u8>,
) -> Result<(), Mismatch> {
    if push_unquoted(out, column.kind, column.precision, value) {
        return Ok(());
    }
    match (column.kind, value) {
        (_, Value::Null) | (Kind::Float, Value::Float(_)) => {}
        (Kind::Text, _) => push_text(out, value.as_text(scratch).ok_or(Mismatch)?.as_bytes()),
        (Kind::Time, &Value::Time(nanos)) => out.extend_from_slice(time_text(nanos).as_bytes()),
        (kind, _) => {
            nested.clear();
            push_nested(nested, kind, column.precision, value, scratch)?;
            push_text(out, nested);
        }
    }
    Ok(())
}

/// Replaces the comma after the last cell.
#[inline]
fn end_line(out: &mut Vec<u8>) {
    out.pop();
    out.push(b'\n');
}

/// Whether a spreadsheet would run `text`. A lone sign, such as `-` for a file, is safe.
pub(crate) fn looks_like_formula(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', _, ..])
}

fn push_text(out: &mut Vec<u8>, text: &[u8]) {
    let is_formula = looks_like_formula(text);
    // A spreadsheet may split at semicolons or tabs too, and find a formula after one.
    let is_special = |byte: u8| (byte < 0x20) | (byte == b'"') | (byte == b',') | (byte == b';');
    // Without an early exit the scan is vectorised, which spares `flows` 2 % of its instructions on
    // short connections.
    let needs_quotes = (text.iter()).fold(is_formula, |found, &byte| found | is_special(byte));
    if !needs_quotes {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    out.extend(is_formula.then_some(b'\''));
    for part in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(part);
        out.extend(part.ends_with(b"\"").then_some(b'"'));
    }
    out.push(b'"');
}
