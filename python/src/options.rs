//! The arguments of a call, as the Python side has arranged them.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::sync::LazyLock;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use whichcca_identify::features::paper;
use whichcca_identify::names::AsnDatabase;
use whichcca_identify::rows::{
    self, Anonymizer, Batch, Capture, Filter, Lookups, PaperFeatures, PrefixLengths, Senders,
};
use whichcca_identify::{Classifier, KeylogFile, Prior, Result};

static BUILT_IN: LazyLock<Classifier> = LazyLock::new(Classifier::built_in);

#[derive(FromPyObject)]
pub enum Input {
    Path(PathBuf),
    Named(String, PyBackedBytes),
}

/// Selections come as text, and go through the command line's parsers.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    pub table: String,
    pub sort: Option<String>,
    pub all: bool,
    merge: bool,
    jobs: Option<NonZeroUsize>,
    max_memory: Option<String>,
    host: Vec<String>,
    port: Vec<String>,
    min_bytes: Option<String>,
    max_bytes: Option<String>,
    since: Option<String>,
    until: Option<String>,
    names: Option<bool>,
    asn: Option<PathBuf>,
    keylog: Option<PathBuf>,
    anonymize: bool,
    key: Option<PyBackedBytes>,
    model: Option<PathBuf>,
    among: Option<String>,
    prefix4: Option<u8>,
    prefix6: Option<u8>,
    tshark: bool,
    smoothing: Option<NonZeroU16>,
}

fn optional<T>(text: &Option<String>, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
    text.as_deref().map(parse).transpose()
}

fn each<T>(texts: &[String], parse: fn(&str) -> Result<T>) -> Result<Vec<T>> {
    texts
        .iter()
        .flat_map(|text| text.split(','))
        .map(parse)
        .collect()
}

impl Options {
    pub fn batch<'a>(&self, inputs: &'a [Input]) -> Result<Batch<'a>> {
        let captures = inputs.iter().map(|input| match input {
            Input::Path(path) => Capture::Path(path.clone()),
            Input::Named(name, bytes) => Capture::Bytes {
                name: name.clone(),
                bytes,
            },
        });
        let mut batch = Batch::new(captures.collect(), self.merge)?;
        batch.jobs = self.jobs;
        batch.max_memory = optional(&self.max_memory, rows::parse_memory)?;
        batch.filter = Filter {
            ports: each(&self.port, rows::parse_ports)?,
            min_bytes: optional(&self.min_bytes, rows::parse_size)?,
            max_bytes: optional(&self.max_bytes, rows::parse_size)?,
            since: optional(&self.since, rows::parse_time)?,
            until: optional(&self.until, rows::parse_time)?,
            ..Filter::default()
        }
        .with_hosts(each(&self.host, rows::parse_host)?);
        batch.lookups = Lookups {
            names: self.names.unwrap_or_default(),
            asn: self.asn.as_deref().map(AsnDatabase::open).transpose()?,
            keylog: self.keylog.as_deref().map(KeylogFile::open).transpose()?,
        };
        batch.anonymizer = match &self.key {
            Some(secret) => Some(Anonymizer::keyed(secret)?),
            None => self.anonymize.then(Anonymizer::random).transpose()?,
        };
        let anonymizer = batch.anonymizer.as_ref();
        batch.lookups.check(&batch.filter, anonymizer)?;
        Ok(batch)
    }

    pub fn senders(&self) -> Result<Senders> {
        let classifier = match &self.model {
            Some(path) => Classifier::load(path)?,
            None => BUILT_IN.clone(),
        };
        let prior = optional(&self.among, str::parse::<Prior>)?.unwrap_or_default();
        Ok(Senders {
            classifier: classifier.among(prior)?,
            all: self.all,
        })
    }

    pub fn prefixes(&self) -> Result<PrefixLengths> {
        PrefixLengths::new(self.prefix4, self.prefix6)
    }

    pub fn paper(&self) -> PaperFeatures {
        let mut options = paper::Options::default();
        options.smoothing = self.smoothing.unwrap_or(options.smoothing);
        if self.tshark {
            options.reading = paper::Reading::Tshark;
        }
        PaperFeatures {
            options,
            all: self.all,
        }
    }
}
