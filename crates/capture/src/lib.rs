//! Reads packet captures down to TCP segment headers and QUIC datagrams.
//!
//! Bytes flow from `input` (files, pipes, decompression) through `container` (pcap, pcapng) and
//! `wire` (link layers, IP, tunnels, TCP, UDP) to a callback or a [`Sink`]. On the way, `order` puts
//! late packets back in time order. No input can cause a panic, and none of these stages allocates for a
//! packet that comes in order.
//!
//! ```no_run
//! use std::ops::ControlFlow;
//!
//! let mut reader = whichcca_capture::Reader::new();
//! let mut bytes = 0;
//! reader.read_path("download.pcap".as_ref(), |segment| {
//!     bytes += u64::from(segment.payload);
//!     ControlFlow::Continue(())
//! })?;
//! println!("{bytes} bytes in {} packets", reader.finish().tcp.packets);
//! # Ok::<(), whichcca_capture::Error>(())
//! ```

pub mod build;
mod container;
mod datagram;
mod decoder;
mod error;
mod fast_path;
mod fragments;
mod input;
mod link_type;
mod merge;
mod order;
mod quic;
mod reader;
mod segment;
mod sink;
mod stream;
mod summary;
mod syn_options;
mod system;
mod wire;

pub use container::{MAX_INTERFACES, MAX_RECORD_BYTES};
pub use datagram::{Datagram, Payload};
pub use decoder::{Decoder, MAX_TIME, Record};
pub use error::{Error, ErrorKind};
pub use fragments::MAX_PENDING_DATAGRAMS;
pub use input::Progress;
pub use input::paths::{
    Expansion, expand, first_packet_time, is_stdin, is_uncompressed_file, sort_by_first_packet,
};
pub use link_type::LinkType;
pub use merge::MAX_OPEN_FILES;
pub use order::{MAX_DISORDER, MAX_HELD_BYTES, MAX_HELD_SEGMENTS};
pub use reader::Reader;
pub use segment::{Address, Ecn, Endpoint, Flags, Nanos, Repairs, SackBlocks, Segment, Timestamps};
pub use sink::Sink;
pub use summary::{Count, Skip, Summary};
pub use syn_options::{OptionOrder, SynOptions};
pub use wire::MAX_TUNNEL_DEPTH;
