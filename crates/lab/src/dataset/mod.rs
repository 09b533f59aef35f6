//! The folder that a run fills: captures, `labels.csv` and `dataset.toml`.

mod folder;
mod rows;

use std::collections::BTreeSet;
use std::str::FromStr;

pub use folder::Dataset;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::Transfer;

/// Where a capture is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tap {
    /// The sender's interface.
    Sender,
    /// A router next to the bottleneck.
    Middle,
    /// The receiver's interface.
    Receiver,
}

impl FromStr for Tap {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// What is recorded of each transfer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// One capture is taken at each tap.
    pub taps: BTreeSet<Tap>,
    /// Whether the sender's true window and RTT are sampled too.
    pub truth: bool,
}

/// What running a transfer showed. The `kernel_` figures are the sender's last
/// `TCP_INFO`, or what a QUIC stack reports in their place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names are those of `struct tcp_info`")]
pub struct Outcome {
    pub sender_port: u16,
    pub elapsed_s: f64,
    pub kernel_min_rtt_ms: f64,
    pub kernel_retransmits: u32,
    pub kernel_bytes_acked: u64,
    pub kernel_busy_ms: u64,
    pub kernel_rwnd_limited_ms: u64,
    pub kernel_sndbuf_limited_ms: u64,
    /// The median of a QUIC server's smoothed RTT.
    pub median_srtt_ms: Option<f64>,
    /// What held the rate down for longest, by the name that `identify` gives it.
    pub cause: String,
}

impl Transfer {
    /// The path of the transfer's capture within a dataset.
    pub fn capture_file(&self, tap: Tap) -> String {
        let tap = format!("{tap:?}").to_lowercase();
        format!("{}/{}.{tap}.pcap.zst", self.suite, self.name)
    }

    /// The path of a QUIC connection's TLS secrets within a dataset.
    pub fn keylog_file(&self) -> String {
        format!("{}/{}.keylog", self.suite, self.name)
    }

    /// The path of the samples of the sender's state within a dataset.
    pub fn truth_file(&self) -> String {
        format!("{}/{}.truth.csv", self.suite, self.name)
    }
}
