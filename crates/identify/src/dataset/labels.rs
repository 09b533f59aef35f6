//! A dataset's table of labels.

use std::path::Path;

use whichcca_table::{Field, ReadError, Row, Sheet};

use super::{Dataset, Item};
use crate::{Change, Result, algorithm};

struct Fields {
    file: Field,
    cca: Field,
    sender_port: Option<Field>,
    transfer: Option<Field>,
    switch: Option<(Field, Field)>,
    conditions: Vec<Field>,
}

pub(super) fn read(table: &Path, folder: &Path) -> Result<Dataset> {
    let sheet = Sheet::open(table, &["file", "cca"])?;
    let mut fields = Fields {
        file: sheet.field("file")?,
        cca: sheet.field("cca")?,
        sender_port: sheet.optional_field("sender_port")?,
        transfer: sheet.optional_field("transfer")?,
        switch: sheet
            .optional_field("switch_to")?
            .zip(sheet.optional_field("switch_at_s")?),
        conditions: Vec::new(),
    };
    let mut dataset = Dataset::default();
    let taken = [
        Some(fields.file),
        Some(fields.cca),
        fields.sender_port,
        fields.transfer,
    ];
    for (field, name) in sheet
        .fields()
        .filter(|&(field, _)| !taken.contains(&Some(field)))
    {
        fields.conditions.push(field);
        dataset.conditions.push(name.to_owned());
    }
    for row in sheet.rows() {
        match item(row, &fields, folder) {
            Ok(item) => dataset.items.push(item),
            Err(problem) => dataset.problems.push(problem.into()),
        }
    }
    Ok(dataset)
}

fn item(row: Row<'_>, fields: &Fields, folder: &Path) -> std::result::Result<Item, ReadError> {
    let filled = |field: Field| Some(row.text(field)).filter(|text| !text.is_empty());
    let needed = |field: Field| filled(field).ok_or_else(|| row.error(field, "is empty"));
    let file = needed(fields.file)?;
    let cca = algorithm::normalize(needed(fields.cca)?);
    let mut switch = None;
    if let Some((to, at)) = fields.switch
        && let Some(to) = filled(to).map(algorithm::normalize).filter(|to| *to != cca)
    {
        let time_s = row
            .number(at)?
            .ok_or_else(|| row.error(at, "is empty, though switch_to is not"))?;
        switch = Some(Change {
            time_s,
            verdict: to,
        });
    }
    Ok(Item {
        // A table written on Windows sets off folders with backslashes.
        path: folder.join(file.replace('\\', "/")),
        cca,
        sender_port: fields
            .sender_port
            .map(|port| row.integer(port))
            .transpose()?
            .flatten(),
        transfer: fields.transfer.and_then(filled).unwrap_or(file).to_owned(),
        switch,
        conditions: fields
            .conditions
            .iter()
            .map(|&field| row.text(field).into())
            .collect(),
    })
}
