//! Reads a dataset's table of labels.

use std::path::Path;

use whichcca_table::{Field, ReadError, Row, Sheet};

use crate::{Dataset, Label, Result, Switch, algorithm};

struct Fields {
    file: Field,
    cca: Field,
    sender_port: Option<Field>,
    transfer: Option<Field>,
    switch: Option<(Field, Field)>,
    stack: Option<Field>,
    transport: Option<Field>,
    keylog: Option<Field>,
    variant: Option<Field>,
    cause: Option<Field>,
    conditions: Vec<Field>,
}

/// Reads the labels in the file `table`, whose paths start from `folder`.
pub(crate) fn table(table: &Path, folder: &Path) -> Result<Dataset> {
    let sheet = Sheet::open(table, &["file", "cca"])?;
    let mut fields = Fields {
        file: sheet.field("file")?,
        cca: sheet.field("cca")?,
        sender_port: sheet.optional_field("sender_port")?,
        transfer: sheet.optional_field("transfer")?,
        switch: sheet
            .optional_field("switch_to")?
            .zip(sheet.optional_field("switch_at_s")?),
        stack: sheet.optional_field("stack")?,
        transport: sheet.optional_field("transport")?,
        keylog: sheet.optional_field("keylog")?,
        variant: sheet.optional_field("variant")?,
        cause: sheet.optional_field("cause")?,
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
        match label(row, &fields, folder) {
            Ok(label) => dataset.items.push(label),
            Err(problem) => dataset.problems.push(problem.into()),
        }
    }
    Ok(dataset)
}

/// A condition's cell as written. A number with a comma, such as `2,5`, is rewritten as `2.5`.
fn condition(row: Row<'_>, field: Field) -> Box<str> {
    let text = row.text(field);
    let number = text.contains(',').then(|| row.number(field).ok().flatten());
    number
        .flatten()
        .map_or_else(|| text.into(), |it| it.to_string().into())
}

fn label(row: Row<'_>, fields: &Fields, folder: &Path) -> std::result::Result<Label, ReadError> {
    let filled = |field: Field| Some(row.text(field)).filter(|text| !text.is_empty());
    let needed = |field: Field| filled(field).ok_or_else(|| row.error(field, "is empty"));
    let word = |field: Option<Field>| field.and_then(filled).map(str::to_lowercase);
    // A table written on Windows has backslashes in its paths.
    let locate = |file: &str| folder.join(file.replace('\\', "/"));
    let file = needed(fields.file)?;
    let cca = algorithm::normalize(needed(fields.cca)?);
    let mut switch = None;
    if let Some((to, at)) = fields.switch
        && let Some(to) = filled(to).map(algorithm::normalize).filter(|to| *to != cca)
    {
        let time_s = row
            .number(at)?
            .ok_or_else(|| row.error(at, "is empty, though switch_to is not"))?;
        switch = Some(Switch { time_s, to });
    }
    Ok(Label {
        path: locate(file),
        cca,
        sender_port: fields
            .sender_port
            .map(|port| row.integer(port))
            .transpose()?
            .flatten(),
        transfer: fields.transfer.and_then(filled).unwrap_or(file).to_owned(),
        switch,
        stack: word(fields.stack),
        transport: word(fields.transport),
        keylog: fields.keylog.and_then(filled).map(locate),
        variant: word(fields.variant),
        cause: word(fields.cause),
        conditions: fields
            .conditions
            .iter()
            .map(|&field| condition(row, field))
            .collect(),
    })
}
