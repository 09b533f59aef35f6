//! Where live packets come from.

use std::io;
use std::path::Path;

use whichcca_capture::Reader;

use super::feed::ReadPackets;

/// A stream of packets.
pub struct Source {
    /// What rows call it.
    pub(super) name: String,
    pub(super) run: Box<ReadPackets>,
    /// Whether it may be stuck in a read, and so is not waited for beyond a short grace.
    pub(super) may_block: bool,
}

impl Source {
    /// A capture on standard input. It is read to its end, since Ctrl-C also makes tcpdump flush.
    pub fn standard_input() -> Self {
        Self {
            name: "-".into(),
            may_block: true,
            run: Box::new(|sink| {
                let mut reader = Reader::new();
                let read = reader.read_path_into(Path::new("-"), sink);
                read.map_err(|cause| io::Error::other(format!("standard input: {cause}")))?;
                Ok(reader.finish())
            }),
        }
    }

    /// The packets of a Linux interface, or of `any`. With `save`, the headers of the TCP and QUIC
    /// packets whose hosts and ports pass the filter are appended to that file as pcap. With
    /// `hellos`, whole ClientHellos are captured, as servers' names and a key log need. The saved
    /// file has only headers either way.
    #[cfg(target_os = "linux")]
    pub fn interface(name: &str, save: Option<&Path>, hellos: bool) -> io::Result<Self> {
        let interface = super::interface::Interface::open(name, save, hellos)?;
        Ok(Self {
            name: name.into(),
            may_block: false,
            run: Box::new(|sink| interface.run(sink)),
        })
    }

    /// Fails, since capturing on an interface needs Linux.
    #[cfg(not(target_os = "linux"))]
    pub fn interface(name: &str, _save: Option<&Path>, _hellos: bool) -> io::Result<Self> {
        Err(io::Error::other(format!(
            "-i needs Linux; here, run `tcpdump -i {name} -s 256 -U -w - | whichcca watch -`"
        )))
    }
}
