//! The limits of the table.

/// What the tracker keeps, and how much of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Open connections; 250,000 by default.
    pub max_connections: usize,
    /// Memory for open connections; 512 MiB by default. Past it, steps are thinned, and then
    /// connections are reported early.
    pub max_bytes: usize,
    /// Steps kept of one direction; 8,192 by default. A longer flow keeps evenly spread runs.
    pub max_steps: usize,
    /// Whether to keep [`crate::Interval`]s; off by default.
    pub intervals: bool,
    /// Whether to keep a [`crate::TraceEntry`] for each packet; off by default.
    pub trace: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_connections: 250_000,
            max_bytes: 512 << 20,
            max_steps: 8_192,
            intervals: false,
            trace: false,
        }
    }
}
