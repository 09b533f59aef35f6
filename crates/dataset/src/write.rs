//! Adds labels to a dataset's table, which keeps its rows and gains any column that it lacks.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use whichcca_table::{AtomicFile, Row, Sheet};

use crate::{Error, Label, Result};

/// A dataset's `labels.csv`, locked against other runs.
#[derive(Debug)]
pub struct LabelWriter {
    path: PathBuf,
    /// Known once this writer has written the whole table. Before that, the table may be in a
    /// spreadsheet's dialect, and cannot be appended to.
    layout: Option<Layout>,
    _lock: File,
}

/// Where the cells of added rows go.
#[derive(Debug)]
struct Layout {
    names: Vec<String>,
    /// The table's column for each of `names`.
    places: Vec<usize>,
    width: usize,
}

impl LabelWriter {
    /// Creates the folder if need be, and takes its lock.
    pub fn open(folder: &Path) -> Result<Self> {
        let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder));
        let lock = lock.map_err(|cause| Error::dataset(folder, cause))?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => Error::dataset(folder, "another run is writing to it"),
            TryLockError::Error(cause) => Error::dataset(folder, cause),
        })?;
        if folder.join("labels.tsv").exists() {
            let problem = "it has a labels.tsv, and new labels go into labels.csv";
            return Err(Error::dataset(folder, problem));
        }
        Ok(Self {
            path: folder.join("labels.csv"),
            layout: None,
            _lock: lock,
        })
    }

    /// The table's file, which may not exist yet.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The table as it stands, if there is one.
    pub fn sheet(&self) -> Result<Option<Sheet>> {
        let has_table = self.path.metadata().is_ok_and(|file| file.len() > 0);
        let sheet = has_table.then(|| Sheet::open(&self.path, &["file", "cca"]));
        Ok(sheet.transpose()?)
    }

    /// Removes the rows for which `keep` is false.
    pub fn retain(&mut self, keep: impl Fn(Row<'_>) -> bool) -> Result<()> {
        self.layout = Some(self.rewrite(Vec::new(), keep)?);
        Ok(())
    }

    /// Appends `labels` in one write, so that readers see all or none. `conditions` names the
    /// cells of [`Label::conditions`].
    pub fn add(&mut self, conditions: &[String], labels: &[Label]) -> Result<()> {
        let rows: Vec<_> = labels.iter().map(|it| cells(it, conditions)).collect();
        let Some(first) = rows.first() else {
            return Ok(());
        };
        let mut names: Vec<String> = first.iter().map(|(name, _)| (*name).into()).collect();
        for (name, _) in rows[1..].iter().flatten() {
            if !names.iter().any(|known| known == name) {
                names.push((*name).into());
            }
        }
        let layout = match self.layout.take() {
            Some(layout) if names.iter().all(|name| layout.names.contains(name)) => layout,
            // Some labels lack a column that others have, so the columns only ever grow.
            known => {
                let earlier = known.map_or_else(Vec::new, |layout| layout.names);
                names.retain(|name| !earlier.contains(name));
                self.rewrite([earlier, names].concat(), |_| true)?
            }
        };
        let append = || -> io::Result<()> {
            let mut lines = csv::Writer::from_writer(Vec::new());
            for row in &rows {
                let mut line = vec![""; layout.width];
                for (name, &place) in layout.names.iter().zip(&layout.places) {
                    let cell = row.iter().find(|(own, _)| own == name);
                    line[place] = cell.map_or("", |(_, cell)| cell);
                }
                lines.write_record(line)?;
            }
            lines.flush()?;
            let mut file = File::options().append(true).open(&self.path)?;
            let whole = file.metadata()?.len();
            // A full disk must not leave half a row.
            file.write_all(lines.get_ref())
                .inspect_err(|_| drop(file.set_len(whole)))
        };
        append().map_err(|cause| Error::dataset(&self.path, cause))?;
        self.layout = Some(layout);
        Ok(())
    }

    /// Writes the table anew as plain CSV, with a column for each of `names`.
    fn rewrite(&self, names: Vec<String>, keep: impl Fn(Row<'_>) -> bool) -> Result<Layout> {
        let sheet = self.sheet()?;
        let (fields, mut header): (Vec<_>, Vec<&str>) =
            sheet.iter().flat_map(Sheet::fields).unzip();
        let mut places = Vec::new();
        for name in &names {
            let field = sheet.as_ref().map(|sheet| sheet.optional_field(name));
            let field = field.transpose()?.flatten();
            let place = fields.iter().position(|&it| Some(it) == field);
            places.push(place.unwrap_or_else(|| {
                header.push(name);
                header.len() - 1
            }));
        }
        let width = header.len();
        let write = || -> io::Result<()> {
            let mut table = csv::Writer::from_writer(AtomicFile::create(&self.path)?);
            table.write_record(&header)?;
            for row in sheet.iter().flat_map(Sheet::rows).filter(|&row| keep(row)) {
                let old = fields.iter().map(|&field| row.text(field));
                table.write_record(old.chain(std::iter::repeat("")).take(width))?;
            }
            let file = table.into_inner().map_err(|it| it.into_error())?;
            file.sync()?;
            file.commit()
        };
        write().map_err(|cause| Error::dataset(&self.path, cause))?;
        Ok(Layout {
            names,
            places,
            width,
        })
    }
}

/// A label's row, as each column's name and cell. A condition replaces a field of the same name.
fn cells<'a>(label: &Label, conditions: &'a [String]) -> Vec<(&'a str, String)> {
    let switch = label.switch.as_ref();
    let first = [
        ("file", Some(label.path.display().to_string())),
        ("cca", Some(label.cca.clone())),
        ("sender_port", label.sender_port.map(|it| it.to_string())),
        ("transfer", Some(label.transfer.clone())),
    ];
    let last = [
        ("switch_to", switch.map(|it| it.to.clone())),
        ("switch_at_s", switch.map(|it| it.time_s.to_string())),
        ("stack", label.stack.clone()),
        ("transport", label.transport.clone()),
        (
            "keylog",
            label.keylog.as_ref().map(|it| it.display().to_string()),
        ),
        ("variant", label.variant.clone()),
        ("cause", label.cause.clone()),
    ];
    let unless_replaced = |(name, cell): (&'a str, Option<String>)| {
        Some((name, cell?)).filter(|_| !conditions.iter().any(|it| it == name))
    };
    let given = conditions.iter().zip(&label.conditions);
    let mut cells: Vec<_> = first.into_iter().filter_map(unless_replaced).collect();
    cells.extend(given.map(|(name, cell)| (name.as_str(), cell.to_string())));
    cells.extend(last.into_iter().filter_map(unless_replaced));
    cells
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dataset, Switch};

    #[test]
    fn labels_read_back_as_written_while_the_table_gains_columns() {
        let folder = tempfile::tempdir().unwrap();
        let plain = Label {
            path: "a.pcap".into(),
            cca: "reno".into(),
            transfer: "a".into(),
            ..Label::default()
        };
        let full = Label {
            sender_port: Some(443),
            switch: Some(Switch {
                time_s: 2.5,
                to: "bbr".into(),
            }),
            stack: Some("quinn".into()),
            transport: Some("quic".into()),
            keylog: Some("a.keylog".into()),
            variant: Some("bbr1".into()),
            cause: Some("policer".into()),
            ..plain.clone()
        };
        let written = [plain.clone(), full, plain];
        let mut writer = LabelWriter::open(folder.path()).unwrap();
        for label in written.chunks(1) {
            writer.add(&[], label).unwrap();
        }
        let read = Dataset::open(folder.path()).unwrap().items;
        let bare = |label: Label| Label {
            path: "a.pcap".into(),
            keylog: label
                .keylog
                .map(|it| it.strip_prefix(&folder).unwrap().into()),
            conditions: Vec::new(),
            ..label
        };
        assert_eq!(Vec::from_iter(read.into_iter().map(bare)), written);
    }
}
