//! How a command ends, and what it says on the way.

use std::borrow::Cow;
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

impl Usage {
    pub fn of(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}

impl Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Usage {}

/// Writes a line to standard error, unless that is closed.
pub fn warn(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.split('\n').map(printable).collect();
    let line = format!("whichcca: {}\n", lines.join("\n  "));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Escapes the characters that a terminal would act on: controls, and bidirectional overrides.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let spelled = text.chars().map(|c| match steers(c) {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    });
    Cow::Owned(spelled.collect())
}
