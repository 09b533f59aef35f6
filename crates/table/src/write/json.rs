//! JSON lines: one object a row.

use std::io::{self, Write};

use super::number::{Precision, push_int, push_start, time_text};
use super::{Mismatch, mismatch};
use crate::{Column, Kind, Value};

/// What precedes a value: `{"name":` or `,"name":`.
enum Key {
    Short([u8; 32], usize),
    Long(Vec<u8>),
}

pub(super) struct Json {
    keys: Vec<Key>,
    scratch: String,
}

impl Json {
    pub fn new<T>(columns: &[Column<T>]) -> Self {
        let key = |(index, column): (usize, &Column<T>)| {
            let mut text = vec![if index == 0 { b'{' } else { b',' }];
            push_string(&mut text, &column.name);
            text.push(b':');
            let mut short = [0; 32];
            match short.get_mut(..text.len()) {
                Some(start) => start.copy_from_slice(&text),
                None => return Key::Long(text),
            }
            Key::Short(short, text.len())
        };
        Self {
            keys: columns.iter().enumerate().map(key).collect(),
            scratch: String::new(),
        }
    }

    pub fn push_row<T>(
        &mut self,
        out: &mut Vec<u8>,
        columns: &[Column<T>],
        row: &T,
    ) -> io::Result<()> {
        for (column, key) in columns.iter().zip(&self.keys) {
            let value = column.get(row);
            match key {
                Key::Short(text, len) => push_start(out, text, *len),
                Key::Long(text) => out.extend_from_slice(text),
            }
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

/// Numbers and truth values, which CSV spells the same way. Says whether `value` is one.
#[inline(always)]
pub(super) fn push_bare(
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
    if push_bare(out, kind, precision, value) {
        return Ok(());
    }
    match (kind, value) {
        (_, Value::Null) | (Kind::Float, Value::Float(_)) => out.extend_from_slice(b"null"),
        (Kind::Text, _) => push_string(out, value.as_text(scratch).ok_or(Mismatch)?),
        (Kind::Time, &Value::Time(nanos)) => {
            out.push(b'"');
            out.extend_from_slice(&time_text(nanos));
            out.push(b'"');
        }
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

/// RFC 8259, section 7.
fn push_string(out: &mut Vec<u8>, text: &str) {
    let needs_escape = |byte: u8| (byte < 0x20) | (byte == b'"') | (byte == b'\\');
    out.push(b'"');
    // Without an early exit, the scan is vectorised.
    if text
        .bytes()
        .fold(false, |found, byte| found | needs_escape(byte))
    {
        for byte in text.bytes() {
            match byte {
                b'"' | b'\\' => out.extend([b'\\', byte]),
                ..0x20 => write!(out, "\\u{byte:04x}").expect("writing to memory cannot fail"),
                _ => out.push(byte),
            }
        }
    } else {
        out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
}
