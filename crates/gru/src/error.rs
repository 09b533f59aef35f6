//! What can go wrong.

use std::path::PathBuf;

/// The result of any fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A shape, option, sequence or label that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// Bytes that are not a model file or checkpoint.
    #[error("not a usable model file: {0}")]
    Corrupt(String),
    /// A file in a format that this version does not know.
    #[error(
        "the model has format version {0}, and this program reads version {known}: update it",
        known = crate::FORMAT_VERSION
    )]
    NewerFormat(u64),
    /// The loss or a gradient stopped being a number.
    #[error("training diverged at step {0}: lower the learning rate or clip the gradient")]
    Diverged(u64),
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Any of the above, about one file.
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        /// What was being done.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: Box<Error>,
    },
}

impl Error {
    pub(crate) fn in_file(self, action: &'static str, path: &std::path::Path) -> Self {
        Self::File {
            action,
            path: path.into(),
            cause: self.into(),
        }
    }
}

/// Returns the error `$kind` with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::$kind(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
