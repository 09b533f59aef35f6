//! From CAPTURE arguments to the captures that they name.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use whichcca_capture::{Progress, expand, is_stdin, sort_by_first_packet};
use whichcca_table::is_table;

use super::{Anonymizer, Filter, Lookups};
use crate::{Error, KeylogFile, Result};

/// What a caller asks to have read.
#[derive(Clone, Debug)]
pub enum Capture<'a> {
    /// A file, a folder, or `-` for standard input.
    Path(PathBuf),
    /// A capture in memory.
    Bytes {
        /// What rows and errors call it.
        name: String,
        /// Its contents.
        bytes: &'a [u8],
    },
}

impl From<PathBuf> for Capture<'_> {
    fn from(path: PathBuf) -> Self {
        Self::Path(path)
    }
}

/// One independent piece of work.
#[derive(Debug)]
pub(super) struct Input<'a> {
    pub name: String,
    pub content: Content<'a>,
}

#[derive(Debug)]
pub(super) enum Content<'a> {
    /// One file, or the parts of a merged capture.
    Files(Vec<PathBuf>),
    Bytes(&'a [u8]),
    /// A saved table of the paper's features.
    Table(PathBuf),
    /// Why there is nothing to read.
    Missing(String),
}

/// Captures, and how to read them.
#[derive(Debug, Default)]
pub struct Batch<'a> {
    pub(super) inputs: Vec<Input<'a>>,
    /// Warnings about the entries of folders that will not be read.
    passed_over: Vec<String>,
    /// What to list.
    pub filter: Filter,
    /// What to find out about the ends of connections. See [`Lookups::check`].
    pub lookups: Lookups,
    /// Replaces addresses, after the filter has seen the true ones.
    pub anonymizer: Option<Anonymizer>,
    /// Captures to read at once; one for each core by default.
    pub jobs: Option<NonZeroUsize>,
    /// Memory for the open connections of each capture; the analysis's own limit by default.
    pub max_memory: Option<usize>,
    /// Counts the bytes read, up to [`Self::size`].
    pub progress: Progress,
}

impl<'a> Batch<'a> {
    /// Lists the folders among `captures`. With `merge`, all the files are one capture.
    ///
    /// An error means wrong usage. A capture that cannot be read is reported when its turn comes.
    pub fn new(captures: Vec<Capture<'a>>, merge: bool) -> Result<Self> {
        let sole = match &captures[..] {
            [Capture::Path(path)] => Some(path.display().to_string()),
            _ => None,
        };
        let mut batch = Self::default();
        for capture in captures {
            match capture {
                Capture::Path(path) => batch.add(&path),
                Capture::Bytes { name, bytes } => batch.inputs.push(Input {
                    name,
                    content: Content::Bytes(bytes),
                }),
            }
        }
        if batch.paths().filter(|path| is_stdin(path)).count() > 1 {
            return Err(Error::Setting("standard input can be read once".into()));
        }
        if merge && batch.len() > 1 {
            batch.merge(sole)?;
        }
        Ok(batch)
    }

    fn add(&mut self, argument: &Path) {
        let mut found = expand(argument);
        let is_labels = |path: &Path| path.file_stem().is_some_and(|stem| stem == "labels");
        found.left_out.retain(|path| !is_labels(path));
        if found.files.is_empty() {
            let tables = found.left_out.extract_if(.., |path| is_table(path));
            found.files = tables.collect();
        }
        self.passed_over.extend(found.warnings());
        let mut push = |path: &Path, content| {
            let name = path.display().to_string();
            self.inputs.push(Input { name, content });
        };
        if found.files.is_empty() && found.errors.is_empty() {
            push(
                argument,
                Content::Missing("no captures in this folder".into()),
            );
        }
        for (path, cause) in found.errors {
            push(&path, Content::Missing(cause.to_string()));
        }
        for path in found.files {
            let content = if is_table(&path) {
                Content::Table(path.clone())
            } else {
                Content::Files(vec![path.clone()])
            };
            push(&path, content);
        }
    }

    fn merge(&mut self, name: Option<String>) -> Result<()> {
        let mut parts = Vec::new();
        for input in std::mem::take(&mut self.inputs) {
            match input.content {
                Content::Files(files) => parts.extend(files),
                Content::Missing(_) => self.inputs.push(input),
                Content::Bytes(_) | Content::Table(_) => {
                    let problem = format!("{}: only capture files can be merged", input.name);
                    return Err(Error::Setting(problem));
                }
            }
        }
        sort_by_first_packet(&mut parts);
        if let Some(first) = parts.first() {
            self.inputs.push(Input {
                name: name.unwrap_or_else(|| first.display().to_string()),
                content: Content::Files(parts),
            });
        }
        Ok(())
    }

    /// Warnings about what will not be read of folders and of the key log. When anonymising, they
    /// name no entry of a folder.
    pub fn passed_over(&self) -> Vec<String> {
        let mut lines = match &self.anonymizer {
            Some(_) if !self.passed_over.is_empty() => {
                vec!["passed over files that are hidden, or not pcap or pcapng".into()]
            }
            _ => self.passed_over.clone(),
        };
        lines.extend(self.lookups.keylog.as_ref().and_then(KeylogFile::warning));
        lines
    }

    /// The number of independent captures.
    pub fn len(&self) -> usize {
        self.inputs.len()
    }

    /// Whether there is no capture.
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    /// Every file that will be read.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.iter().flat_map(|input| match &input.content {
            Content::Files(paths) => paths.as_slice(),
            Content::Table(path) => std::slice::from_ref(path),
            Content::Bytes(_) | Content::Missing(_) => &[],
        })
    }

    /// The name of each entry that could not be listed or holds no capture, and why.
    pub fn missing(&self) -> impl Iterator<Item = (&str, &str)> {
        self.inputs.iter().filter_map(|input| match &input.content {
            Content::Missing(problem) => Some((input.name.as_str(), problem.as_str())),
            _ => None,
        })
    }

    /// The bytes to read, unless some come from a pipe.
    pub fn size(&self) -> Option<u64> {
        let files = self.paths().map(|path| match path.metadata() {
            _ if is_stdin(path) => None,
            Ok(metadata) => metadata.is_file().then_some(metadata.len()),
            Err(_) => Some(0),
        });
        let in_memory = self.inputs.iter().map(|input| match input.content {
            Content::Bytes(bytes) => Some(bytes.len() as u64),
            _ => Some(0),
        });
        files.chain(in_memory).sum()
    }
}
