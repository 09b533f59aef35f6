//! Downloads from web servers over a path that shows their congestion control. Linux only.
//!
//! A [`Prober`] gives the row of one site, or of each in a list. It captures the headers of its own
//! connections, and can put a [`Bottleneck`] on those alone. For TCP, capturing needs `CAP_NET_RAW`,
//! and the bottleneck `CAP_NET_ADMIN` too. Both are made of sockets, so nothing outlives the process.
//! A [`Download`] only captures.
//!
//! | folder | its job |
//! |---|---|
//! | `path/` | The bottleneck, and the capture before it |
//! | `client/` | HTTP and TLS, with the limits on time, bytes, addresses and request rate |
//! | `site/` | Finding enough data on a site, and judging it |
//! | `census/` | Lists of sites, and resuming an interrupted census |
#![cfg(target_os = "linux")]

mod background;
mod census;
mod client;
mod download;
mod failure;
mod options;
mod path;
mod site;

pub use census::{Entry, Resumed, read_list};
pub use client::{Header, Transport, Trust, Url};
pub use download::{Download, Finished};
pub use failure::{Failure, FailureKind};
pub use options::{Ending, Options};
pub use path::{Bottleneck, Ends};
pub use site::{ProbeSettings, Probed, Prober, SiteRow};
