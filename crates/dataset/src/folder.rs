//! Finds the labels of a folder, in its table or in its files' names.

use std::path::{Path, PathBuf};

use whichcca_table::is_table;

use crate::{Error, Label, Result, algorithm, read};

/// Labelled captures.
#[derive(Debug, Default)]
pub struct Dataset {
    /// One label for each capture, in the order of the table or of the file names.
    pub items: Vec<Label>,
    /// The names of the label table's columns, but for `file`, `cca`, `sender_port` and `transfer`.
    pub conditions: Vec<String>,
    /// Files and rows that were left out, and why.
    pub problems: Vec<Error>,
}

impl Dataset {
    /// Reads the folder's `labels.csv` or `labels.tsv`, or else labels each file by its name.
    pub fn open(folder: &Path) -> Result<Self> {
        let entries = std::fs::read_dir(folder).map_err(|cause| {
            Error::dataset(folder, format!("cannot list the dataset's folder: {cause}"))
        })?;
        let is_labels = |path: &PathBuf| {
            is_table(path)
                && path
                    .file_stem()
                    .is_some_and(|stem| stem.eq_ignore_ascii_case("labels"))
        };
        let tables: Vec<_> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(is_labels)
            .collect();
        let mut dataset = match tables.as_slice() {
            [] => Self::by_file_names(folder),
            [table] => read::table(table, folder)?,
            _ => {
                return Err(Error::dataset(
                    folder,
                    "it has several tables of labels; keep one",
                ));
            }
        };
        if dataset.items.is_empty() {
            let hint = "no labelled captures: add a labels.csv with the columns file and cca, or put the algorithm in each file's name";
            return Err(if tables.is_empty() || dataset.problems.is_empty() {
                Error::dataset(folder, hint)
            } else {
                dataset.problems.remove(0)
            });
        }
        Ok(dataset)
    }

    /// Several folders as one dataset, with the conditions of all. A folder named twice counts once.
    pub fn open_all(folders: &[PathBuf]) -> Result<Self> {
        let (mut all, mut seen) = (Self::default(), std::collections::HashSet::new());
        for folder in folders {
            let dataset = Self::open(folder)?;
            if seen.insert(folder.canonicalize().unwrap_or_else(|_| folder.clone())) {
                all.append(dataset);
            }
        }
        Ok(all)
    }

    fn append(&mut self, other: Self) {
        for name in &other.conditions {
            if self.column(name).is_none() {
                self.conditions.push(name.clone());
            }
        }
        for item in &mut self.items {
            item.conditions.resize(self.conditions.len(), "".into());
        }
        let columns: Vec<_> = self
            .conditions
            .iter()
            .map(|name| other.column(name))
            .collect();
        for mut item in other.items {
            let cell = |column: &Option<usize>| {
                column
                    .map(|at| item.conditions[at].clone())
                    .unwrap_or_default()
            };
            item.conditions = columns.iter().map(cell).collect();
            self.items.push(item);
        }
        self.problems.extend(other.problems);
    }

    /// Labels each file by the algorithm in its name, or else in the nearest folder's name.
    fn by_file_names(folder: &Path) -> Self {
        let found = whichcca_capture::expand(folder);
        let mut dataset = Self::default();
        dataset.problems.extend(
            found
                .errors
                .iter()
                .map(|(path, cause)| Error::dataset(path, cause)),
        );
        // Tables of features count only in a folder without captures. Beside captures they were most
        // likely made from them, and would put one transfer on both sides of a split.
        let files = if found.files.is_empty() {
            found
                .left_out
                .into_iter()
                .filter(|path| is_table(path))
                .collect()
        } else {
            found.files
        };
        for path in files {
            let parts = path.strip_prefix(folder).unwrap_or(&path).iter().rev();
            let mut names = parts.map(|part| algorithm::named_in(&part.to_string_lossy()));
            match names.find(|names| !names.is_empty()).as_deref() {
                Some([cca]) => dataset.items.push(Label {
                    cca: (*cca).to_owned(),
                    transfer: path.display().to_string(),
                    path,
                    ..Label::default()
                }),
                Some(several) => dataset.problems.push(Error::dataset(
                    &path,
                    format!("its name has several algorithms: {}", several.join(", ")),
                )),
                None => dataset
                    .problems
                    .push(Error::dataset(&path, "its name has no algorithm")),
            }
        }
        dataset
    }
}
