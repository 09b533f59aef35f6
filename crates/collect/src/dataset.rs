//! The folder that captures and their labels are added to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use whichcca_dataset::{Label, LabelWriter};
use whichcca_table::AtomicFile;

/// A dataset's folder, locked against other runs.
pub(crate) struct Dataset {
    folder: PathBuf,
    labels: LabelWriter,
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
        let labels = LabelWriter::open(folder)?;
        // A table that cannot be added to must show before the first transfer.
        labels.sheet()?;
        let folder = folder.to_owned();
        Ok(Self { folder, labels })
    }

    /// Writes the capture, then its label. Gives the capture's path.
    pub fn add(&mut self, entry: &Entry<'_>) -> Result<PathBuf> {
        let transfer = format!("{}-{}", entry.time.format("%Y%m%dT%H%M%S%.3fZ"), entry.cca);
        let label = Label {
            path: format!("{transfer}.pcap").into(),
            cca: entry.cca.to_owned(),
            sender_port: Some(entry.sender_port),
            transfer,
            conditions: vec![
                "receiver".into(),
                entry.time.format("%FT%TZ").to_string().into(),
                entry.bytes.to_string().into(),
            ],
            ..Label::default()
        };
        let path = self.folder.join(&label.path);
        AtomicFile::write(&path, entry.capture)
            .with_context(|| format!("cannot write {}", path.display()))?;
        let conditions = ["tap", "time", "bytes"].map(String::from);
        self.labels.add(&conditions, &[label])?;
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn labels_saved_from_a_spreadsheet_keep_their_rows_and_columns() {
        let folder = tempfile::tempdir().unwrap();
        let labels = folder.path().join("labels.csv");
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
        assert!(
            refusal
                .to_string()
                .ends_with("another run is writing to it")
        );
        drop(first);
        assert!(Dataset::open(folder.path()).is_ok());
    }
}
