//! Names the congestion control behind each TCP and QUIC flow in a packet capture.
//!
//! A [`Scanner`] turns a capture into connections, and a [`Classifier`] judges each sender:
//!
//! ```
//! # std::env::set_current_dir("../..")?;
//! use std::ops::ControlFlow;
//! use whichcca_identify::{Classifier, Scanner, Source, is_bulk};
//!
//! let classifier = Classifier::built_in();
//! let mut verdicts = Vec::new();
//! let scan = Scanner::default().scan(Source::Path("examples/download.pcap.gz".as_ref()), |connection| {
//!     for (src, dst, sender) in connection.directions() {
//!         if is_bulk(sender) {
//!             let assessment = classifier.judge(sender);
//!             println!("{src} to {dst}: {}", assessment.reason);
//!             verdicts.push(assessment.decision.verdict.to_string());
//!         }
//!     }
//!     ControlFlow::Continue(())
//! });
//! assert!(scan.errors.is_empty());
//! assert_eq!(verdicts, ["cubic"]);
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A [`Prior`] says which algorithms are considered:
//!
//! ```
//! use whichcca_identify::Classifier;
//!
//! let classifier = Classifier::built_in().among("reno,cubic".parse()?)?;
//! let names: Vec<_> = classifier.weights().into_iter().map(|(name, _)| name).collect();
//! assert_eq!(names, ["cubic", "reno", "unknown"]);
//! # Ok::<(), whichcca_identify::Error>(())
//! ```
//!
//! [`rows`] runs many captures on all cores and gives the command line's rows, and [`live`] gives
//! them while packets flow. [`dataset`], [`train`] and [`evaluate`] make and score models.

pub mod live;
pub mod rows;

/// A folder of captures whose algorithms are known.
pub mod dataset {
    pub use whichcca_dataset::{Dataset, Filter, Label, Switch};
    pub use whichcca_train::Subject;
}

pub use whichcca_capture as capture;
pub use whichcca_cause::{self as cause, limit_sentence};
pub use whichcca_error::{Error, Result};
pub use whichcca_flow as flow;
pub use whichcca_judge::{
    Assessment, Change, Classifier, Decision, Evidence, Patience, Prior, Settling, Verdict,
    algorithm, features, is_bulk, units,
};
pub use whichcca_names as names;
pub use whichcca_scan::{Keylog, KeylogFile, Scan, Scanner, Secrets, Source};
pub use whichcca_train::{evaluate, fit as train};
