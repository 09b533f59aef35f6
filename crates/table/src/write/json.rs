//! JSON lines: one object a row.
//!
//! `serde_json` writes the strings, but not whole rows: escaping each key anew for every row costs
//! `flows` 16 % more instructions on a capture of short connections.

use std::io::{self, Write};

use serde::Serializer;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};

use super::number::{Precision, push_int, time_text};
use super::{Mismatch, mismatch};
use crate::{Column, Kind, Value};

pub(super) struct Json<T> {
    columns: Vec<Column<T>>,
    /// What precedes each column's value: `{"name":` or `,"name":`.
    keys: Vec<Vec<u8>>,
    scratch: String,
}

impl<T> Json<T> {
    pub fn new(columns: &[Column<T>]) -> Self {
        let key = |(index, column): (usize, &Column<T>)| {
            let mut text = vec![if index == 0 { b'{' } else { b',' }];
            push_string(&mut text, &column.name);
            text.push(b':');
            text
        };
        Self {
            columns: columns.to_vec(),
            keys: columns.iter().enumerate().map(key).collect(),
            scratch: String::new(),
        }
    }

    pub fn push_row(&mut self, out: &mut Vec<u8>, row: &T) -> io::Result<()> {
        for (column, key) in self.columns.iter().zip(&self.keys) {
            let value = column.get(row);
            out.extend_from_slice(key);
            push_value(
                out,
                column.kind,
                column.precision,
                &value,
                &mut self.scratch,
            )
            .map_err(|_| mismatch(column))?;
        }
        out.extend_from_slice(b"}\n");
        Ok(())
    }
}

/// Writes a finite number or a boolean, which CSV spells the same way. False for any other value.
#[inline(always)]
pub(super) fn push_unquoted(
    out: &mut Vec<u8>,
    kind: Kind,
    precision: Precision,
    value: &Value,
) -> bool {
    match (kind, value) {
        (Kind::Int, &Value::Int(int)) => push_int(out, int),
        (Kind::Float, &Value::Float(float)) if float.is_finite() => precision.push(out, float),
        (Kind::Bool, Value::Bool(true)) => out.extend_from_slice(b"true"),
        (Kind::Bool, Value::Bool(false)) => out.extend_from_slice(b"false"),
        _ => return false,
    }
    true
}

#[inline(always)]
fn push_value(
    out: &mut Vec<u8>,
    kind: Kind,
    precision: Precision,
    value: &Value,
    scratch: &mut String,
) -> Result<(), Mismatch> {
    if push_unquoted(out, kind, precision, value) {
        return Ok(());
    }
    match (kind, value) {
        (_, Value::Null) | (Kind::Float, Value::Float(_)) => out.extend_from_slice(b"null"),
        (Kind::Text, _) => push_string(out, value.as_text(scratch).ok_or(Mismatch)?),
        (Kind::Time, &Value::Time(nanos)) => push_string(out, &time_text(nanos)),
        _ => push_nested(out, kind, precision, value, scratch)?,
    }
    Ok(())
}

#[inline(never)]
pub(super) fn push_nested(
    out: &mut Vec<u8>,
    kind: Kind,
    precision: Precision,
    value: &Value,
    scratch: &mut String,
) -> Result<(), Mismatch> {
    let fields = kind.item_fields();
    let [open, close] = if kind == Kind::FloatMap {
        *b"{}"
    } else {
        *b"[]"
    };
    let is_record = matches!(kind, Kind::Records(_));
    out.push(open);
    let start = out.len();
    super::each_item_field(kind, value, |index, field| {
        if out.len() > start {
            out.push(if kind == Kind::FloatMap && index == 1 {
                b':'
            } else {
                b','
            });
        }
        if is_record {
            out.extend((index == 0).then_some(b'{'));
            push_string(out, fields[index].0);
            out.push(b':');
        }
        push_value(out, fields[index].1, precision, field, scratch)?;
        out.extend((is_record && index + 1 == fields.len()).then_some(b'}'));
        Ok(())
    })?;
    out.push(close);
    Ok(())
}

fn push_string(out: &mut Vec<u8>, text: &str) {
    serde_json::Serializer::with_formatter(out, NumericEscapes)
        .serialize_str(text)
        .expect("writing to memory cannot fail");
}

/// Writes every control character as `\u00XX`, also those that have a short escape such as `\n`.
struct NumericEscapes;

impl Formatter for NumericEscapes {
    fn write_char_escape<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        let control = match escape {
            CharEscape::Backspace => 0x08,
            CharEscape::Tab => b'\t',
            CharEscape::LineFeed => b'\n',
            CharEscape::FormFeed => 0x0c,
            CharEscape::CarriageReturn => b'\r',
            other => return CompactFormatter.write_char_escape(out, other),
        };
        CompactFormatter.write_char_escape(out, CharEscape::AsciiControl(control))
    }
}
