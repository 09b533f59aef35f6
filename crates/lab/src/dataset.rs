//! The folder that a run fills: captures, `labels.csv` and `dataset.toml`.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::Transfer;

const VERSION: u32 = 1;

/// Where a capture is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tap {
    /// The sender's interface.
    Sender,
    /// A router next to the bottleneck.
    Middle,
    /// The receiver's interface.
    Receiver,
}

impl FromStr for Tap {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// What is recorded of each transfer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// One capture is taken at each.
    pub taps: BTreeSet<Tap>,
    /// Whether the sender's true window and RTT are sampled too.
    pub truth: bool,
}

/// What the guest learned by running a transfer. The `kernel_` figures are the sender's last
/// `TCP_INFO`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names are those of `struct tcp_info`")]
pub struct Outcome {
    pub sender_port: u16,
    pub elapsed_s: f64,
    pub kernel_min_rtt_ms: f64,
    pub kernel_retransmits: u32,
    pub kernel_bytes_acked: u64,
    pub kernel_busy_ms: u64,
    pub kernel_rwnd_limited_ms: u64,
    pub kernel_sndbuf_limited_ms: u64,
}

impl Transfer {
    /// The path of its capture within a dataset.
    pub fn capture_file(&self, tap: Tap) -> String {
        let tap = format!("{tap:?}").to_lowercase();
        format!("{}/{}.{tap}.pcap.zst", self.suite, self.name)
    }

    /// The path of its samples of the sender's state within a dataset.
    pub fn truth_file(&self) -> String {
        format!("{}/{}.truth.csv", self.suite, self.name)
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Marker {
    version: u32,
    #[serde(flatten)]
    recording: Recording,
}

/// The first columns of `labels.csv`.
#[derive(Serialize)]
struct Label<'a> {
    file: String,
    cca: &'a str,
    transfer: &'a str,
    suite: &'a str,
    tap: Tap,
    algorithm: &'a str,
    parameters: &'a str,
}

/// A dataset open for adding transfers. A transfer is part of it once `labels.csv` lists it.
pub struct Dataset {
    labels: File,
    taps: BTreeSet<Tap>,
    done: HashSet<String>,
}

/// The transfers that have all their rows. A full disk or a crash can leave part of one more,
/// which is cut off.
fn whole_transfers(labels: &mut File, taps: usize) -> Result<HashSet<String>> {
    #[derive(Deserialize)]
    struct Row {
        transfer: String,
    }
    let mut text = String::new();
    labels.read_to_string(&mut text)?;
    text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize::<Row>();
    let mut names: Vec<_> = rows.map(|row| Ok(row?.transfer)).collect::<Result<_>>()?;
    let last = names
        .iter()
        .rev()
        .take_while(|name| Some(*name) == names.last())
        .count();
    if last < taps {
        names.truncate(names.len() - last);
        let kept = text
            .split_inclusive('\n')
            .rev()
            .skip(last)
            .map(str::len)
            .sum();
        text.truncate(kept);
    }
    labels.set_len(text.len() as u64)?;
    Ok(names.into_iter().collect())
}

impl Dataset {
    /// Creates the folder, or opens it to go on where an earlier run stopped.
    pub fn open(folder: &Path, recording: &Recording) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let (marker_path, labels_path) = (folder.join("dataset.toml"), folder.join("labels.csv"));
        let marker = Marker {
            version: VERSION,
            recording: recording.clone(),
        };
        if marker_path.exists() {
            let text = fs::read_to_string(&marker_path)?;
            ensure!(
                toml::from_str::<Marker>(&text).context("dataset.toml")? == marker,
                "it was made with other settings: {}",
                text.trim().replace('\n', ", ")
            );
        } else {
            ensure!(
                !labels_path.exists(),
                "it has a labels.csv that the lab did not write"
            );
            let unfinished = marker_path.with_extension("part");
            fs::write(&unfinished, toml::to_string(&marker)?)?;
            fs::rename(unfinished, marker_path)?;
        }

        let mut labels = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(labels_path)?;
        labels.try_lock().context("another run is writing to it")?;
        let done = whole_transfers(&mut labels, recording.taps.len()).context("labels.csv")?;
        Ok(Self {
            labels,
            taps: marker.recording.taps,
            done,
        })
    }

    /// Whether the transfer is in the dataset already.
    pub fn contains(&self, transfer: &Transfer) -> bool {
        self.done.contains(&transfer.name)
    }

    /// Lists a transfer whose files are in place. One write keeps the table valid for readers.
    pub fn add(&mut self, transfer: &Transfer, outcome: &Outcome) -> Result<()> {
        let parameters = transfer
            .parameters
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let parameters = parameters.collect::<Vec<_>>().join(" ");
        let first = self.labels.metadata()?.len() == 0;
        let mut rows = csv::WriterBuilder::new()
            .has_headers(first)
            .from_writer(Vec::new());
        for &tap in &self.taps {
            let label = Label {
                file: transfer.capture_file(tap),
                cca: &transfer.label,
                transfer: &transfer.name,
                suite: &transfer.suite,
                tap,
                algorithm: &transfer.algorithm,
                parameters: &parameters,
            };
            rows.serialize((label, outcome, &transfer.conditions))?;
        }
        self.labels
            .write_all(&rows.into_inner()?)
            .context("cannot write labels.csv")?;
        self.done.insert(transfer.name.clone());
        Ok(())
    }
}
