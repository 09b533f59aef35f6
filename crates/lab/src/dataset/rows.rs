//! A transfer as rows of `labels.csv`.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::Serialize;
use whichcca_dataset::Label;

use super::{Outcome, Tap};
use crate::Transfer;
use crate::scenario::Conditions;

/// The columns of `labels.csv` that say where a capture comes from.
#[derive(Serialize)]
struct Origin<'a> {
    suite: &'a str,
    tap: Tap,
    algorithm: &'a str,
    parameters: &'a str,
}

/// The name and the text of each field of `value`, as a table has them.
fn cells(value: impl Serialize) -> Result<(Vec<String>, Vec<Box<str>>)> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.serialize(value)?;
    let text = table.into_inner()?;
    let mut table = csv::Reader::from_reader(&text[..]);
    let names = table.headers()?.iter().map(String::from).collect();
    let row = table.records().next().context("a row is missing")??;
    Ok((names, row.iter().map(Box::from).collect()))
}

/// The column names of a capture's conditions, and its label.
pub(super) fn label(
    transfer: &Transfer,
    tap: Tap,
    outcome: &Outcome,
) -> Result<(Vec<String>, Label)> {
    let parameters = transfer.parameters.iter();
    let parameters: Vec<_> = parameters
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    let origin = Origin {
        suite: &transfer.suite,
        tap,
        algorithm: &transfer.algorithm,
        parameters: &parameters.join(" "),
    };
    let (names, conditions) = cells((origin, outcome, &transfer.conditions))?;
    let is_quic = transfer.stack.is_quic();
    let label = Label {
        path: transfer.capture_file(tap).into(),
        cca: transfer.label.clone(),
        transfer: transfer.name.clone(),
        stack: Some(transfer.stack.as_str().into()),
        transport: Some(if is_quic { "quic" } else { "tcp" }.into()),
        keylog: is_quic.then(|| transfer.keylog_file().into()),
        variant: transfer.variant().map(String::from),
        conditions,
        ..Label::default()
    };
    Ok((names, label))
}

/// The cells of a transfer's rows that its scenario decides, by column.
pub(super) fn settings(transfer: &Transfer) -> Result<Vec<(String, Box<str>)>> {
    let (measured, _) = cells(Outcome::default())?;
    let (names, label) = label(transfer, Tap::Sender, &Outcome::default())?;
    let cells = names.into_iter().zip(label.conditions);
    let mut settings: Vec<_> = cells
        .filter(|(name, _)| name != "tap" && !measured.contains(name))
        .collect();
    settings.push(("cca".into(), label.cca.into()));
    settings.extend(label.stack.map(|stack| ("stack".into(), stack.into())));
    Ok(settings)
}

/// The value of each column that a table from an earlier release may lack.
pub(super) fn defaults() -> Result<HashMap<String, Box<str>>> {
    let (names, cells) = cells(Conditions::default())?;
    let stack = ("stack".into(), "linux".into());
    Ok(names.into_iter().zip(cells).chain([stack]).collect())
}
