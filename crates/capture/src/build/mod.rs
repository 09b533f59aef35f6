//! Makes frames and capture files, for tests, benchmarks and saved captures.
//!
//! ```
//! use whichcca_capture::Segment;
//! use whichcca_capture::build::{Format, Frame, Tunnel, capture};
//!
//! let segment = Segment { payload: 1448, ..Segment::default() };
//! let frame = Frame::tcp(&segment).vlan(7).tunnel(Tunnel::Vxlan(42));
//! let file: Vec<u8> = capture(Format::Pcapng, [frame]);
//! ```

mod file;
mod frame;
mod tunnel;

pub use file::{CaptureWriter, Format, capture};
pub use frame::Frame;
pub use tunnel::Tunnel;
