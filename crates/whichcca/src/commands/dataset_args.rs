//! The arguments that choose a dataset, and what `train` and `evaluate` share in using it.

use std::io::Write;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use whichcca_identify::Error;
use whichcca_identify::dataset::{Dataset, Filter};

use crate::outcome::{Usage, warn};
use crate::output::Destination;

#[derive(clap::Args)]
pub struct DatasetArgs {
    /// Folders of captures or tables, labelled by a labels.csv or by each file's name
    #[arg(value_name = "DATASET", required = true)]
    folders: Vec<PathBuf>,
    /// Use only the captures with one of these values in this column of the labels; may be repeated
    #[arg(long = "where", value_name = "COLUMN=V1,V2")]
    filters: Vec<Filter>,
    /// Leave out these algorithms
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    leave_out: Vec<String>,
}

impl DatasetArgs {
    pub fn open(&self) -> anyhow::Result<Dataset> {
        let mut dataset = Dataset::open_all(&self.folders)?;
        for name in &self.leave_out {
            dataset
                .leave_out(name)
                .map_err(|cause| Usage(format!("--leave-out: {cause}")))?;
        }
        for filter in &self.filters {
            filter
                .apply(&mut dataset)
                .map_err(|cause| Usage(format!("--where: {cause}")))?;
        }
        Ok(dataset)
    }

    /// The tables of labels, and every labelled file: what no output may replace.
    pub fn inputs(&self, dataset: &Dataset) -> Vec<PathBuf> {
        let tables = self
            .folders
            .iter()
            .flat_map(|folder| ["labels.csv", "labels.tsv"].map(|name| folder.join(name)));
        tables
            .chain(dataset.items.iter().map(|item| item.path.clone()))
            .collect()
    }
}

/// A bar on standard error if that is a terminal. It vanishes when dropped.
pub fn progress_bar(length: usize, message: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent} %, {eta} left");
    ProgressBar::new(length as u64)
        .with_style(style.expect("the template is valid"))
        .with_message(message)
        .with_finish(ProgressFinish::AndClear)
}

/// Warns of each file that could not be used, and returns the messages.
pub fn report_problems(problems: &[Error]) -> Vec<String> {
    problems
        .iter()
        .map(Error::to_string)
        .inspect(|message| warn(message))
        .collect()
}

/// An output that is written after long work. It is not held open, so an interruption leaves
/// no temporary file.
pub struct DeferredOutput<'a>(Option<&'a Path>);

impl<'a> DeferredOutput<'a> {
    /// Fails now if the file cannot be written. Without a path, it is standard output.
    pub fn check(path: Option<&'a Path>, inputs: &[PathBuf]) -> anyhow::Result<Self> {
        let output = Self(path);
        if !output.is_stream() {
            Destination::open(path, inputs)?;
        }
        Ok(output)
    }

    /// Whether it is a device or a pipe, which must be opened only once.
    pub fn is_stream(&self) -> bool {
        self.0
            .is_none_or(|path| path == "-" || path.exists() && !path.is_file() && !path.is_dir())
    }

    pub fn write(&self, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
        let mut destination = Destination::open(self.0, [])?;
        destination.write_all(contents.as_ref())?;
        Ok(destination.commit()?)
    }
}
