//! Opens a dataset's folder, finds the transfers that it holds, and adds more.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use whichcca_dataset::LabelWriter;
use whichcca_table::AtomicFile;

use super::rows::{defaults, label, settings};
use super::{Outcome, Recording, Tap};
use crate::Transfer;

const VERSION: u32 = 1;

/// The contents of `dataset.toml`.
#[derive(PartialEq, Serialize, Deserialize)]
struct Manifest {
    version: u32,
    #[serde(flatten)]
    recording: Recording,
}

/// A dataset open for adding transfers. A transfer is part of it once `labels.csv` lists it.
pub struct Dataset {
    labels: LabelWriter,
    taps: BTreeSet<Tap>,
    done: HashSet<String>,
}

/// Cuts off the half-written row that a crash can leave at the end of a table.
fn cut_unfinished_row(table: &Path) -> Result<()> {
    const UTF_16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];
    let Ok(bytes) = fs::read(table) else {
        return Ok(());
    };
    // Only a spreadsheet writes UTF-16, in which a single byte does not end a line.
    if !UTF_16_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
        let last_line_end = bytes.iter().rposition(|byte| b"\r\n".contains(byte));
        let length = last_line_end.map_or(0, |end| end + 1) as u64;
        File::options().write(true).open(table)?.set_len(length)?;
    }
    Ok(())
}

/// The transfers that have a row for each tap. A crash can leave the last transfer with fewer rows,
/// which are removed.
fn whole_transfers(labels: &mut LabelWriter, taps: usize) -> Result<HashSet<String>> {
    cut_unfinished_row(labels.path())?;
    let Some(sheet) = labels.sheet()? else {
        return Ok(HashSet::new());
    };
    let transfer = sheet.field("transfer")?;
    let mut names: Vec<_> = sheet.rows().map(|row| row.text(transfer)).collect();
    if let Some(&last) = names.last()
        && names.iter().filter(|&&name| name == last).count() < taps
    {
        labels.retain(|row| row.text(transfer) != last)?;
        names.retain(|&name| name != last);
    }
    Ok(names.into_iter().map(String::from).collect())
}

impl Dataset {
    /// Creates the folder, or opens it to go on where an earlier run stopped.
    pub fn open(folder: &Path, recording: &Recording) -> Result<Self> {
        let mut labels = LabelWriter::open(folder)?;
        let manifest_path = folder.join("dataset.toml");
        let manifest = Manifest {
            version: VERSION,
            recording: recording.clone(),
        };
        if manifest_path.exists() {
            let text = fs::read_to_string(&manifest_path)?;
            ensure!(
                toml::from_str::<Manifest>(&text).context("dataset.toml")? == manifest,
                "it was made with other settings: {}",
                text.trim().replace('\n', ", ")
            );
        } else {
            ensure!(
                !labels.path().exists(),
                "it has a labels.csv that the lab did not write"
            );
            AtomicFile::write(manifest_path, toml::to_string(&manifest)?)?;
        }
        let done = whole_transfers(&mut labels, recording.taps.len())?;
        Ok(Self {
            labels,
            taps: manifest.recording.taps,
            done,
        })
    }

    /// Whether the transfer is in the dataset already.
    pub fn contains(&self, transfer: &Transfer) -> bool {
        self.done.contains(&transfer.name)
    }

    /// Refuses transfers that the dataset lists under other conditions, as it does after their
    /// scenario was edited. They would otherwise pass for done.
    pub fn check(&self, transfers: &[Transfer]) -> Result<()> {
        let Some(sheet) = self.labels.sheet()? else {
            return Ok(());
        };
        let mut wanted: HashMap<_, _> = transfers.iter().map(|it| (&*it.name, it)).collect();
        let columns: HashMap<_, _> = sheet.fields().map(|(field, name)| (name, field)).collect();
        let (name, defaults) = (sheet.field("transfer")?, defaults()?);
        for row in sheet.rows() {
            let Some(transfer) = wanted.remove(row.text(name)) else {
                continue;
            };
            let mut edits = Vec::new();
            for (column, now) in settings(transfer)? {
                let field = columns
                    .get(&*column)
                    .filter(|&&it| !row.text(it).is_empty());
                let default = defaults.get(&column).map_or("", |it| it);
                let then = field.map_or(default, |&it| row.text(it));
                let number = field.and_then(|&it| row.number(it).ok().flatten());
                if !then.eq_ignore_ascii_case(&now) && number.is_none_or(|it| now.parse() != Ok(it))
                {
                    edits.push(format!("{column} was {then:?} and is now {now:?}"));
                }
            }
            ensure!(
                edits.is_empty(),
                "it holds {} from another scenario ({}); use another folder or --seed",
                transfer.name,
                edits.join(", ")
            );
        }
        Ok(())
    }

    /// Lists a transfer whose files are in place.
    pub fn add(&mut self, transfer: &Transfer, outcome: &Outcome) -> Result<()> {
        let labels = self.taps.iter().map(|&tap| label(transfer, tap, outcome));
        let (mut names, labels): (Vec<_>, Vec<_>) = labels.collect::<Result<_>>()?;
        self.labels.add(&names.pop().unwrap_or_default(), &labels)?;
        self.done.insert(transfer.name.clone());
        Ok(())
    }
}
