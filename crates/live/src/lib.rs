//! Captures packets from a Linux interface and writes them as pcap.
//!
//! `Ring` is the capture and exists only on Linux. [`PcapWriter`] works anywhere.

#[cfg(target_os = "linux")]
pub mod filter;
mod headers;
#[cfg(target_os = "linux")]
mod link_header;
mod pcap;
#[cfg(target_os = "linux")]
mod ring;

pub use pcap::PcapWriter;
#[cfg(target_os = "linux")]
pub use ring::{Counts, Options, Ring};

/// If `error` is a refusal, says how to get `capabilities`, which are written as `setcap` takes them.
pub fn explain_denial(error: std::io::Error, capabilities: &str) -> std::io::Error {
    if error.kind() != std::io::ErrorKind::PermissionDenied {
        return error;
    }
    let program = std::env::current_exe().unwrap_or_else(|_| "PROGRAM".into());
    let advice = format!(
        "not permitted; run as root, or once run `sudo setcap {capabilities}=ep {}`",
        program.display()
    );
    std::io::Error::new(error.kind(), advice)
}

/// What each captured packet starts with. The values are pcap's `LINKTYPE_` numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkType {
    /// An Ethernet header.
    Ethernet = 1,
    /// The 20-byte header of Linux cooked capture, version 2.
    LinuxSll2 = 276,
}

impl From<LinkType> for whichcca_capture::LinkType {
    fn from(link_type: LinkType) -> Self {
        Self(link_type as u16)
    }
}

/// One captured packet.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    /// Nanoseconds since the Unix epoch.
    pub time_ns: u64,
    /// Its length before the snap length cut it.
    pub length: u32,
    /// The captured bytes, from the link header on.
    pub data: &'a [u8],
}
