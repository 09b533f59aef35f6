//! CSV (RFC 4180, with Unix line ends). A null is an empty cell, and a nested cell is its JSON.

use std::io;

use super::json::{push_bare, push_nested};
use super::number::time_text;
use super::{Mismatch, mismatch};
use crate::{Column, Kind, Value};

#[derive(Default)]
pub(super) struct Csv {
    scratch: String,
    nested: Vec<u8>,
}

impl Csv {
    pub fn push_header<T>(out: &mut Vec<u8>, columns: &[Column<T>]) {
        for column in columns {
            push_text(out, column.name.as_bytes());
            out.push(b',');
        }
        end_line(out);
    }

    pub fn push_row<T>(
        &mut self,
        out: &mut Vec<u8>,
        columns: &[Column<T>],
        row: &T,
    ) -> io::Result<()> {
        let start = out.len();
        for column in columns {
            self.push_cell(out, column, &column.get(row))
                .map_err(|_| mismatch(column))?;
            out.push(b',');
        }
        if out.len() == start + 1 {
            // Readers skip an empty line.
            out.splice(start..start, *b"\"\"");
        }
        end_line(out);
        Ok(())
    }

    #[inline(always)]
    fn push_cell<T>(
        &mut self,
        out: &mut Vec<u8>,
        column: &Column<T>,
        value: &Value,
    ) -> Result<(), Mismatch> {
        if push_bare(out, column.kind, column.precision, value) {
            return Ok(());
        }
        match (column.kind, value) {
            (_, Value::Null) | (Kind::Float, Value::Float(_)) => {}
            (Kind::Text, _) => push_text(
                out,
                value.as_text(&mut self.scratch).ok_or(Mismatch)?.as_bytes(),
            ),
            (Kind::Time, &Value::Time(nanos)) => out.extend_from_slice(&time_text(nanos)),
            (kind, _) => {
                self.nested.clear();
                push_nested(
                    &mut self.nested,
                    kind,
                    column.precision,
                    value,
                    &mut self.scratch,
                )?;
                push_text(out, &self.nested);
            }
        }
        Ok(())
    }
}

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
    if !text
        .iter()
        .fold(is_formula, |found, &byte| found | is_special(byte))
    {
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
