//! From captures to tables: the one path behind the command line and the Python package.
//!
//! A [`Batch`] holds the captures, and a [`Query`] says which table to make of them.
//!
//! ```no_run
//! use std::ops::ControlFlow;
//!
//! use whichcca_identify::Classifier;
//! use whichcca_identify::rows::{Batch, Event, Query, Senders};
//!
//! let batch = Batch::new(vec![std::path::PathBuf::from("captures/").into()], false)?;
//! let senders = Senders { classifier: Classifier::built_in(), all: false };
//! senders.run(&batch, &mut |event| {
//!     if let Event::Rows(rows) = event {
//!         rows.iter().for_each(|row| println!("{}: {}", row.file, row.decision.verdict));
//!     }
//!     ControlFlow::Continue(())
//! });
//! # Ok::<(), whichcca_identify::Error>(())
//! ```

mod account;
mod analysis;
mod anonymize;
mod batch;
mod causes;
mod census;
mod features;
mod filter;
mod flows;
mod hosts;
mod job;
mod labels;
mod measures;
mod query;
mod runner;
mod senders;
mod wireshark;

pub use account::{Account, Totals};
pub(crate) use analysis::ServerNames;
pub use analysis::{Analysis, OneWay, RowCollector};
pub use anonymize::Anonymizer;
pub use batch::{Batch, Capture};
pub use causes::diagnose_senders;
pub use census::{AsnCensus, Census, CensusRow, Estimate, MAX_PREFIXES, PrefixLengths};
pub use features::{FeatureRow, PaperFeatures, Round, RoundFeatures};
pub use filter::{
    Filter, Host, Network, parse_host, parse_memory, parse_network, parse_ports, parse_size,
    parse_time,
};
pub use flows::{FlowRow, Flows};
pub use hosts::{HostRow, Hosts, MAX_HOSTS, Names, Stack};
pub use labels::{Label, Labels, Lookups};
pub use query::{Event, Query, Sink, Sorted};
pub use senders::{SenderRow, Senders, WINDOW_POINTS};
pub use whichcca_judge::{CORRELATION, Pool};
pub use wireshark::WiresharkFilter;
