//! Which files a model was trained on, so that a score on those files can be called what it is.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;

use sha2::{Digest, Sha256};
use whichcca_dataset::Label;
use whichcca_gru::Model;
use whichcca_judge::Classifier;

/// The key in a model file's `extra`. Its value is the fingerprints in hexadecimal, end to end.
const KEY: &str = "trained_on";
/// Of more files, the lowest fingerprints are kept: an even sample, in 12 kB of the model file.
const MAX_FINGERPRINTS: usize = 1024;
const FINGERPRINT_DIGITS: usize = 12;
/// A fingerprint covers a file's length and this many of its first bytes, and not its name.
const READ_BYTES: u64 = 16 << 10;

/// Fingerprints of a model's training files.
#[derive(Clone, Debug, Default)]
pub struct TrainingFiles(BTreeSet<String>);

fn fingerprint(label: &Label) -> Option<String> {
    // A pipe cannot be read twice.
    let length = label.path.metadata().ok().filter(|it| it.is_file())?.len();
    let mut bytes = length.to_le_bytes().to_vec();
    File::open(&label.path)
        .ok()?
        .take(READ_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    let digest = Sha256::digest(bytes);
    Some(
        digest[..FINGERPRINT_DIGITS / 2]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect(),
    )
}

impl TrainingFiles {
    /// Those that the classifier's file records. A model of release 0.1.0 records none.
    pub fn of(classifier: &Classifier) -> Self {
        let digits = classifier.model().extra[KEY].as_str().unwrap_or_default();
        let each = digits.as_bytes().chunks(FINGERPRINT_DIGITS);
        Self(each.map(|it| String::from_utf8_lossy(it).into()).collect())
    }

    /// Adds the files of `labels`.
    pub fn add<'a>(&mut self, labels: impl IntoIterator<Item = &'a Label>) {
        self.0.extend(labels.into_iter().filter_map(fingerprint));
    }

    /// How many of `labels` are training files, at least.
    pub fn count_among<'a>(&self, labels: impl IntoIterator<Item = &'a Label>) -> usize {
        let prints = labels
            .into_iter()
            .take_while(|_| !self.0.is_empty())
            .filter_map(fingerprint);
        prints.filter(|print| self.0.contains(print)).count()
    }

    /// A copy of `model` whose file will record these.
    pub fn record_in(&self, model: &Model) -> Model {
        let digits: String = self.0.iter().take(MAX_FINGERPRINTS).cloned().collect();
        let mut model = model.clone();
        model.extra[KEY] = digits.into();
        model
    }
}
