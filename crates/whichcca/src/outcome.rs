//! How a command ends, and what it says on the way.

use std::fmt::Display;
use std::io::Write;

/// A command that ran to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Exit status 0.
    Complete,
    /// Exit status 1: some input could not be read, and the rest was reported.
    Partial,
}

/// An error in how the command was called, which gives exit status 2.
#[derive(Debug)]
pub struct Usage(pub String);

impl Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Usage {}

/// Writes a line to standard error, unless that is closed.
pub fn warn(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "whichcca: {message}");
}
