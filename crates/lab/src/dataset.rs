//! The folder that a run fills: captures, `labels.csv` and `dataset.toml`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use whichcca_dataset::{Label, LabelWriter};
use whichcca_table::AtomicFile;

use crate::Transfer;
use crate::scenario::Conditions;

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
/// `TCP_INFO`, or what a QUIC stack reports in their place.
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
    /// The median of a QUIC server's smoothed RTT.
    pub median_srtt_ms: Option<f64>,
    /// What held the rate down for longest, by the name that `identify` gives it.
    pub cause: String,
}

impl Transfer {
    /// The path of its capture within a dataset.
    pub fn capture_file(&self, tap: Tap) -> String {
        let tap = format!("{tap:?}").to_lowercase();
        format!("{}/{}.{tap}.pcap.zst", self.suite, self.name)
    }

    /// The path of a QUIC connection's TLS secrets within a dataset.
    pub fn keylog_file(&self) -> String {
        format!("{}/{}.keylog", self.suite, self.name)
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

/// The label of one capture, and the names of its conditions.
fn label(transfer: &Transfer, tap: Tap, outcome: &Outcome) -> Result<(Vec<String>, Label)> {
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
fn settings(transfer: &Transfer) -> Result<Vec<(String, Box<str>)>> {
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

/// What a row means by leaving out a column that the lab gained after the row was written.
fn defaults() -> Result<HashMap<String, Box<str>>> {
    let (names, cells) = cells(Conditions::default())?;
    let stack = ("stack".into(), "linux".into());
    Ok(names.into_iter().zip(cells).chain([stack]).collect())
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
        let marker_path = folder.join("dataset.toml");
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
                !labels.path().exists(),
                "it has a labels.csv that the lab did not write"
            );
            AtomicFile::write(marker_path, toml::to_string(&marker)?)?;
        }
        let done = whole_transfers(&mut labels, recording.taps.len())?;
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
