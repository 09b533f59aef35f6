//! What can go wrong in any of the library's crates, so that a caller handles one type.

/// The result of any fallible call in the library.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A capture could not be read to its end.
    #[error("{file}: {cause}")]
    Capture {
        /// Its name.
        file: String,
        /// The fault and its place.
        cause: whichcca_capture::Error,
    },
    /// A table of labels or features could not be read.
    #[error(transparent)]
    Table(#[from] whichcca_table::ReadError),
    /// A dataset, or one of its files, cannot be used.
    #[error("{file}: {problem}")]
    Dataset {
        /// The folder or file.
        file: String,
        /// What is wrong.
        problem: String,
    },
    /// A model could not be loaded, trained or saved.
    #[error(transparent)]
    Model(#[from] whichcca_gru::Error),
    /// A setting that cannot be followed.
    #[error("{0}")]
    Setting(String),
}

impl Error {
    /// A fault in a dataset, or in another file that the user gave.
    pub fn dataset(file: &std::path::Path, problem: impl ToString) -> Self {
        Self::Dataset {
            file: file.display().to_string(),
            problem: problem.to_string(),
        }
    }
}
