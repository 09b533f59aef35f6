//! Verdicts on traffic while it flows: the engine of `whichcca watch`.
//!
//! Each [`Source`] has a thread that feeds its packets to a tracker. The caller's thread judges
//! copies of the connections, so that the model never holds up a capture.
//!
//! ```no_run
//! use whichcca_identify::Classifier;
//! use whichcca_identify::live::{Source, Watch};
//! use whichcca_identify::rows::{Filter, Lookups};
//!
//! let sources = vec![Source::interface("eth0", None, false)?];
//! let (filter, lookups) = (Filter::default(), Lookups::default());
//! let mut watch = Watch::start(sources, Classifier::built_in(), filter, lookups, None, None)?;
//! while !watch.is_over() {
//!     for update in watch.poll().updates {
//!         println!("{}: {}", update.event.name(), update.row.decision.verdict);
//!     }
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

mod announcer;
mod feed;
#[cfg(target_os = "linux")]
mod interface;
mod roster;
mod source;
mod update;
mod watch;

pub use feed::Counts;
pub use source::Source;
pub use update::{Event, Update};
pub use watch::{Ending, News, Watch};
