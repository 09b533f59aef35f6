//! The folder that captures and their labels are added to.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use whichcca_table::{AtomicFile, Sheet};

const LABELS: &str = "labels.csv";
const COLUMNS: [&str; 7] = [
    "file",
    "cca",
    "sender_port",
    "transfer",
    "tap",
    "time",
    "bytes",
];

/// A dataset's folder, locked against other runs.
pub(crate) struct Dataset {
    folder: PathBuf,
    _lock: File,
}

/// A confirmed transfer.
pub(crate) struct Entry<'a> {
    pub time: chrono::DateTime<chrono::Utc>,
    pub cca: &'a str,
    pub sender_port: u16,
    pub bytes: u64,
    pub capture: &'a [u8],
}

impl Dataset {
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let lock = File::open(folder)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another collect is using this folder"),
            result => result?,
        }
        ensure!(
            !folder.join("labels.tsv").exists(),
            "it has a labels.tsv, and collect adds to {LABELS}"
        );
        let dataset = Self {
            folder: folder.to_owned(),
            _lock: lock,
        };
        dataset.labels()?;
        Ok(dataset)
    }

    /// The header and the rows so far, with the user's own columns, and where each of ours is.
    fn labels(&self) -> Result<(Vec<Vec<String>>, Vec<usize>)> {
        let path = self.folder.join(LABELS);
        if !path.exists() {
            return Ok((
                vec![COLUMNS.map(String::from).into()],
                (0..COLUMNS.len()).collect(),
            ));
        }
        let sheet = Sheet::open(&path, &COLUMNS[..2])?;
        let (fields, mut header): (Vec<_>, Vec<_>) = sheet
            .fields()
            .map(|(field, name)| (field, name.to_owned()))
            .unzip();
        let mut places = Vec::new();
        for name in COLUMNS {
            let field = sheet.optional_field(name)?;
            let place = fields.iter().position(|&it| Some(it) == field);
            places.push(place.unwrap_or_else(|| {
                header.push(name.to_owned());
                header.len() - 1
            }));
        }
        let rows = sheet.rows().map(|row| {
            fields
                .iter()
                .map(|&field| row.text(field).to_owned())
                .collect()
        });
        Ok(([header].into_iter().chain(rows).collect(), places))
    }

    /// Writes the capture, then its label. Gives the capture's path.
    pub fn add(&self, entry: &Entry<'_>) -> Result<PathBuf> {
        let transfer = format!("{}-{}", entry.time.format("%Y%m%dT%H%M%S%.3fZ"), entry.cca);
        let file = format!("{transfer}.pcap");
        let cells: [_; COLUMNS.len()] = [
            file.clone(),
            entry.cca.to_owned(),
            entry.sender_port.to_string(),
            transfer,
            "receiver".to_owned(),
            entry.time.format("%FT%TZ").to_string(),
            entry.bytes.to_string(),
        ];
        let (mut rows, places) = self.labels()?;
        let width = rows[0].len();
        let mut added = vec![String::new(); width];
        for (place, cell) in places.into_iter().zip(cells) {
            added[place] = cell;
        }
        rows.push(added);
        let mut labels = csv::Writer::from_writer(Vec::new());
        for mut row in rows {
            row.resize(width, String::new());
            labels.write_record(row)?;
        }
        let path = self.write(&file, entry.capture)?;
        self.write(LABELS, &labels.into_inner()?)?;
        Ok(path)
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(name);
        let write = || {
            let mut file = AtomicFile::create(&path)?;
            file.write_all(bytes)?;
            file.commit()
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_saved_from_a_spreadsheet_keep_their_rows_and_columns() {
        let folder = tempfile::tempdir().unwrap();
        let labels = folder.path().join(LABELS);
        fs::write(
            &labels,
            "\u{feff}Note;CCA;File\r\nrain, wind;reno;old.pcap\r\n",
        )
        .unwrap();
        let entry = Entry {
            time: chrono::DateTime::UNIX_EPOCH,
            cca: "bbr",
            sender_port: 80,
            bytes: 5,
            capture: b"packets",
        };
        let path = Dataset::open(folder.path()).unwrap().add(&entry).unwrap();
        assert_eq!(fs::read(path).unwrap(), b"packets");
        assert_eq!(
            fs::read_to_string(labels).unwrap(),
            "Note,CCA,File,sender_port,transfer,tap,time,bytes\n\
             \"rain, wind\",reno,old.pcap,,,,,\n\
             ,bbr,19700101T000000.000Z-bbr.pcap,80,19700101T000000.000Z-bbr,receiver,1970-01-01T00:00:00Z,5\n"
        );
    }

    #[test]
    fn a_folder_takes_one_run_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let first = Dataset::open(folder.path()).unwrap();
        let refusal = Dataset::open(folder.path()).err().unwrap();
        assert_eq!(refusal.to_string(), "another collect is using this folder");
        drop(first);
        assert!(Dataset::open(folder.path()).is_ok());
    }
}
