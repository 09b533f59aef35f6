//! What is known of one capture.

use std::path::PathBuf;

/// One labelled capture, or one saved table of the paper's features.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Label {
    /// The file. In a label that is to be written, the path starts from the dataset's folder.
    pub path: PathBuf,
    /// The sender's algorithm, by its Linux name.
    pub cca: String,
    /// The sender's port. The label is for the direction that sent the most data from this port,
    /// or from any port if none is given.
    pub sender_port: Option<u16>,
    /// The transfer's name. Captures that share it stay on one side of a split.
    pub transfer: String,
    /// A change of algorithm.
    pub switch: Option<Switch>,
    /// The implementation that sent, such as `linux`.
    pub stack: Option<String>,
    /// `tcp` or `quic`.
    pub transport: Option<String>,
    /// The file with a QUIC connection's TLS secrets. Its path is given as `path` is.
    pub keylog: Option<PathBuf>,
    /// The algorithm's version, such as `bbr3`.
    pub variant: Option<String>,
    /// What held the rate down for longest.
    pub cause: Option<String>,
    /// The capture's cell for each of [`Dataset::conditions`](crate::Dataset::conditions).
    pub conditions: Vec<Box<str>>,
}

/// A change of algorithm within a connection.
#[derive(Clone, Debug, PartialEq)]
pub struct Switch {
    /// Seconds from the connection's first packet.
    pub time_s: f64,
    /// The algorithm from then on.
    pub to: String,
}
