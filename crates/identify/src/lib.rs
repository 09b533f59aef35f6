//! Names the TCP congestion control behind each flow in a packet capture.

pub mod algorithm;
pub mod dataset;
mod error;
pub mod evaluate;
pub mod features;
mod judge;
pub mod rows;
mod source;
mod statistics;
pub mod train;

pub use error::{Error, Result};
pub use judge::{
    Assessment, Change, Classifier, Decision, Evidence, Prior, Verdict, is_bulk, limit_sentence,
};
pub use source::{Scan, Scanner, Source};
pub use {
    whichcca_capture as capture, whichcca_flow as flow, whichcca_gru as gru,
    whichcca_table as table,
};
